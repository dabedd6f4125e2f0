"""What the labelling network reads of a thumbnail.

Heights are over the largest plane in the middle of the view. That is mostly the support, but may be a wall or a floor,
and the network is trained on those cases too.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import cv2
import numpy as np

from ebm_grasp_ros.core.compiled import compiled
from ebm_grasp_ros.model.labeller import FEATURES
from ebm_grasp_ros.perception.pieces import find_pieces
from ebm_grasp_ros.perception.planes import fit_plane, plane_tolerance
from ebm_grasp_ros.perception.thumbnail import Thumbnail

MAX_RANGE = 2.6  # m; nothing farther is planned on
RISE_RIGHTWARDS = 4  # the one feature that a mirror changes
_FACING_THE_CAMERA = np.array([0.0, 0.0, -1.0, 1.0])
_RELIEF_WINDOW = (9, 9)  # cells
_USUAL_CELL = 0.004  # m


def features(thumbnail: Thumbnail) -> np.ndarray:
    """(rows, columns, features) float32, each about -1 to 1. Their order is part of the model's format."""
    has_depth = (thumbnail.depth > 0).astype(np.float32)
    plane = fit_plane(thumbnail, centrality(*has_depth.shape) * has_depth * (thumbnail.depth < MAX_RANGE))
    plane = _FACING_THE_CAMERA if plane is None else plane
    height = thumbnail.heights(plane)
    pieces = find_pieces(thumbnail, height > 1.25 * plane_tolerance(thumbnail.depth))
    cell_size = np.where(thumbnail.depth > 0, thumbnail.cell_size, np.float32(_USUAL_CELL))
    mean_height = cv2.blur(height, _RELIEF_WINDOW) / np.maximum(cv2.blur(has_depth, _RELIEF_WINDOW), 1e-6)
    images = _Images(
        depth=thumbnail.depth,
        valid=thumbnail.valid,
        spread=thumbnail.spread,
        height=height,
        relief=height - mean_height,
        cell_size=cell_size,
        log_cell_size=np.log(cell_size / _USUAL_CELL),
        descent=thumbnail.descent(plane),
        centrality=centrality(*height.shape),
        leaves_view=pieces.leaves_view,
        length=pieces.length,
    )
    cells = np.empty((*height.shape, FEATURES), np.float32)
    _describe(images, thumbnail.depth.max(), cells)
    return cells


class _Images(NamedTuple):
    """What the features are made of, each (rows, columns)."""

    depth: np.ndarray
    valid: np.ndarray
    spread: np.ndarray
    height: np.ndarray
    relief: np.ndarray  # the height over the mean of the cells around
    cell_size: np.ndarray
    log_cell_size: np.ndarray
    descent: np.ndarray
    centrality: np.ndarray
    leaves_view: np.ndarray
    length: np.ndarray


@compiled
def _describe(images: _Images, farthest: np.float32, cells: np.ndarray) -> None:
    depth, height = images.depth, images.height
    rows, columns = depth.shape
    zero, one = np.float32(0), np.float32(1)
    for row in range(rows):
        for column in range(columns):
            here, right, below = (row, column), (row, min(column + 1, columns - 1)), (min(row + 1, rows - 1), column)
            has_depth, size = depth[here] > 0, images.cell_size[here]
            rise_rightwards = height[right] - height[here] if has_depth and depth[right] > 0 else zero
            rise_downwards = height[below] - height[here] if has_depth and depth[below] > 0 else zero
            at_depth_limit = one - _squash(farthest - depth[here], 0.03) if has_depth else zero

            cells[row, column, 0] = images.valid[here]
            cells[row, column, 1] = _squash(height[here], 0.012)
            cells[row, column, 2] = _squash(height[here], 0.12)
            cells[row, column, 3] = _squash(images.relief[here], 0.005) if has_depth else zero
            cells[row, column, RISE_RIGHTWARDS] = _squash(rise_rightwards, size)
            cells[row, column, 5] = _squash(rise_downwards, size)
            cells[row, column, 6] = _squash(images.spread[here], np.float32(3) * size)
            cells[row, column, 7] = min(max(images.log_cell_size[here], np.float32(-3)), np.float32(3))
            cells[row, column, 8] = images.descent[here]
            cells[row, column, 9] = one - images.centrality[here]
            cells[row, column, 10] = at_depth_limit
            cells[row, column, 11] = images.leaves_view[here]
            cells[row, column, 12] = np.float32(2) * _squash(images.length[here], 40.0)


@functools.lru_cache(maxsize=8)
def centrality(rows: int, columns: int) -> np.ndarray:
    """Weights that fall from 1 in the middle of the image to 0.14 at the middle of an edge."""
    down, across = (np.exp(-2 * np.linspace(-1, 1, count) ** 2) for count in (rows, columns))
    return np.outer(down, across).astype(np.float32)


@compiled
def _squash(value: np.float32, scale: float) -> np.float32:
    """Into -1 to 1, with half of the range spent within `scale` of 0."""
    return value / (abs(value) + np.float32(scale))
