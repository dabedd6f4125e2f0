"""The differentiable crop of a map in the gripper's frame.

Rows run across the fingers, densest between them. Columns run along the closing direction: 20 span the opening and
read the surface that was seen; 6 on each side span a finger and the room beyond it, and read how high things might be.

Sample positions and the vector are linear in a few *terms* of the grasp, so each is one matrix product, and so is its
gradient. Written out by hand, that gradient takes a third of autograd's time.
"""

from __future__ import annotations

import functools

import numpy as np
import torch
from torch.nn import functional as fn

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.energy import PATCH
from ebm_grasp_ros.model.maps import ANGLE, CELL, OPENING, Maps, Z

ROW_REACH, BEYOND_FINGER, SQUASH = 0.10, 0.014, 0.015
FINGER_COLUMNS = 6

# The vector: height over the support, opening, the z of "up" and of the direction to the camera, four dimensions of
# the hand; then those two directions across the fingers; then along the closing direction.
VECTOR = 12
ACROSS, ALONG = slice(8, 10), slice(10, 12)

_X, _Y, _Z, _WIDTH, _COS, _SIN, _WIDTH_COS, _WIDTH_SIN, _ONE = range(9)


def patch_reach(gripper: Gripper) -> float:
    """How far from a grasp's centre its patch can read."""
    return float(np.hypot(ROW_REACH, gripper.max_opening / 2 + gripper.finger_thickness + BEYOND_FINGER))


@functools.lru_cache(maxsize=8)
def _constants(gripper: Gripper, device: torch.device) -> tuple[torch.Tensor, ...]:
    """Terms to sample positions (9, 1024, 2); the layer of each sample (1024,); context to terms to vector."""
    t = np.linspace(-1, 1, PATCH)[:, None]
    middle = 1.5 * gripper.finger_width
    across = middle * t + (ROW_REACH - middle) * t**5
    outside = (np.arange(FINGER_COLUMNS) + 0.5) / FINGER_COLUMNS * (gripper.finger_thickness + BEYOND_FINGER)
    inner = PATCH - 2 * FINGER_COLUMNS
    fixed = np.concatenate([-outside[::-1], np.zeros(inner), outside])
    share = np.pad((np.arange(inner) + 0.5) / inner - 0.5, FINGER_COLUMNS, constant_values=(-0.5, 0.5))
    positions = np.zeros((9, PATCH, PATCH, 2))
    x, y = positions[..., 0], positions[..., 1]
    x[_X], x[_COS], x[_SIN], x[_WIDTH_COS] = 1, fixed, -across, share
    y[_Y], y[_SIN], y[_COS], y[_WIDTH_SIN] = 1, fixed, across, share
    layer = np.tile(fixed != 0, PATCH)

    # The context is the support plane (4), the direction to the camera (3) and 1.
    vector = np.zeros((8, 9, VECTOR))
    vector[[0, 1, 2, 3], [_X, _Y, _Z, _ONE], 0] = 20
    vector[7, [_WIDTH, _ONE], 1] = 40, -2.5
    for i, first in enumerate((0, 4)):
        vector[first + 2, _ONE, 2 + i] = 3
        vector[7, _ONE, 2 + i] = -2.5
        vector[[first, first + 1], [_SIN, _COS], ACROSS.start + i] = -3, 3
        vector[[first, first + 1], [_COS, _SIN], ALONG.start + i] = 3
    hand = [gripper.finger_thickness, gripper.finger_width, gripper.finger_length, gripper.tip_advance]
    vector[7, _ONE, 4:8] = (np.array(hand) - [0.012, 0.02, 0.05, 0]) / [0.01, 0.008, 0.025, 0.15 * gripper.max_opening]
    arrays = positions.reshape(9, -1, 2), layer, vector.reshape(8, -1)
    return tuple(torch.tensor(array, dtype=torch.float32, device=device) for array in arrays)


class Crop:
    """Crops for N grasps near `starts`. All layers of all maps are read as one tall image."""

    def __init__(self, maps: Maps, gripper: Gripper, starts: torch.Tensor, index: torch.Tensor) -> None:
        count, _, rows, columns = maps.layers.shape
        positions, layer, vector = _constants(gripper, starts.device)
        self._image = maps.layers.view(1, 1, -1, columns)
        self._row_offset = index * (2 * rows * CELL)
        to_grid = positions * (2 / CELL / (columns - 1))
        to_grid[..., 1] *= (columns - 1) / (2 * count * rows - 1)
        to_grid[_ONE] = -1
        to_grid[_ONE, :, 1].add_(layer, alpha=2 * rows / (2 * count * rows - 1))
        self._to_grid = to_grid.view(9, -1)

        support, self._one = maps.support[index], torch.ones_like(self._row_offset)
        to_camera = fn.normalize(maps.camera[index] - starts[:, :3], dim=1)
        support[:, 3] -= support[:, 1] * self._row_offset
        self._to_vector = (torch.cat([support, to_camera, self._one[:, None]], 1) @ vector).view(-1, 9, VECTOR)

    def forward(self, grasps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Patches (N, 1024) between -1 and 1, with 0 at the fingertips' height, and vectors (N, VECTOR)."""
        x, y, z, angle, width = grasps.unbind(1)
        cos, sin = angle.cos(), angle.sin()
        terms = torch.stack([x, y + self._row_offset, z, width, cos, sin, width * cos, width * sin, self._one], 1)
        self._terms, self._grid = terms, (terms @ self._to_grid).view(1, len(terms), -1, 2)
        above = torch.grid_sampler_2d(self._image, self._grid, 0, 1, True)[0, 0].sub_(z[:, None])
        self._scale = above.abs().add_(SQUASH)
        return above.div_(self._scale), torch.bmm(terms[:, None], self._to_vector)[:, 0]

    def backward(self, d_patch: torch.Tensor, d_vector: torch.Tensor) -> torch.Tensor:
        """The gradient (N, 5) at the last `forward`, from those of its results."""
        d_above = d_patch.mul(SQUASH).div_(self._scale.square())
        d_grid = torch.ops.aten.grid_sampler_2d_backward.default(
            d_above[None, None], self._image, self._grid, 0, 1, True, [False, True]
        )[1]
        d = torch.bmm(self._to_vector, d_vector[..., None])[..., 0].addmm_(
            d_grid.view(len(d_above), -1), self._to_grid.T
        )
        terms, gradient = self._terms, d[:, :5].clone()
        gradient[:, Z] -= d_above.sum(1)
        gradient[:, OPENING] = d[:, _WIDTH] + (d[:, _WIDTH_COS:_ONE] * terms[:, _COS:_WIDTH_COS]).sum(1)
        cosines, sines = slice(_COS, _ONE, 2), slice(_SIN, _ONE, 2)
        gradient[:, ANGLE] = (d[:, sines] * terms[:, cosines]).addcmul_(d[:, cosines], terms[:, sines], value=-1).sum(1)
        return gradient
