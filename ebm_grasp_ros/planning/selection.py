"""From the points that descent visited to a short, varied, ranked list."""

from __future__ import annotations

import math

import numpy as np

from ebm_grasp_ros.core.grasp import Grasp
from ebm_grasp_ros.core.settings import Settings
from ebm_grasp_ros.model.maps import OPENING, Z
from ebm_grasp_ros.planning.approaches import hand_in_view
from ebm_grasp_ros.planning.candidates import Starts
from ebm_grasp_ros.planning.collisions import clearance, first_faults
from ebm_grasp_ros.planning.scene import Scene
from ebm_grasp_ros.planning.search import Chains

TWIN_DISTANCE, TWIN_ANGLE = 0.010, math.radians(20)
STAY_BONUS = 1.2  # last frame's best grasp moves only to gain this much energy


def select(scene: Scene, settings: Settings, starts: Starts, chains: Chains, removed: dict[str, int]) -> list[Grasp]:
    """Each chain's best sound point, without near twins, best first. Unsound points are counted in `removed`."""
    maps, gripper = scene.maps, settings.gripper
    count, length = chains.energies.shape
    points, index = chains.paths.reshape(-1, 5), starts.maps[chains.starts].repeat(length)
    faults = clearance(maps, gripper, settings.margin, points, index).faults(points[:, Z])
    if index.any():
        faults["hand outside the view"] = (index > 0) & ~hand_in_view(scene.cloud, gripper, maps.poses(points, index))
    faults[f"score under {settings.min_score:g}"] = ~(chains.scores.ravel() >= settings.min_score)
    sound = first_faults(faults, removed).reshape(count, length)

    cost = np.where(sound, chains.energies + starts.handicap[chains.starts, None], np.inf)
    if starts.has_leader:
        cost[chains.starts == 0, 0] -= STAY_BONUS
    best = cost.argmin(1) + length * np.arange(count)
    best = best[cost.take(best).argsort(kind="stable")[: np.count_nonzero(sound.any(1))]]
    poses = maps.poses(points[best], index[best])
    kept = _distinct(poses, settings.max_grasps)
    best, poses = best[kept], scene.T_camera_support @ poses[kept] @ gripper.T_tips_tool
    # A handicap can rank a grasp under one with a higher energy. It then claims no more than that one.
    scores = np.minimum.accumulate(chains.scores.take(best))
    energies = np.maximum.accumulate(chains.energies.take(best))
    widths = np.minimum(points[best, OPENING].astype(float), gripper.max_opening)
    return [Grasp(*row) for row in zip(poses, widths.tolist(), scores.tolist(), energies.tolist(), strict=True)]


def _distinct(poses: np.ndarray, limit: int) -> list[int]:
    """The first `limit` of `poses` (N, 4, 4) that are no near twin of an earlier one."""
    position, closing, approach = poses[:, :3, 3], poses[:, :3, 1], poses[:, :3, 2]
    squares = np.square(position).sum(1)
    twins = squares[:, None] + squares - 2 * position @ position.T < TWIN_DISTANCE**2
    twins &= np.minimum(np.abs(closing @ closing.T), approach @ approach.T) > math.cos(TWIN_ANGLE)
    kept: list[int] = []
    merged = np.zeros(len(poses), bool)
    for i in range(len(poses)):
        if not merged[i] and len(kept) < limit:
            kept.append(i)
            merged |= twins[i]
    return kept
