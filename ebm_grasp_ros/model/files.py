"""Model files: safetensors, with everything else that a network needs as JSON in the header."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import safetensors
import safetensors.torch
import torch
from torch.nn import functional as fn

from ebm_grasp_ros.core.errors import ModelError
from ebm_grasp_ros.core.files import write_bytes
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.core.options import check_names, options
from ebm_grasp_ros.model.energy import Energy
from ebm_grasp_ros.model.gripper_energy import GripperEnergy
from ebm_grasp_ros.model.labeller import Labeller
from ebm_grasp_ros.model.reference import ReferenceEnergy

FORMAT, VERSION = "ebm_grasp_ros.model", 2
SHIPPED = Path(__file__).with_name("weights.safetensors")
SHIPPED_LABELLER = Path(__file__).with_name("labeller.safetensors")
NETWORKS: dict[str, type[Energy]] = {network.name: network for network in (GripperEnergy, ReferenceEnergy)}

# Format 1 did not record how patches are cut. These are the values that all such models were trained with.
_FORMAT_1_PATCH = {
    "gripper": {
        "cell": 0.0025,
        "row_reach": 0.10,
        "even_rows": 1.5,
        "row_power": 5,
        "finger_columns": 6,
        "beyond_finger": 0.014,
        "squash": 0.015,
    },
    "reference": {"cell": 0.0025, "pixel": 0.004, "least_depth": -0.4, "most_depth": 0.05, "on_object": False},
}


class _Kind(NamedTuple):
    """A kind of model file."""

    key: str  # of its header among the metadata
    version: int
    noun: str
    verb: str  # the command that trains it


_ENERGY = _Kind(FORMAT, VERSION, "model", "train")
_LABELLER = _Kind("ebm_grasp_ros.labeller", 1, "labeller", "train-labeller")
_Network = TypeVar("_Network", bound=torch.nn.Module)


def save_model(energy: Energy, path: str | Path) -> None:
    """Write `energy` to `path`, which holds either its old content or the new at every moment."""
    header = {
        "network": energy.name,
        "architecture": energy.architecture,
        "patch": dataclasses.asdict(energy.geometry),
        "gripper": energy.hand_ranges,
    }
    _save(energy, Path(path), _ENERGY, header)


def load_model(path: str | Path = "") -> Energy:
    """The energy in `path`, or the shipped one, on the CPU and in evaluation mode."""
    return _load(Path(path).expanduser() if path else SHIPPED, _ENERGY, _without_weights)


def save_labeller(labeller: Labeller, path: str | Path) -> None:
    _save(labeller, Path(path), _LABELLER, {"architecture": labeller.architecture})


def load_labeller(path: str | Path = "") -> Labeller:
    """The labelling network in `path`, or the shipped one, on the CPU and in evaluation mode."""
    return _load(Path(path).expanduser() if path else SHIPPED_LABELLER, _LABELLER, _labeller_without_weights)


def _save(network: torch.nn.Module, path: Path, kind: _Kind, header: dict[str, Any]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {kind.key: json.dumps({"version": kind.version, **header})}
    write_bytes(path, safetensors.torch.save(tensors, metadata))


def _load(path: Path, kind: _Kind, without_weights: Callable[[dict[str, Any]], _Network]) -> _Network:
    written_by = f"written by `ebm-grasp {kind.verb}`"
    if not path.is_file():
        raise ModelError(f"{path} is not a file; expected a {kind.noun}.safetensors {written_by}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if kind.key not in metadata:
            raise ModelError(f"{path} is not an ebm_grasp_ros {kind.noun}; expected one {written_by}")
        header = json.loads(metadata[kind.key])
        if header["version"] > kind.version:
            newest = f"this release reads up to {kind.version}"
            raise ModelError(f"{path} has the newer format {header['version']}; {newest}")
        network = without_weights(header)
        tensors = safetensors.torch.load(path.read_bytes())
        if isinstance(network, GripperEnergy) and header["version"] == 1:
            tensors["vector.weight"] = fn.pad(tensors["vector.weight"], (0, 1))  # it is blind to the grip force
        network.load_state_dict(tensors, assign=True)
    except ModelError:
        raise
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ModelError(f"{path} is truncated, damaged or not a {kind.noun} file ({cause})") from None
    if not all(torch.isfinite(tensor).all() for tensor in network.state_dict().values()):
        raise ModelError(f"{path} holds weights that are not finite")
    return network.float().eval()


def _labeller_without_weights(header: dict[str, Any]) -> Labeller:
    with torch.device("meta"):
        return Labeller(**header["architecture"])


def _without_weights(header: dict[str, Any]) -> Energy:
    """The network that `header` describes."""
    with torch.device("meta"):  # a damaged header must not allocate
        energy = NETWORKS[header["network"]](**header["architecture"])

    patch = _FORMAT_1_PATCH[energy.name] if header["version"] == 1 else header["patch"]
    names = [entry.name for entry in options(energy.geometry)]
    if sorted(patch) != sorted(names):  # a default must never stand in for what the weights were trained with
        raise ValueError(f"its patch has {', '.join(patch)}; expected {', '.join(names)}")
    energy.geometry = dataclasses.replace(energy.geometry, **patch)

    ranges = dict(header["gripper"])
    check_names(ranges, (entry.name for entry in options(Gripper)))
    energy.hand_ranges = {name: (float(least), float(most)) for name, (least, most) in ranges.items()}
    return energy
