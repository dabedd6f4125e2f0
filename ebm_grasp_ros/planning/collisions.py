"""The exact checks of a grasp against a map.

A map looks along the approach, so a part of the hand sweeps a column, and is free along the whole approach exactly if
everything in that column is below its lowest face. Fingers that advance as they close count at their full length.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.maps import ANGLE, CELL, OPENING, X, Y
from ebm_grasp_ros.planning.heightmap import HeightMaps
from ebm_grasp_ros.planning.raster import look_up

MIN_GRIP = 0.003  # of the target, above the fingertips
_PADDED_SPACING = 3 * CELL / math.sqrt(2)  # at any angle, this lattice meets every block of 3x3 cells


class Clearance(NamedTuple):
    """For N grasps, each (N,)."""

    fingers: np.ndarray  # the lowest z of the fingertips at which the fingers keep the margin
    body: np.ndarray  # the same for the palm and the wrist
    target: np.ndarray  # the z of the target's top between the fingers
    foreign: np.ndarray  # the same for whatever must not be grasped

    def faults(self, z: np.ndarray) -> dict[str, np.ndarray]:
        """Which grasps fail each check, with their fingertips at `z`."""
        return {
            "fingers blocked": z < self.fingers,
            "palm or wrist blocked": z < self.body,
            "fixed structure or another object between the fingers": z < self.foreign,
            "nothing between the fingers": z > self.target - MIN_GRIP,
        }


def clearance(maps: HeightMaps, gripper: Gripper, margin: float, grasps: np.ndarray, index: np.ndarray) -> Clearance:
    """Measure the room for `grasps` (N, 5) on the maps `index` (N,)."""
    hand, parts, jaws = _lattices(gripper, margin)
    rows, columns = maps.padded.shape[1:]
    cos, sin, width = np.cos(grasps[:, ANGLE]), np.sin(grasps[:, ANGLE]), grasps[:, OPENING]
    y = grasps[:, Y] + index * (rows * CELL)
    terms = np.stack([grasps[:, X], y, cos, sin, width * cos, width * sin], 1).astype(np.float32)
    fingers, palm, wrist = np.maximum.reduceat(look_up(maps.padded.reshape(-1, columns), terms @ hand), parts, 1).T
    between = terms @ jaws
    target, foreign = (look_up(layer.reshape(-1, columns), between).max(1) for layer in (maps.target, maps.foreign))
    body = np.maximum(palm, wrist - gripper.palm_height) - gripper.finger_length
    return Clearance(fingers + margin, body + margin, target, foreign)


def first_faults(faults: dict[str, np.ndarray], removed: dict[str, int]) -> np.ndarray:
    """Which candidates have no fault. Adds each of the others to `removed`, under the first check that it fails."""
    sound = np.ones(len(next(iter(faults.values()))), bool)
    for name, failed in faults.items():
        if count := int(np.count_nonzero(sound & failed)):
            removed[name] = removed.get(name, 0) + count
            sound &= ~failed
    return sound


def _lattice(across: np.ndarray, along: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """(6, 2 S): terms to cell positions, for points `along` + `share` * opening from the centre, and `across`."""
    across, along, share = (a.ravel() for a in np.broadcast_arrays(across[:, None], along, share))
    zero, one = np.zeros_like(across), np.ones_like(across)
    x, y = [one, zero, along, -across, share, zero], [zero, one, across, along, zero, share]
    return (np.stack([x, y], -1).reshape(6, -1) / CELL).astype(np.float32)


@functools.lru_cache(maxsize=8)
def _lattices(gripper: Gripper, margin: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hand's footprint; where its fingers, palm and wrist begin in it; the space between the fingers."""

    def span(size: float) -> np.ndarray:
        half = max(size / 2 + margin - 1.5 * CELL, 0)  # padding adds a cell, and a point fills its own
        return np.linspace(-half, half, math.ceil(2 * half / _PADDED_SPACING) + 1)

    finger = span(gripper.finger_thickness) + gripper.finger_thickness / 2
    fingers = np.concatenate([finger, -finger]), np.repeat([0.5, -0.5], len(finger))
    parts = [
        _lattice(span(gripper.finger_width), *fingers),
        _lattice(span(gripper.palm_width), span(gripper.palm_length), 0.0),
        _lattice(span(gripper.wrist_width), span(gripper.wrist_width), 0.0),
    ]
    shares = np.linspace(-0.5, 0.5, math.ceil(gripper.max_opening / CELL))
    jaws = _lattice(np.linspace(-0.5, 0.5, 5) * gripper.finger_width, np.zeros_like(shares), shares)
    return np.concatenate(parts, 1), np.cumsum([0, *(part.shape[1] // 2 for part in parts[:-1])]), jaws
