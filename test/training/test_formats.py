"""Files that the first release wrote. Never write them anew: later releases must go on reading them."""

from pathlib import Path

import numpy as np
import pytest
import torch
from training_scenes import T_WORLD_CAMERA, K

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.files import load_model
from ebm_grasp_training.data import store
from ebm_grasp_training.records import Outcome

FOLDER = Path(__file__).with_name("format-1")


def test_a_format_1_shard_reads_as_it_did():
    (_, record), keys = store.read_shard(FOLDER / "scenes.h5")
    (view,) = record.views
    assert keys == [1, 2] and record.gripper == Gripper(grip_force=40.0)
    assert record.outcomes.tolist() == [Outcome.FAILED, Outcome.FAILED, Outcome.HELD, Outcome.HELD]
    assert view.depth.shape == (64, 80) and (view.depth[0, 0], view.depth[32, 40]) == pytest.approx((0.6, 0.5598))
    assert np.array_equal(view.k, K) and np.array_equal(view.T_world_camera, T_WORLD_CAMERA)
    assert record.T_world_tips[0, :3, 3] == pytest.approx([-0.001446, 0.001797, 0.050236], abs=1e-6)
    assert record.widths == pytest.approx([0.06] * 4)


def test_a_format_1_model_gives_the_energy_it_did():
    model = load_model(FOLDER / "model.safetensors")
    any_force = torch.tensor([2.0])  # the one number that has been added since
    energy = model(torch.linspace(-3, 3, 1024).view(1, 32, 32), torch.cat([torch.linspace(-1, 1, 12), any_force])[None])
    assert energy.item() == pytest.approx(-17.50426, abs=1e-5)
    assert model.score(energy).item() == pytest.approx(1 / (1 + np.exp(-0.5 - 2 * 17.50426)), abs=1e-5)
