import cv2
import numpy as np
import pytest

from ebm_grasp_ros.core.rotations import quaternion_xyzw, rotation_matrix


@pytest.mark.parametrize("angle", [0.0, 1e-9, 1.0, 3.0, np.pi - 1e-9, np.pi])
def test_both_directions_agree_with_rodrigues(angle):
    axes = np.vstack([np.eye(3), np.random.default_rng(0).normal(size=(50, 3))])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    matrices = np.array([cv2.Rodrigues(axis * angle)[0] for axis in axes])
    expected = np.c_[axes * np.sin(angle / 2), np.full(len(axes), np.cos(angle / 2))]
    found = quaternion_xyzw(matrices)
    assert np.allclose(abs((found * expected).sum(1)), 1, atol=1e-12)
    assert (found[:, 3] >= 0).all()
    assert np.allclose(rotation_matrix(-3 * expected), matrices)


@pytest.mark.parametrize("batch", [(), (0,), (2, 5)])
def test_any_batch_shape_round_trips(batch):
    matrices = rotation_matrix(np.random.default_rng(1).normal(size=(*batch, 4)))
    assert matrices.shape == (*batch, 3, 3)
    assert np.allclose(rotation_matrix(quaternion_xyzw(matrices)), matrices)
