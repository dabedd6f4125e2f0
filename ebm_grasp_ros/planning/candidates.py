"""From guesses, and last frame's grasps, to the starts that are worth the energy's time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ebm_grasp_ros.core.grasp import Grasp
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.core.settings import Settings
from ebm_grasp_ros.model.maps import CELL, Z
from ebm_grasp_ros.planning.collisions import MIN_GRIP, clearance, first_faults
from ebm_grasp_ros.planning.heightmap import TARGET_FREE_RIM
from ebm_grasp_ros.planning.scene import Scene

# In units of energy, which are about log-odds.
TILT_HANDICAP = 1.0  # a radian
LEADER_BONUS = 2.0  # a rival must be this much better than last frame's best grasp to replace it


class Starts(NamedTuple):
    """N grasps that descent may begin at."""

    grasps: np.ndarray  # (N, 5)
    maps: np.ndarray  # (N,)
    lowest: np.ndarray  # (N,) the least z that the support, the palm, the wrist and foreign things allow
    handicap: np.ndarray  # (N,) added to the energy when ranking
    has_leader: bool  # the first is last frame's best grasp


def prepare_starts(
    scene: Scene,
    settings: Settings,
    guesses: tuple[np.ndarray, np.ndarray],
    previous: Sequence[Grasp],
    removed: dict[str, int],
) -> Starts | None:
    """`previous`, then `guesses`, without those that fail at every height; these are counted in `removed`."""
    grasps, index = guesses
    has_leader = False
    if previous:
        old, nearest, on_map = _carry_over(scene, settings.gripper, previous)
        grasps, index = np.concatenate([old[on_map], grasps]), np.concatenate([nearest[on_map], index])
        has_leader = bool(on_map[0])
    if not len(grasps):
        return None

    room = clearance(scene.maps, settings.gripper, settings.margin, grasps, index)
    faults = room.faults(room.target - 1.1 * MIN_GRIP)
    del faults["fingers blocked"]  # descent can mend that
    keep = np.flatnonzero(first_faults(faults, removed))
    if not len(keep):
        return None
    support = np.where(index == 0, np.minimum(room.fingers, settings.margin + scene.cloud.raised / 2), -np.inf)
    lowest = np.maximum(np.maximum(room.body, room.foreign), support) + 0.0005
    grasps[:, Z] = np.maximum(grasps[:, Z], lowest)
    has_leader = has_leader and keep[0] == 0
    handicap = TILT_HANDICAP * np.arccos(scene.maps.T_support_map[:, 2, 2].clip(0, 1))[index[keep]]
    handicap[0] -= LEADER_BONUS * has_leader
    return Starts(grasps[keep], index[keep], lowest[keep], handicap, has_leader)


def _carry_over(scene: Scene, gripper: Gripper, previous: Sequence[Grasp]) -> tuple[np.ndarray, ...]:
    """Each grasp on the map nearest to its approach; that map; and whether it still lies near a target."""
    maps = scene.maps
    poses = scene.cloud.T_support_camera @ [grasp.pose for grasp in previous] @ gripper.T_tool_tips
    nearest = (poses[:, :3, 2] @ maps.T_support_map[:, :3, 2].T).argmin(1)
    grasps = maps.grasps(poses, np.minimum([grasp.width for grasp in previous], gripper.max_opening), nearest)
    size = np.array(maps.padded.shape[:0:-1]) * CELL
    inside = (grasps[:, :2] > TARGET_FREE_RIM) & (grasps[:, :2] < size - TARGET_FREE_RIM)
    return grasps, nearest, inside.all(1) & np.isfinite(grasps).all(1)
