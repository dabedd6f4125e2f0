"""The plane that the objects rest on, and how noisy the camera is there."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ebm_grasp_ros.core.errors import NoGraspError, SettingsError
from ebm_grasp_ros.core.floor_error import FloorError
from ebm_grasp_ros.perception.features import MAX_RANGE, centrality
from ebm_grasp_ros.perception.floor import KnownFloor, compare_floor
from ebm_grasp_ros.perception.planes import MIN_CAMERA_HEIGHT, fit_plane, plane_tolerance
from ebm_grasp_ros.perception.thumbnail import Thumbnail

MAX_CAMERA_TILT_DEG = 90.0  # from looking straight down
_MIN_CELLS = 30  # of support, to fit a plane to
_NEAR = (25, 25)  # cells: the window in which the support counts as near an object
_FAR_WEIGHT = 0.002  # of support in the middle of the image, against 1 for support surrounded by objects
_NOISE_WINDOW = (31, 31)  # cells
_DEVIATION_PER_MEAN_ERROR = 1.25  # of a normal distribution


@dataclass(frozen=True, eq=False)
class Support:
    """Deviations are of single pixels from the plane, in metres."""

    plane: np.ndarray  # (a, b, c, d) in the optical frame: a x + b y + c z + d is a point's height
    noise: float  # around the objects
    local_noise: np.ndarray  # around each cell of the thumbnail
    error: FloorError | None = None  # of what is seen, if the floor was known


def find_support(
    thumbnail: Thumbnail, bare: np.ndarray, loose: np.ndarray, given: np.ndarray | KnownFloor | None = None
) -> Support:
    """Fit the plane, unless it is `given`, to the `bare` cells of support, above all those near `loose` ones."""
    in_range = (thumbnail.depth > 0) & (thumbnail.depth < MAX_RANGE)
    if given is None and np.count_nonzero(in_range) < _MIN_CELLS:
        raise NoGraspError(f"too few pixels have a depth within {MAX_RANGE} m to find the support plane")
    bare = bare & in_range
    nearness = cv2.blur(loose.astype(np.float32), _NEAR)
    weights = bare * (nearness + _far_weights(*bare.shape))
    floor_error = None
    if isinstance(given, KnownFloor):
        given, floor_error = compare_floor(replace(given, plane=check_support(given.plane)), thumbnail, bare)
    if given is None:
        given = fit_plane(thumbnail, weights) if np.count_nonzero(bare) >= _MIN_CELLS else None
    if given is None:
        raise NoGraspError("no support plane, such as a table or a bin's floor, is in view; give it if it is hidden")
    plane = check_support(given)

    error = np.abs(thumbnail.heights(plane, thumbnail.sample))
    on_plane = (bare & (thumbnail.sample > 0) & (error < 1.5 * plane_tolerance(thumbnail.depth))).astype(np.float32)
    error *= _DEVIATION_PER_MEAN_ERROR * on_plane
    weights *= on_plane
    noise = float((error * weights).sum() / max(weights.sum(), 1e-9))
    prior = 0.02  # as if this share of every window showed the overall noise
    local = (cv2.blur(error, _NOISE_WINDOW) + prior * noise) / (cv2.blur(on_plane, _NOISE_WINDOW) + prior)
    return Support(plane, noise, local, floor_error)


@functools.lru_cache(maxsize=8)
def _far_weights(rows: int, columns: int) -> np.ndarray:
    return _FAR_WEIGHT * centrality(rows, columns) ** 3


def check_plane(support: np.ndarray) -> np.ndarray:
    """A copy of four finite numbers that make a plane."""
    plane = np.array(support, float)
    if plane.shape != (4,) or not np.isfinite(plane).all() or not plane[:3].any():
        raise SettingsError(f"the support is {plane.tolist()}; expected a plane (a, b, c, d) in the grasps' frame")
    return plane


def check_support(support: np.ndarray) -> np.ndarray:
    """A plane, scaled to a unit normal that points to the camera's side."""
    plane = check_plane(support)
    plane /= np.copysign(np.linalg.norm(plane[:3]), plane[3])
    tilt_deg = np.degrees(np.arccos(np.clip(-plane[2], -1, 1)))
    if plane[3] < MIN_CAMERA_HEIGHT or tilt_deg > MAX_CAMERA_TILT_DEG:
        raise NoGraspError("the camera does not look down on the support plane")
    return plane


def support_frame(plane: np.ndarray) -> np.ndarray:
    """T_support_camera. The origin is under the camera, and x follows the image's rows unless they are vertical."""
    up = plane[:3]
    along = np.eye(3)[0 if abs(up[0]) < 0.99 else 1]
    x = along - up * (up @ along)
    x /= np.linalg.norm(x)
    T_support_camera = np.eye(4)
    T_support_camera[:3, :3] = x, np.cross(up, x), up
    T_support_camera[2, 3] = plane[3]
    return T_support_camera
