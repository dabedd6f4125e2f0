import numpy as np
import pytest

from ebm_grasp_ros.core.camera import Calibration
from ebm_grasp_ros.core.errors import CameraError, FrameError
from ebm_grasp_ros.planning.lens import rectify

K = np.array([[200.0, 0, 161], [0, 200, 119], [0, 0, 1]])
SHAPE = (240, 320)


def camera(d, model="plumb_bob"):
    return Calibration(320, 240, K, d=d, model=model).for_image(SHAPE)


def distort(x, y, d, model):
    """The published lens equations, written out."""
    r2 = x * x + y * y
    if model == "equidistant":
        angle = np.arctan(np.sqrt(r2))
        gain = angle * np.polyval([*d[::-1], 1], angle**2) / np.sqrt(r2 + 1e-18)
        return x * gain, y * gain
    k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = [*d, *[0] * (12 - len(d))]
    gain = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    return (
        x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + s1 * r2 + s2 * r2**2,
        y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + s3 * r2 + s4 * r2**2,
    )


@pytest.mark.parametrize(
    ("count", "model"),
    [(4, "plumb_bob"), (5, "plumb_bob"), (8, "plumb_bob"), (12, "rational_polynomial"), (4, "equidistant")],
)
def test_each_pixel_comes_from_where_the_lens_put_its_ray(count, model):
    d = np.random.default_rng(count).uniform(-0.03, 0.03, count)
    rows, columns = np.indices(SHAPE)
    depth, k, mask = rectify((1000 + columns).astype(np.uint16), camera(d, model), 1000 + rows)
    x, y = distort((columns - k[0, 2]) / 200, (rows - k[1, 2]) / 200, d, model)
    seen = depth > 0
    assert seen.mean() > 0.8 and depth.dtype == np.uint16 and not mask[~seen].any()
    assert abs(depth - 1000.0 - (200 * x + K[0, 2]))[seen].max() < 0.51
    assert abs(mask - 1000.0 - (200 * y + K[1, 2]))[seen].max() < 0.51


def test_depths_are_never_blended_and_the_input_is_left_alone():
    depth = np.random.default_rng(0).choice(np.float32([0.5, 0.7]), SHAPE)
    before = depth.copy()
    assert set(rectify(depth, camera([0.2]))[0].ravel()) == set(np.float32([0, 0.5, 0.7]))
    assert np.array_equal(depth, before)


def test_a_pinholes_image_is_not_copied():
    depth = np.ones(SHAPE)
    assert rectify(depth, camera([0] * 5))[0] is depth


def test_where_the_polynomial_folds_back_there_are_holes():
    depth = rectify(np.ones(SHAPE), camera([-0.45]))[0]
    assert depth[0, 0] == 0 and depth[119, 20] == 1


def test_bad_input_is_refused():
    with pytest.raises(CameraError, match="implausible"):
        rectify(np.ones(SHAPE), camera([50.0]))
    with pytest.raises(FrameError, match="mask"):
        rectify(np.ones(SHAPE), camera([0.1]), np.ones((480, 640)))
