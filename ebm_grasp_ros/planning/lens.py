"""Turn any camera's image into a pinhole camera's, which is what the planner takes."""

from __future__ import annotations

import functools

import cv2
import numpy as np

from ebm_grasp_ros.core.camera import FISHEYE_MODELS, Camera
from ebm_grasp_ros.core.errors import CameraError, FrameError


def rectify(
    depth: np.ndarray, camera: Camera, mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """`depth`, its intrinsics and `mask` without distortion. A pinhole's whole image is returned as it is.

    Pixels are moved, never blended, since a blend of two depths lies on neither surface. A region of interest is put
    back in its place on the sensor, among holes, so that its principal point is not taken for a wrong calibration.
    """
    if depth.ndim != 2:
        raise FrameError(f"the depth image has shape {depth.shape}; expected rows and columns of one channel")
    if mask is not None and mask.shape != depth.shape:
        raise FrameError(f"the mask has shape {mask.shape}; expected the depth image's, {depth.shape}")
    k = np.array(camera.k, float)
    images = [depth] if mask is None else [depth, mask]
    if np.any(camera.border):
        images = [np.pad(image, camera.border) for image in images]
        k[:2, 2] += camera.border[1][0], camera.border[0][0]
    if len(camera.d):
        source, unseen = _lookup(tuple(k.flat), tuple(camera.d), camera.model in FISHEYE_MODELS, images[0].shape)
        images = [image.take(source) for image in images]
        for image in images:
            image.put(unseen, 0)
    return images[0], k, None if mask is None else images[1]


@functools.lru_cache(maxsize=2)
def _lookup(
    k_flat: tuple[float, ...], d: tuple[float, ...], fisheye: bool, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each pinhole pixel's flat index in the raw image, and the flat indices of the pixels that have none."""
    k, (rows, columns) = np.reshape(k_flat, (3, 3)), shape
    make_maps = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    x, y = make_maps(k, np.array(d), np.eye(3), k, (columns, rows), cv2.CV_32FC1)
    with np.errstate(invalid="ignore"):
        # A polynomial folds back beyond the radius that it was fitted on, and would show a second, false scene there.
        seen = (np.diff(x, axis=1, append=np.inf) > 0) & (np.diff(y, axis=0, append=np.inf) > 0)
        seen &= (x - k[0, 2]) * (np.arange(columns) - k[0, 2]) > -1
        seen &= (y - k[1, 2]) * (np.arange(rows)[:, None] - k[1, 2]) > -1
        x, y = np.rint(x), np.rint(y)
        seen &= (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    if seen.mean() < 0.5:
        raise CameraError(
            f"the distortion {np.trim_zeros(np.array(d), 'b').tolist()} is implausible: undoing it leaves "
            f"{seen.mean():.0%} of the image; expected at least half"
        )
    source = np.where(seen, y, 0).astype(np.intp) * columns + np.where(seen, x, 0).astype(np.intp)
    return source, np.flatnonzero(~seen)
