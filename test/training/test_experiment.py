"""The published experiment: its data, its patches and its command."""

import numpy as np
import pytest
from PIL import Image

from ebm_grasp_ros.cli.main import main
from ebm_grasp_ros.model.files import load_model
from ebm_grasp_ros.model.reference import ReferenceEnergy, ReferenceGeometry
from ebm_grasp_training.data.examples import derive_examples
from ebm_grasp_training.published.rows import object_rows
from ebm_grasp_training.records import Outcome


@pytest.mark.parametrize("seed", range(2))
def test_patches_are_centred_on_the_object_and_a_grasp_keeps_its_place_from_view_to_view(seed):
    rng, energy = np.random.default_rng(seed), ReferenceEnergy()
    energy.geometry = ReferenceGeometry(on_object=True)
    rows = object_rows(rng, grasps=5, views=3)
    assert sum(row.outcomes[0] == Outcome.HELD for row in rows) == 3 and len(rows) == 15

    examples = [derive_examples(energy, row, rng) for row in rows]
    for example in examples:
        assert np.argwhere(example.patch[0] < -0.004).mean(0) == pytest.approx([15.5, 15.5], abs=1.5)
    row, column, _, angle = np.array([example.vector[0] for example in examples]).reshape(5, 3, 4).T
    assert max(np.ptp(row, axis=0).max(), np.ptp(column, axis=0).max()) < 5
    assert np.abs(np.sin(angle - angle[0])).max() < np.sin(0.41)


def test_the_command_reports_both_splits_for_both_networks(tmp_path, capsys):
    command = ["experiment", "--out", str(tmp_path), "--objects=2", "--grasps=5", "--views=6", "--epochs=2"]
    assert main([*command, "--workers=1"]) == 0
    header, _, *rows = (tmp_path / "experiment.md").read_text().splitlines()
    assert "by row" in header and "by object" in header and [row.split()[1] for row in rows] == ["reference", "default"]
    assert len(list(tmp_path.glob("known-objects/*.h5"))) == 2 and len(list(tmp_path.glob("new-objects/*.h5"))) == 1
    assert load_model(tmp_path / "reference" / "model.safetensors").geometry.on_object
    assert Image.open(tmp_path / "alignment.png").width == 800

    assert main([*command, "--views=7"]) == 1
    assert "was made with views 6, not 7" in capsys.readouterr().err


def test_patches_on_the_object_are_refused_for_the_default_network(tmp_path, capsys):
    assert main(["train", str(tmp_path), "--out", str(tmp_path / "run"), "--on-object"]) == 1
    assert "--network reference" in capsys.readouterr().err
