"""The vector that the default energy reads beside its patch.

*Along* is the closing direction, *across* is square to it in the map's plane, and z points against the approach.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as fn

from ebm_grasp_ros.core.gripper import TRAINED_RANGES, Gripper
from ebm_grasp_ros.model.maps import Maps, linear_in_grasp

_SWING_OPENING = 0.07  # every hand's tips follow nearly the same curve, so their retreat at one opening fixes it


class Feature(NamedTuple):
    """The network reads (value - centre) / scale."""

    name: str
    centre: float
    scale: float
    is_across: bool = False  # changes sign when the patch's rows are mirrored
    is_along: bool = False  # changes sign when its columns are

    def sign(self, mirror_rows: bool, mirror_columns: bool) -> int:
        """What a reflection of the scene multiplies this feature by."""
        return -1 if (self.is_across and mirror_rows) or (self.is_along and mirror_columns) else 1


# Model files depend on this order and these numbers: a change needs a new format in `files.py`.
FEATURES = (
    Feature("height", centre=0.0, scale=0.05),  # of the fingertips over the support
    Feature("opening", centre=0.0625, scale=0.025),
    Feature("up_z", centre=5 / 6, scale=1 / 3),  # "up" is the support's normal
    Feature("camera_z", centre=5 / 6, scale=1 / 3),  # "camera" is the unit vector from the start to the camera
    Feature("finger_thickness", centre=0.012, scale=0.01),
    Feature("finger_width", centre=0.02, scale=0.008),
    Feature("finger_length", centre=0.05, scale=0.025),
    Feature("swing", centre=0.0, scale=0.08),  # the square root of the fingertips' retreat
    Feature("up_across", centre=0.0, scale=1 / 3, is_across=True),
    Feature("camera_across", centre=0.0, scale=1 / 3, is_across=True),
    Feature("up_along", centre=0.0, scale=1 / 3, is_along=True),
    Feature("camera_along", centre=0.0, scale=1 / 3, is_along=True),
    Feature("log_grip_force", centre=math.log(40.0), scale=0.7),
)


class Features:
    """Makes vectors for N grasps near `starts` (N, 5), which lie on the maps `index` (N,).

    They hold `FEATURES`, for a scene and a hand that are `zoom` times their true size.
    """

    def __init__(self, maps: Maps, gripper: Gripper, starts: torch.Tensor, index: torch.Tensor, zoom: float) -> None:
        to_camera = fn.normalize(maps.camera.index_select(0, index) - starts[:, :3], dim=1)
        of_scene = torch.cat([maps.support.index_select(0, index), to_camera, torch.ones_like(starts[:, :1])], 1)
        coefficients = _coefficients(gripper, zoom, starts.device)
        weights = of_scene.double() @ coefficients  # a GPU may round float32 products
        self._weights = weights.float().view(len(starts), len(FEATURES), -1)

    def __call__(self, grasps: torch.Tensor) -> torch.Tensor:
        """(N, features) for `grasps` (N, 5)."""
        return linear_in_grasp(self._weights, grasps)


@functools.lru_cache(maxsize=8)
@torch.inference_mode(False)  # kept for later calls, which autograd may trace
def _coefficients(gripper: Gripper, zoom: float, device: torch.device) -> torch.Tensor:
    """(8, features * 8). Each feature is a sum of products of one number of the scene and one of the grasp.

    With unit vectors in place of those numbers, a feature's formula gives the coefficient of each product.
    """
    up_x, up_y, up_z, origin_height, camera_x, camera_y, camera_z, any_scene = np.eye(8)[:, :, None]
    x, y, z, _, opening, cos, sin, any_grasp = np.eye(8)
    constant = any_scene * any_grasp
    finger = {
        "finger_thickness": gripper.pad_thickness,
        "finger_width": gripper.pad_width,
        "finger_length": gripper.finger_length,
    }
    hand = {
        **{name: min(zoom * size, TRAINED_RANGES[name][1]) for name, size in finger.items()},
        "swing": math.sqrt(zoom * gripper.retreat(_SWING_OPENING / zoom)),
        "log_grip_force": math.log(gripper.grip_force),
    }
    values = {
        "height": zoom * (up_x * x + up_y * y + up_z * z + origin_height * any_grasp),
        "opening": zoom * any_scene * opening,
        "up_z": up_z * any_grasp,
        "camera_z": camera_z * any_grasp,
        "up_across": up_y * cos - up_x * sin,
        "camera_across": camera_y * cos - camera_x * sin,
        "up_along": up_x * cos + up_y * sin,
        "camera_along": camera_x * cos + camera_y * sin,
        **{name: size * constant for name, size in hand.items()},
    }
    scaled = [(values[feature.name] - feature.centre * constant) / feature.scale for feature in FEATURES]
    return torch.tensor(np.hstack(scaled), device=device)
