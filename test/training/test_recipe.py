"""What generation draws, and what it counts as held."""

import dataclasses

import numpy as np
import pytest
import torch

from ebm_grasp_ros import Gripper
from ebm_grasp_ros.core.presets import PRESETS
from ebm_grasp_ros.model.files import load_model
from ebm_grasp_ros.model.gripper_energy import GripperEnergy
from ebm_grasp_ros.model.maps import Maps
from ebm_grasp_training import labelling, recipe
from ebm_grasp_training.data import store
from ebm_grasp_training.data.examples import derive_examples
from ebm_grasp_training.records import Outcome


@pytest.mark.parametrize("layout", ["tote", "parts", "shelf"])
def test_each_hard_layout_gives_examples_of_both_kinds(layout, monkeypatch, tmp_path):
    hand = dataclasses.replace(PRESETS["robotiq_hand_e"], extra_boxes="0 0 -0.2 0.1 0.1 0.1")
    monkeypatch.setattr(recipe, "LAYOUTS", {layout: 1.0})
    monkeypatch.setattr(recipe, "random_gripper", lambda rng: hand)
    rng = np.random.default_rng(3)
    store.write_shard(tmp_path / "one.h5", [labelling.label_scene(rng, None)], [0], {})
    (record,), _ = store.read_shard(tmp_path / "one.h5")
    assert record.gripper == hand and Outcome.HELD in record.outcomes
    examples = derive_examples(GripperEnergy(), record, rng)
    assert 0 < examples.held.mean() < 1 and np.allclose(examples.vector[:, -1], np.log(2) / 0.7)


def test_the_two_landings_lie_on_opposite_sides():
    one, other = labelling._landings(np.random.default_rng(0), np.eye(4))
    assert np.allclose(one @ other, np.eye(4)) and 0 < np.abs(one[:3, 3]).max() <= 2 * labelling.HAND_ERROR


def test_a_network_reads_the_grip_force_once_data_teach_it_to():
    def energy_at(network, force):
        maps = Maps(torch.zeros(1, 2, 99, 99), torch.ones(1, 3), torch.tensor([[0.0, 0, 1, 0]]))
        grasp = torch.tensor([[0.12, 0.12, 0.01, 0, 0.05]])
        return network.landscape(maps, Gripper(grip_force=force), grasp, torch.zeros(1, dtype=int)).energy(grasp)

    new = GripperEnergy().eval()
    assert energy_at(new, 20) == energy_at(new, 200)
    shipped = load_model()
    assert energy_at(shipped, 20) != energy_at(shipped, 200)
