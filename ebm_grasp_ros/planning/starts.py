"""Cheap guesses for descent to begin at: from a cell of a target, walk both ways until a finger fits."""

from __future__ import annotations

import functools

import cv2
import numpy as np

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.maps import CELL
from ebm_grasp_ros.planning.collisions import MIN_GRIP
from ebm_grasp_ros.planning.heightmap import TARGET_FREE_RIM, HeightMaps
from ebm_grasp_ros.planning.raster import look_up

MIN_OPENING = 0.012
_ANGLES, _STRIDE, _ROOM = 6, 0.004, 0.008


@functools.lru_cache(maxsize=16)
def spread(count: int) -> np.ndarray:
    """(3, count) numbers in [0, 1). Every prefix covers the cube evenly, so no random numbers are needed."""
    return np.asarray((0.5 + np.arange(count) * np.array([[0.6180340], [0.7548777], [0.5698403]])) % 1)


def seeds(maps: HeightMaps, count: int) -> tuple[np.ndarray, ...]:
    """Map, row and column of up to `count` cells where a target is on top. Thin parts get more than their share."""
    rim = round(TARGET_FREE_RIM / CELL)
    target, upper = (layer[:, rim:-rim, rim:-rim] for layer in (maps.target, maps.layers[:, 1]))
    exposed = (target > upper - 0.004).reshape(-1, target.shape[2])
    cells = np.flatnonzero(exposed)
    if not len(cells):
        return cells, cells, cells
    crowding = cv2.boxFilter(exposed.view(np.uint8), -1, (11, 11), normalize=False).take(cells)
    weight = np.cumsum(1 / crowding.clip(30, 255).astype(np.float32))
    index, row, column = np.unravel_index(cells[np.searchsorted(weight, spread(count)[0] * weight[-1])], target.shape)
    return index, row + rim, column + rim


def find_starts(maps: HeightMaps, gripper: Gripper, margin: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Grasps (N, 5) and their maps (N,), one from each of `count` seeds at which the hand's opening is enough."""
    index, row, column = seeds(maps, count)
    if not len(index):
        return np.empty((0, 5), np.float32), index
    rows, columns = maps.padded.shape[1:]
    _, turn, deep = spread(count)
    radius = max(1, round((min(gripper.finger_thickness, gripper.finger_width) / 2 + margin) / CELL))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius - 1,) * 2)
    obstacles = cv2.dilate(maps.padded.reshape(-1, columns), disc)

    top = maps.target[index, row, column]
    plane = maps.T_support_map[index, 2]
    floor = -(plane[:, 0] * column * CELL + plane[:, 1] * row * CELL + plane[:, 3]) / np.maximum(plane[:, 2], 0.01)
    shallowest = margin + 0.005 + gripper.tip_advance / 2
    depth = shallowest + deep**2 * max(min(gripper.finger_length - margin, 0.045) - shallowest, 0)
    z = np.maximum(top - depth, floor + margin + 0.0025).astype(np.float32)

    angles = ((turn[:, None] + np.arange(_ANGLES)) * (np.pi / _ANGLES)).astype(np.float32)
    lines = np.empty((count, _ANGLES, 4), np.float32)
    lines[..., 0], lines[..., 1] = column[:, None], (row + index * rows)[:, None]
    lines[..., 2], lines[..., 3] = np.cos(angles), np.sin(angles)
    profile = look_up(obstacles, lines.reshape(-1, 4) @ _walk(gripper.max_opening)).reshape(count, _ANGLES, 2, -1)
    fits = profile < (z - margin)[:, None, None, None]
    steps = fits.argmax(3)
    # The walk begins on the target, so no steps means that a finger never fits. The narrowest way is the squarest.
    spans = np.where((steps[..., 0] > 0) & (steps[..., 1] > 0), steps[..., 0] + steps[..., 1], 10**6)
    at = np.arange(count), spans.argmin(1)
    width = (spans[at] - 1) * _STRIDE - 2 * radius * CELL + 2 * margin
    shift = (steps[at][:, 0] - steps[at][:, 1]) * (_STRIDE / 2)
    x, y = column * CELL + shift * lines[at][:, 2], row * CELL + shift * lines[at][:, 3]
    grasps = np.stack([x, y, z, angles[at], (width + _ROOM).clip(MIN_OPENING, gripper.max_opening)], 1)
    keep = (width < gripper.max_opening + _STRIDE) & (z < top - MIN_GRIP)
    return grasps[keep].astype(np.float32), index[keep]


@functools.lru_cache(maxsize=8)
def _walk(opening: float) -> np.ndarray:
    """(4, 2 S): column, row, cosine and sine to the cell positions of a walk one way, then the other."""
    forth = np.arange(0, 0.8 * opening + 0.015, _STRIDE) / CELL
    along = np.concatenate([forth, -forth])
    zero, one = np.zeros_like(along), np.ones_like(along)
    return np.stack([[one, zero, along, zero], [zero, one, zero, along]], -1).reshape(4, -1).astype(np.float32)
