"""Turn any camera's image into a pinhole camera's, which is what the planner takes."""

from __future__ import annotations

import functools

import cv2
import numpy as np

from ebm_grasp_ros.core.camera import FISHEYE_MODELS, Camera
from ebm_grasp_ros.core.errors import CameraError
from ebm_grasp_ros.core.frame import Frame


def rectify(
    depth: np.ndarray, camera: Camera, mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """`depth`, its intrinsics and `mask` without distortion. A pinhole's image is returned as it is.

    Pixels are moved, never blended, since a blend of two depths lies on neither surface.
    """
    if not len(camera.d):
        return depth, camera.k, mask
    rows, columns = Frame(depth, camera.k, mask).shape
    source, unseen = _lookup(tuple(camera.k.flat), tuple(camera.d), camera.model in FISHEYE_MODELS, (rows, columns))

    def move(image: np.ndarray) -> np.ndarray:
        moved = image.take(source)
        moved.put(unseen, 0)
        return moved

    return move(depth), camera.k, None if mask is None else move(mask)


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
