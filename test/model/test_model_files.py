import dataclasses
import json

import pytest
import safetensors.torch
import torch

from ebm_grasp_ros.core.errors import ModelError
from ebm_grasp_ros.model.crop import PatchGeometry
from ebm_grasp_ros.model.files import FORMAT, SHIPPED, load_model, save_model
from ebm_grasp_ros.model.gripper_energy import GripperEnergy
from ebm_grasp_ros.model.reference import ReferenceEnergy


def test_a_model_comes_back_whole(tmp_path):
    energy = GripperEnergy(hidden=(16, 8))
    energy.calibration += 0.25
    save_model(energy, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert loaded.architecture == energy.architecture
    assert all(torch.equal(value, loaded.state_dict()[name]) for name, value in energy.state_dict().items())


def with_header(**changes):
    header = {"version": 1, "network": "gripper", "architecture": {}} | changes
    return safetensors.torch.save({"a": torch.zeros(1)}, {FORMAT: json.dumps(header)})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHIPPED.read_bytes()[:-100], "truncated"),
        (b"\x80\x04not a pickle either", "not a model file"),
        (safetensors.torch.save({"a": torch.zeros(1)}), "not an ebm_grasp_ros model"),
        (with_header(version=3), "newer format 3"),
        (with_header(architecture={"hidden": [4 * 10**8]}), "damaged"),
    ],
    ids=["truncated", "other bytes", "foreign", "newer", "huge"],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "m.bin").write_bytes(content)
    with pytest.raises(ModelError, match=f"m.bin.*{message}"):
        load_model(tmp_path / "m.bin")


def test_missing_and_non_finite_models_are_refused(tmp_path):
    with pytest.raises(ModelError, match="not a file"):
        load_model(tmp_path / "m")
    energy = GripperEnergy()
    energy.calibration *= torch.nan
    save_model(energy, tmp_path / "m")
    with pytest.raises(ModelError, match="not finite"):
        load_model(tmp_path / "m")


def saved_with(tmp_path, network=GripperEnergy, **changes):
    """A sound model's file, with these entries of its header replaced or, for None, left out."""
    save_model(network(), tmp_path / "m")
    with safetensors.safe_open(tmp_path / "m", "pt") as file:
        header = json.loads(file.metadata()[FORMAT]) | changes
    header = {name: value for name, value in header.items() if value is not None}
    tensors = safetensors.torch.load((tmp_path / "m").read_bytes())
    if header["version"] == 1 and network is GripperEnergy:  # it had no weight for the grip force
        tensors["vector.weight"] = tensors["vector.weight"][:, :-1].contiguous()
    safetensors.torch.save_file(tensors, tmp_path / "changed", {FORMAT: json.dumps(header)})
    return tmp_path / "changed"


def test_a_model_keeps_its_geometry_and_hands(tmp_path):
    energy = GripperEnergy()
    energy.geometry = PatchGeometry(cell=0.002, row_reach=0.07, squash=0.025)
    energy.hand_ranges["max_opening"] = (0.06, 0.09)
    save_model(energy, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert (loaded.geometry, loaded.hand_ranges) == (energy.geometry, energy.hand_ranges)


@pytest.mark.parametrize(
    ("network", "expected"),
    [(GripperEnergy, (0.0025, 0.10, 1.5, 5, 6, 0.014, 0.015)), (ReferenceEnergy, (0.0025, 0.004, -0.4, 0.05, False))],
)
def test_format_1_keeps_its_geometry_when_the_defaults_change(tmp_path, monkeypatch, network, expected):
    path = saved_with(tmp_path, network, version=1, patch=None)
    monkeypatch.setattr(network, "geometry", dataclasses.replace(network.geometry, cell=0.001))
    assert dataclasses.astuple(load_model(path).geometry) == expected


@pytest.mark.parametrize(
    "changes",
    [
        {"patch": None},
        {"patch": {"cell": 0.0025}},
        {"patch": dataclasses.asdict(PatchGeometry()) | {"squash": 0.0}},
        {"gripper": {"thumb": [0, 1]}},
        {"gripper": {"max_opening": [0.05]}},
    ],
)
def test_a_header_without_sound_geometry_or_hands_is_refused(tmp_path, changes):
    with pytest.raises(ModelError, match="damaged"):
        load_model(saved_with(tmp_path, **changes))
