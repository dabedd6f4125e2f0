"""A depth image with its intrinsics, checked once on entry."""

from __future__ import annotations

import math

import numpy as np

from ebm_grasp_ros.core.errors import CameraError, FrameError
from ebm_grasp_ros.core.options import Option

MAX_PIXELS = 4096 * 4096
MAX_POINTS = 8_000_000
PLAUSIBLE_DEPTH = (0.05, 20.0)  # of the median, in metres
DEPTH_SCALE = Option(
    "depth_scale", 0.0, "Metres per unit of depth; 0 for 16-bit millimetres or float metres", (0.0, 1.0)
)
_NO_READING = np.float32(65535)  # how some drivers write a hole
_FARTHEST = 65.5  # metres; just under that many millimetres


def metres(depth: np.ndarray) -> np.ndarray:
    """A float32 copy of `depth` (float metres or uint16 millimetres) in metres, with 0 for every kind of hole."""
    with np.errstate(over="ignore", invalid="ignore"):
        result = depth.astype(np.float32)
        if depth.dtype.kind == "u":
            result /= np.float32(1000)
        result[~((result > 0) & (result < _FARTHEST))] = 0
    return result


def scaled(depth: np.ndarray, scale: float) -> np.ndarray:
    """`depth`, which has `scale` metres in a unit, as float32 metres. With a scale of 0 it is returned as it is."""
    if not scale:
        return depth
    with np.errstate(over="ignore"):
        result = depth.astype(np.float32) * np.float32(scale)
    result[depth == _NO_READING] = 0
    return result


def check_cloud_size(points: int) -> None:
    """Call this before reading a cloud's points."""
    if points > MAX_POINTS:
        raise FrameError(f"the cloud has {points} points; the limit is {MAX_POINTS}")


def check_intrinsics(k: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`k` as a float 3x3 matrix, or a CameraError if no real camera with an image of `shape` would have it."""
    try:
        k = np.array(k, float)
    except (TypeError, ValueError):
        raise CameraError(f"the intrinsics are {k!r}; expected a 3x3 matrix") from None
    if k.shape != (3, 3):
        raise CameraError(f"the intrinsics have shape {k.shape}; expected a 3x3 matrix")
    (fx, _, cx), (_, fy, cy), last = k.tolist()
    rows, columns = shape[:2]
    given = f"fx={fx:g} fy={fy:g} cx={cx:g} cy={cy:g} for a {columns}x{rows} image"
    if not (np.isfinite(k).all() and fx > 0 and fy > 0):
        raise CameraError(f"the intrinsics are unusable ({given}); expected finite numbers and positive focal lengths")
    if last != [0, 0, 1]:
        raise CameraError(f"the intrinsics' last row is {last}; expected [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
    if not (0.15 < fx / max(rows, columns) < 30 and 0.4 < fx / fy < 2.5):
        raise CameraError(f"the focal length is implausible ({given}); expected pixels of this image")
    if not (-2 < cx / columns < 3 and -2 < cy / rows < 3):
        raise CameraError(f"the principal point is implausible ({given}); expected pixels of this image")
    return k


def inverse_intrinsics(k: np.ndarray) -> np.ndarray:
    """From (column, row, 1) to the point at a depth of 1 m."""
    (fx, skew, cx), (_, fy, cy), _ = k.tolist()
    return np.array([[1 / fx, -skew / (fx * fy), (skew * cy / fy - cx) / fx], [0, 1 / fy, -cy / fy], [0, 0, 1]])


class Frame:
    """Holds the caller's arrays without changing them, and converts only the pixels that are asked for."""

    def __init__(self, depth: np.ndarray, k: np.ndarray, mask: np.ndarray | None = None) -> None:
        self.depth = _check_depth(np.asarray(depth))
        self.shape = self.depth.shape
        self.k = check_intrinsics(k, self.shape)
        self.mask = None if mask is None else _check_mask(np.asarray(mask), self.shape)

        stride = self.stride_for(2500)
        glimpse = self.depth[::stride, ::stride].astype(float)  # float16 cannot hold 65535
        readings = glimpse[(glimpse > 0) & (glimpse < np.inf) & (glimpse != _NO_READING)]
        self.valid_share = readings.size / glimpse.size
        self.median_depth = 0.0
        if readings.size:
            in_millimetres = self.depth.dtype.kind == "u"
            median = float(np.partition(readings, readings.size // 2)[readings.size // 2])
            self.median_depth = median / 1000 if in_millimetres else median
            if not PLAUSIBLE_DEPTH[0] <= self.median_depth <= PLAUSIBLE_DEPTH[1]:
                raise FrameError(
                    f"the median depth is {median:g} {'mm' if in_millimetres else 'm'}, so the units are implausible; "
                    "expected float metres or uint16 millimetres"
                )

    def stride_for(self, pixels: int) -> int:
        """The stride that leaves about `pixels` pixels."""
        return max(1, round(math.sqrt(self.depth.size / pixels)))

    def sample(self, stride: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every `stride`th pixel: depth (H, W) in metres with 0 for holes, x / z by column and y / z by row."""
        u = (np.arange(0, self.shape[1], stride) - self.k[0, 2]) / self.k[0, 0]
        v = (np.arange(0, self.shape[0], stride) - self.k[1, 2]) / self.k[1, 1]
        depth = metres(np.ascontiguousarray(self.depth[::stride, ::stride]))
        return depth, u.astype(np.float32), v.astype(np.float32)


def _check_depth(depth: np.ndarray) -> np.ndarray:
    if depth.ndim == 3 and depth.shape[2] == 1:
        depth = depth[..., 0]
    if depth.ndim != 2 or depth.size == 0:
        raise FrameError(f"the depth image has shape {depth.shape}; expected one channel of rows x columns")
    if depth.size > MAX_PIXELS:
        raise FrameError(f"the depth image has {depth.size} pixels; the limit is {MAX_PIXELS}")
    if depth.dtype.kind != "f" and (depth.dtype.kind, depth.itemsize) != ("u", 2):
        kind = "8-bit" if depth.itemsize == 1 else depth.dtype.name
        raise FrameError(f"the depth image is {kind}; expected float metres or uint16 millimetres")
    return depth


def _check_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if mask.shape == (*shape, 1):
        mask = mask[..., 0]
    if mask.shape != shape:
        raise FrameError(f"the mask has shape {mask.shape}; expected the depth image's, {shape}")
    if mask.dtype.kind not in "biuf":
        raise FrameError(f"the mask is {mask.dtype.name}; expected booleans or numbers, above zero on the target")
    return mask
