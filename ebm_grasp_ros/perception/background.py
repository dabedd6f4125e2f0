"""A view that holds only objects, with all else removed, gets its support drawn back in."""

from __future__ import annotations

import cv2
import numpy as np

from ebm_grasp_ros.core.errors import NoGraspError
from ebm_grasp_ros.core.frame import Frame, inverse_intrinsics, metres
from ebm_grasp_ros.core.raster import square
from ebm_grasp_ros.perception.features import MAX_RANGE
from ebm_grasp_ros.perception.planes import fit_plane, plane_tolerance
from ebm_grasp_ros.perception.thumbnail import Thumbnail, shrink

MOSTLY_BLANK = 0.35  # of the pixels have depth, at most
_NARROW_VIEW = 0.5  # of the focal length: a cloud of one object is drawn no wider, and may fill more of that
_SOLID_SHARE = 0.7  # of what has depth is in patches; a sensor that fails leaves speckle
_LEAST_SUPPORT = 0.04  # square metres; a smaller plane may be an object's face
_ROOM = 0.2  # m of support around the objects, for the hand
_MOST_PADDING = 640  # pixels


def with_background(frame: Frame, support: np.ndarray | None) -> Frame:
    """`frame` as it is, unless its background was removed. That needs `support`, a plane in the optical frame."""
    if not _is_cut_out(frame):
        return frame
    thumbnail = shrink(frame.depth, frame.k)
    valid = (thumbnail.depth > 0).view(np.uint8)
    if cv2.morphologyEx(valid, cv2.MORPH_OPEN, square(3)).sum() < _SOLID_SHARE * valid.sum():
        return frame
    plane = fit_plane(thumbnail, valid) if support is None else support
    if plane is not None and _area_on(plane, thumbnail) >= _LEAST_SUPPORT:
        return frame
    if support is None:
        raise NoGraspError("the view holds only objects, with no background; give the support plane that they stand on")
    return _draw_support(frame, support)


def _is_cut_out(frame: Frame) -> bool:
    is_narrow = max(frame.shape) < _NARROW_VIEW * frame.k[0, 0]
    if frame.valid_share == 0 or not (is_narrow or frame.valid_share < MOSTLY_BLANK):
        return False
    edges = frame.depth[0], frame.depth[-1], frame.depth[:, 0], frame.depth[:, -1]
    return not metres(np.concatenate(edges)).any()


def _area_on(plane: np.ndarray, thumbnail: Thumbnail) -> float:
    """As the camera sees it."""
    on_plane = np.abs(thumbnail.heights(plane)) < plane_tolerance(thumbnail.depth)
    return float(np.square(thumbnail.cell_size[on_plane]).sum())


def _draw_support(frame: Frame, plane: np.ndarray) -> Frame:
    """With room around the objects. A hole within an object stays one."""
    depth = metres(frame.depth)
    left, top, width, height = cv2.boundingRect((depth > 0).view(np.uint8))
    room = min(int(_ROOM * frame.k[0, 0] / frame.median_depth), _MOST_PADDING)
    margins = np.array([[top, frame.shape[0] - top - height], [left, frame.shape[1] - left - width]])
    padding = np.maximum(room - margins, 0)
    depth, k = np.pad(depth, padding), frame.k.copy()
    k[:2, 2] += padding[::-1, 0]

    _, regions = cv2.connectedComponents((depth == 0).view(np.uint8))
    by_column, by_row, constant = -plane[:3] @ inverse_intrinsics(k)
    descent = by_column * np.arange(depth.shape[1]) + by_row * np.arange(depth.shape[0])[:, None] + constant
    bare = (regions == regions[0, 0]) & (descent > plane[3] / MAX_RANGE)
    depth[bare] = plane[3] / descent[bare]
    return Frame(depth, k, None if frame.mask is None else np.pad(frame.mask, padding))
