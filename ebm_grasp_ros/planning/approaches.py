"""The directions that the hand may come from."""

from __future__ import annotations

import math

import numpy as np

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.planning.cloud import Cloud

VERTICAL = np.array([[0.0, 0.0, 1.0]])
_CORNERS = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])


def axis(tilt: float, azimuth: float) -> list[float]:
    """The unit vector against an approach, in the support frame, from angles in radians."""
    return [math.sin(tilt) * math.cos(azimuth), math.sin(tilt) * math.sin(azimuth), math.cos(tilt)]


def approach_axes(max_tilt_deg: float, targets: np.ndarray, second_look: bool) -> np.ndarray:
    """(M, 3) unit vectors against the approach to `targets` (3, N). The first is vertical.

    A second look tries the directions that the first left out.
    """
    if max_tilt_deg == 0:
        return VERTICAL
    tilt = math.radians(max_tilt_deg)
    steep = min(tilt, math.pi / 4)
    rings = (steep, steep / 3) if second_look else (min(tilt, math.pi / 6),)
    axes = [axis(0, 0), *(axis(ring, i * math.pi / 4) for ring in rings for i in range(8))]
    if tilt > steep:  # the far side of an object is hidden, so a low hand comes from the camera's side
        to_camera = math.atan2(-targets[1].mean(), -targets[0].mean())
        turns = (-0.9, -0.3, 0.3, 0.9) if second_look else (-0.6, 0, 0.6)
        axes += [axis(low, to_camera + turn) for low in (tilt, (tilt + steep) / 2) for turn in turns]
    return np.array(axes)


def hand_in_view(cloud: Cloud, gripper: Gripper, T_support_tips: np.ndarray) -> np.ndarray:
    """Which hands (N, 4, 4) keep fingers, palm and wrist where the camera has looked. Tilted maps cannot tell."""
    centres, sizes = gripper.boxes(gripper.max_opening)
    corners = (centres[:, None] + sizes[:, None] * _CORNERS).reshape(-1, 3)
    points = corners @ T_support_tips[:, :3, :3].transpose(0, 2, 1) + T_support_tips[:, None, :3, 3]
    return np.asarray(cloud.in_view(points).all(1))
