"""What an energy sees of a scene, and how a grasp is written for it.

A *map* looks along one approach direction: its frame's z points against the approach, and it holds a z for each
square cell of x and y. A grasp on a map is the five numbers x, y, z (of the fingertips), angle (of the closing
direction, from x) and opening.
"""

from __future__ import annotations

from typing import NamedTuple

import torch

CELL = 0.0025  # metres; the size that new models are trained on
X, Y, Z, ANGLE, OPENING = range(5)


class Maps(NamedTuple):
    """Maps of one scene. Cell [row, column] is centred on x = column * cell, y = row * cell."""

    layers: torch.Tensor  # (M, 2, H, W): the highest surface seen, and the highest that anything might be
    camera: torch.Tensor  # (M, 3): the position, in each map's frame, of the camera that sees it best
    support: torch.Tensor  # (M, 4): (a, b, c, d) such that a x + b y + c z + d is the height over the support
    cell: float = CELL


def linear_in_grasp(weights: torch.Tensor, grasps: torch.Tensor) -> torch.Tensor:
    """(N, K) values for `grasps` (N, 5). `weights` (N, K, 8) multiply the coordinates, the angle's cos and sin, and 1.

    It uses no matrix product, which a GPU may round to 10 bits.
    """
    angle = grasps[:, :, None].unbind(1)[ANGLE]  # its backward pass is quicker than that of indexing
    factors = torch.cat([grasps, angle.cos(), angle.sin(), torch.ones_like(angle)], 1)
    return (weights * factors[:, None]).sum(2)
