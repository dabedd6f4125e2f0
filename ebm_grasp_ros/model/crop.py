"""The differentiable crop of a map in the gripper's frame.

Rows run across the fingers, densest between them. Columns run along the closing direction: 20 span the opening and
read the surface that was seen; 6 on each side span a finger and the room beyond it, and read how high things might be.

Sample positions and the vector are linear in a few *terms* of the grasp, so each is one matrix product, and so is its
gradient. The gradient is written out by hand, because on batches this small autograd's bookkeeping would cost
more than the arithmetic.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as fn

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.energy import PATCH
from ebm_grasp_ros.model.maps import ANGLE, CELL, OPENING, Maps, X, Y, Z

ROW_REACH, BEYOND_FINGER, SQUASH = 0.10, 0.014, 0.015
FINGER_COLUMNS = 6

# The vector: height over the support, opening, the z of "up" and of the direction to the camera, four dimensions of
# the hand; then those two directions across the fingers; then along the closing direction.
VECTOR = 12
ACROSS, ALONG = slice(8, 10), slice(10, 12)

_X, _Y, _Z, _WIDTH, _COS, _SIN, _WIDTH_COS, _WIDTH_SIN, _ONE = range(9)
_BILINEAR, _BORDER = 0, 1


def patch_reach(gripper: Gripper) -> float:
    """How far from a grasp's centre its patch can read."""
    return float(np.hypot(ROW_REACH, gripper.max_opening / 2 + gripper.finger_thickness + BEYOND_FINGER))


class _Constants(NamedTuple):
    grid: torch.Tensor  # (4, 9, 2048): terms to sample positions, in parts: x, y, the second layer's share, and -1
    vector: torch.Tensor  # (8, 9 * VECTOR): a grasp's context to its matrix from terms to vector
    factor: torch.Tensor  # (5, 9): terms = (grasp @ factor + offset) * cos(grasp @ turn + phase)
    offset: torch.Tensor
    turn: torch.Tensor
    phase: torch.Tensor


@functools.lru_cache(maxsize=8)
def _constants(gripper: Gripper, device: torch.device) -> _Constants:
    t = np.linspace(-1, 1, PATCH)[:, None]
    middle = 1.5 * gripper.finger_width
    across = middle * t + (ROW_REACH - middle) * t**5
    outside = (np.arange(FINGER_COLUMNS) + 0.5) / FINGER_COLUMNS * (gripper.finger_thickness + BEYOND_FINGER)
    inner = PATCH - 2 * FINGER_COLUMNS
    fixed = np.concatenate([-outside[::-1], np.zeros(inner), outside])
    share = np.pad((np.arange(inner) + 0.5) / inner - 0.5, FINGER_COLUMNS, constant_values=(-0.5, 0.5))
    grid = np.zeros((4, 9, PATCH, PATCH, 2))
    x, y = grid[0, ..., 0], grid[1, ..., 1]
    x[_X], x[_COS], x[_SIN], x[_WIDTH_COS] = 1, fixed, -across, share
    y[_Y], y[_SIN], y[_COS], y[_WIDTH_SIN] = 1, fixed, across, share
    grid[2, _ONE, ..., 1], grid[3, _ONE] = fixed != 0, -1

    # The context is the support plane (4), the direction to the camera (3) and 1.
    vector = np.zeros((8, 9, VECTOR))
    vector[[0, 1, 2, 3], [_X, _Y, _Z, _ONE], 0] = 20
    vector[7, [_WIDTH, _ONE], 1] = 40, -2.5
    for i, first in enumerate((0, 4)):
        vector[first + 2, _ONE, 2 + i] = 3
        vector[7, _ONE, 2 + i] = -2.5
        vector[[first, first + 1], [_SIN, _COS], ACROSS.start + i] = -3, 3
        vector[[first, first + 1], [_COS, _SIN], ALONG.start + i] = 3
    swing = np.sqrt(gripper.retreat(0.07))  # every hand's tips follow nearly the same curve, and one point fixes it
    hand = [gripper.finger_thickness, gripper.finger_width, gripper.finger_length, swing]
    vector[7, _ONE, 4:8] = (np.array(hand) - [0.012, 0.02, 0.05, 0]) / [0.01, 0.008, 0.025, 0.08]

    factor, offset, turn, phase = np.zeros((5, 9)), np.zeros(9), np.zeros((5, 9)), np.zeros(9)
    factor[[X, Y, Z], [_X, _Y, _Z]] = factor[OPENING, [_WIDTH, _WIDTH_COS, _WIDTH_SIN]] = 1
    offset[[_COS, _SIN, _ONE]] = turn[ANGLE, _COS:_ONE] = 1
    phase[[_SIN, _WIDTH_SIN]] = -np.pi / 2
    arrays = grid.reshape(4, 9, -1), vector.reshape(8, -1), factor, offset, turn, phase
    return _Constants(*(torch.tensor(array, dtype=torch.float32, device=device) for array in arrays))


class Crop:
    """Crops for N grasps near `starts`. All layers of all maps are read as one tall image."""

    def __init__(self, maps: Maps, gripper: Gripper, starts: torch.Tensor, index: torch.Tensor) -> None:
        count, _, rows, columns = maps.layers.shape
        self._constants = constants = _constants(gripper, starts.device)
        self._image = maps.layers.view(1, 1, -1, columns)
        x, y, layer, corner = constants.grid.unbind()
        down = 2 / (2 * count * rows - 1)
        self._to_grid = corner.add(x, alpha=2 / CELL / (columns - 1)).add_(y, alpha=down / CELL)
        self._to_grid.add_(layer, alpha=down * rows)

        support, to_camera = maps.support.index_select(0, index), maps.camera.index_select(0, index) - starts[:, :3]
        self._offset = constants.offset
        if count > 1:  # move each grasp down the tall image to its own map
            shift = index * (2 * rows * CELL)
            self._offset = torch.addr(constants.offset, shift, constants.factor[Y])
            support[:, 3] -= support[:, 1] * shift
        context = torch.cat([support, to_camera / torch.linalg.vector_norm(to_camera, dim=1, keepdim=True)], 1)
        self._to_vector = torch.addmm(constants.vector[7], context, constants.vector[:7]).view(-1, 9, VECTOR)

    def keep(self, rows: torch.Tensor) -> None:
        """Go on with these of the N only."""
        self._to_vector = self._to_vector.index_select(0, rows)
        if self._offset.ndim > 1:
            self._offset = self._offset.index_select(0, rows)

    def forward(self, grasps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Patches (N, 1024) between -1 and 1, with 0 at the fingertips' height, and vectors (N, VECTOR)."""
        self._factors = torch.addmm(self._offset, grasps, self._constants.factor)
        self._angles = torch.addmm(self._constants.phase, grasps, self._constants.turn)
        self._cosines = self._angles.cos()
        terms, count = self._factors * self._cosines, len(grasps)
        self._grid = terms.mm(self._to_grid).view(1, count, -1, 2)
        above = torch.grid_sampler_2d(self._image, self._grid, _BILINEAR, _BORDER, True).view(count, -1)
        self._scale = above.sub_(grasps.narrow(1, Z, 1)).abs().add_(SQUASH)
        return above.div_(self._scale), terms.view(count, 1, -1).bmm(self._to_vector).view(count, -1)

    def backward(self, d_patch: torch.Tensor, d_vector: torch.Tensor) -> torch.Tensor:
        """The gradient (N, 5) at the last `forward`, from those of its results. It uses `d_patch` up."""
        count, factor, turn = len(d_patch), self._constants.factor, self._constants.turn
        d_above = d_patch.mul_(SQUASH).div_(self._scale.square_())
        d_grid = torch.ops.aten.grid_sampler_2d_backward.default(
            d_above.view(1, 1, count, -1), self._image, self._grid, _BILINEAR, _BORDER, True, [False, True]
        )[1]
        d_terms = self._to_vector.bmm(d_vector.view(count, -1, 1)).view(count, -1)
        d_terms += fn.linear(d_grid.view(count, -1), self._to_grid)
        d_terms.select(1, _Z).sub_(d_above.sum(1))
        d_angles = self._angles.sin().mul_(self._factors).mul_(d_terms)
        return fn.linear(d_terms.mul_(self._cosines), factor).sub_(fn.linear(d_angles, turn))
