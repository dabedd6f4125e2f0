"""A run's folder: its settings, its checkpoint and its results. Another run never writes over them."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from ebm_grasp_ros.core.errors import DataError
from ebm_grasp_ros.core.files import write_bytes, write_text
from ebm_grasp_training.data.cache import Shard, find_shards
from ebm_grasp_training.locks import locked
from ebm_grasp_training.settings import Training

VERSION = 1
SETTINGS, CHECKPOINT, MODEL, METRICS = "run.json", "checkpoint.safetensors", "model.safetensors", "metrics.json"
CURVES, HISTORY, TENSORBOARD = "curves.png", "history.csv", "tensorboard"


@dataclasses.dataclass
class Progress:
    """How far a run has come. With the weights and the optimiser, this is all its state."""

    step: int = 0
    loss_sum: float = 0.0  # over this epoch's steps so far
    loss_count: int = 0
    seconds: float = 0.0  # this epoch's
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # a row for each finished epoch


def read_json(path: Path, needed: Sequence[str]) -> dict[str, Any]:
    """A versioned JSON file of ours that has the `needed` entries."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        newer = content["version"] > VERSION
        found = {} if newer else {name: content[name] for name in needed}
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path} is truncated or was not written by ebm-grasp; choose another --out") from error
    if newer:
        raise DataError(f"{path} has format {content['version']} and this release reads up to {VERSION}; upgrade")
    return found


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps({"version": VERSION, **content}, indent=1) + "\n")


def open_run(out: Path, folders: Sequence[Path], settings: Training) -> tuple[list[Shard], dict[str, Any]]:
    """The shards of the run in `out`, new or begun with these settings, and the content of its run.json."""
    wanted = {"data": [str(folder.resolve()) for folder in folders], **dataclasses.asdict(settings)}
    if (out / SETTINGS).exists():
        saved = read_json(out / SETTINGS, ("settings", "shards"))
        check_settings(out, dataclasses.asdict(Training()) | saved["settings"], wanted)  # an older run lacks new ones
        shards = [Shard(*row) for row in saved["shards"]]
        if (out / METRICS).exists() and shards != find_shards(folders):
            raise DataError(f"{out} holds a finished run, and the data has changed since; choose another --out")
        return shards, saved
    for name in (CHECKPOINT, MODEL, METRICS, CURVES, HISTORY, TENSORBOARD):
        if (out / name).exists():
            raise DataError(f"{out / name} exists and belongs to another run; choose another --out")
    shards = find_shards(folders)
    return shards, {"settings": wanted, "shards": [dataclasses.astuple(shard) for shard in shards]}


def check_settings(out: Path, saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse to resume the run in `out` with other settings."""
    for name, value in wanted.items():
        if (made := saved.get(name)) != value:
            raise DataError(f"{out} holds a run with {name} {made!r}, not {value!r}; choose another --out")


def begin_run(out: Path, description: dict[str, Any]) -> None:
    """Claim `out` with what `open_run` gave. Deriving examples lies between the two, and may take long."""
    with locked(out):
        if not (out / SETTINGS).exists():
            write_json(out / SETTINGS, description)
        elif read_json(out / SETTINGS, ("settings",))["settings"] != description["settings"]:
            raise DataError(f"another run has just begun in {out}; choose another --out")


def save_checkpoint(path: Path, energy: torch.nn.Module, optimiser: torch.optim.Optimizer, progress: Progress) -> None:
    tensors = {f"weights/{name}": tensor for name, tensor in energy.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise diverged(path, progress.step)
    header = {"version": str(VERSION), "progress": json.dumps(dataclasses.asdict(progress))}
    write_bytes(path, safetensors.torch.save({name: x.cpu().contiguous() for name, x in tensors.items()}, header))


def load_checkpoint(path: Path, energy: torch.nn.Module, optimiser: torch.optim.Optimizer) -> Progress:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = file.metadata()
        if int(header["version"]) > VERSION:
            raise ValueError(f"it has format {header['version']} and this release reads up to {VERSION}")
        weights: dict[str, torch.Tensor] = {}
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in safetensors.torch.load(path.read_bytes()).items():
            owner, *index, name = key.split("/")
            (weights if owner == "weights" else state.setdefault(int(index[0]), {}))[name] = tensor
        energy.load_state_dict(weights)
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
        return Progress(**json.loads(header["progress"]))
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = f"{path} is truncated, foreign or newer ({str(error)[:200]})"
        raise DataError(f"{cause}; remove it to train from the beginning") from error


def diverged(checkpoint: Path, step: int) -> DataError:
    kept = f"{checkpoint} is the last good checkpoint"
    return DataError(f"training turned non-finite at step {step}; {kept}. Try a lower --learning-rate in a new --out")
