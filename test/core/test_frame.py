import numpy as np
import pytest

from ebm_grasp_ros.core.errors import CameraError, FrameError
from ebm_grasp_ros.core.frame import Frame, inverse_intrinsics, metres

K = np.array([[60.0, 0, 32], [0, 60, 24], [0, 0, 1]])
DEPTH = np.full((48, 64), 0.7, np.float32)


def test_the_inverse_of_intrinsics_allows_for_skew():
    k = np.array([[600.0, 2, 310], [0, 590, 250], [0, 0, 1]])
    assert np.allclose(inverse_intrinsics(k) @ k, np.eye(3))


def test_every_kind_of_hole_becomes_zero():
    assert metres(np.array([0, 65535, 500], ">u2")).tolist() == [0, 0, 0.5]
    assert metres(np.array([np.nan, np.inf, -np.inf, -1, 65.535, 1e300, 0.5])).tolist() == [0, 0, 0, 0, 0, 0, 0.5]


@pytest.mark.parametrize(
    ("depth", "mask", "message"),
    [
        (DEPTH.astype(np.uint8), None, "8-bit"),
        (DEPTH.astype(np.int64), None, "int64"),
        (np.stack([DEPTH] * 3, -1), None, "one channel"),
        (DEPTH[:0], None, "shape"),
        (DEPTH * 1000, None, "units are implausible"),
        (np.ones((48, 64), np.uint16), None, "units are implausible"),
        (np.broadcast_to(np.float32(1), (5000, 5000)), None, "the limit is"),
        (DEPTH, np.ones((24, 32)), "mask has shape"),
        (DEPTH, np.full((48, 64), "a"), "expected booleans"),
    ],
)
def test_bad_images_are_refused_by_name(depth, mask, message):
    with pytest.raises(FrameError, match=message):
        Frame(depth, K, mask)


@pytest.mark.parametrize(
    ("k", "message"),
    [
        ("K", "3x3"),
        (K[:2], "3x3"),
        (K * 0, "unusable"),
        (K * np.nan, "unusable"),
        (K.T, "last row"),
        (np.eye(3), "focal length"),
        (K + np.eye(3, k=2) * 900, "principal point"),
    ],
)
def test_bad_intrinsics_are_refused_by_name(k, message):
    with pytest.raises(CameraError, match=message):
        Frame(DEPTH, k)
