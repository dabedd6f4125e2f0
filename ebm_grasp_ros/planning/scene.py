"""From a frame to the maps that the search runs on."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from ebm_grasp_ros.core.errors import NoGraspError, SettingsError
from ebm_grasp_ros.core.rotations import inverse_pose
from ebm_grasp_ros.core.workspace import Workspace
from ebm_grasp_ros.planning.cloud import Cloud
from ebm_grasp_ros.planning.heightmap import HeightMaps
from ebm_grasp_ros.planning.raster import square
from ebm_grasp_ros.planning.targets import FOREIGN, NOISE, TARGET, classify

_MASK_SLACK = 3  # pixels of the cloud by which a segmenter may miss an object's edge


@dataclass(frozen=True, eq=False)
class Scene:
    """One frame, ready to search."""

    cloud: Cloud
    maps: HeightMaps

    @functools.cached_property
    def T_camera_support(self) -> np.ndarray:
        return inverse_pose(self.cloud.T_support_camera)


def check_support(support: np.ndarray) -> np.ndarray:
    """A user's plane, scaled to a unit normal that points to the camera's side."""
    plane = np.array(support, float)
    if plane.shape != (4,) or not np.isfinite(plane).all() or not plane[:3].any():
        raise SettingsError(f"the support is {plane.tolist()}; expected a plane (a, b, c, d) in the optical frame")
    plane /= np.copysign(np.linalg.norm(plane[:3]), plane[3])
    if plane[3] < 0.05 or plane[2] > -0.1:
        raise NoGraspError("the camera does not look down on the given support plane")
    return plane


def choose_targets(cloud: Cloud, mask: np.ndarray | None, workspace: Workspace | None) -> np.ndarray:
    """The kind of each measured point, after the user's choice of target; a NoGraspError if none is a target."""
    if cloud.measured == 0:
        raise NoGraspError("nothing stands on the support")
    kinds = classify(cloud)
    _require(kinds, "nothing loose stands on the support: what is raised is fixed, cut by the image's edge, or noise")
    if workspace is not None:
        T = cloud.T_support_camera
        kinds[~workspace.contains((cloud.points[:, : cloud.measured].T - T[:3, 3]) @ T[:3, :3])] = FOREIGN
        _require(kinds, "no object is inside the workspace")
    if mask is not None:
        chosen, pixels = (mask[:: cloud.stride, :: cloud.stride] > 0).astype(np.uint8), cloud.pixels[: cloud.measured]
        kinds[(chosen.take(pixels) == 0) & (kinds == TARGET)] = NOISE
        kinds[cv2.dilate(chosen, square(2 * _MASK_SLACK + 1)).take(pixels) == 0] = FOREIGN
        _require(kinds, "the mask covers no loose object")
    return kinds


def _require(kinds: np.ndarray, reason: str) -> None:
    if not (kinds == TARGET).any():
        raise NoGraspError(reason)
