"""Examples derived from each shard for one network, kept on disk and shared between runs."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ebm_grasp_ros.core.errors import DataError, SettingsError
from ebm_grasp_ros.core.files import writing
from ebm_grasp_ros.model.energy import Energy, Geometry
from ebm_grasp_ros.model.files import NETWORKS
from ebm_grasp_training import parallel
from ebm_grasp_training.data import store
from ebm_grasp_training.data.examples import EXAMPLES_VERSION, derive_examples
from ebm_grasp_training.settings import Machine

COLUMNS = ("patch", "vector", "held", "planned")


@dataclasses.dataclass(frozen=True)
class Shard:
    """A shard as it was when a run began."""

    path: str
    digest: str


def find_shards(folders: Sequence[Path]) -> list[Shard]:
    """The shards that the data sets hold now. One that is there twice counts once."""
    shards: dict[str, Shard] = {}
    for folder in folders:
        paths = store.shard_paths(folder)
        if not paths:
            state = "holds no .h5 shards" if folder.is_dir() else "is not a folder"
            raise DataError(f"{folder} {state}; expected a data set from `ebm-grasp generate`")
        for path in paths:
            digest = store.read_header(path).digest
            shards.setdefault(digest, Shard(str(path.resolve()), digest))
    return list(shards.values())


def open_columns(path: Path) -> np.ndarray:
    """A cache file, mapped: index it by "key" (each example's scene) or a name in COLUMNS. Rows are in random order."""
    return np.asarray(np.load(path, mmap_mode="r"))


@dataclasses.dataclass(frozen=True)
class _Recipe:
    """All that a model's examples depend on, besides the shard. It is light enough to send to a worker."""

    network: str
    geometry: Geometry
    hand_ranges: dict[str, tuple[float, float]]

    @property
    def name(self) -> str:
        text = json.dumps(dataclasses.asdict(self), sort_keys=True)
        return f"{self.network}-{EXAMPLES_VERSION}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"

    def untrained_energy(self) -> Energy:
        energy = NETWORKS[self.network]()
        energy.geometry = self.geometry
        energy.hand_ranges = self.hand_ranges
        return energy


def cached_examples(shards: Sequence[Shard], energy: Energy, machine: Machine) -> list[Path]:
    """Each shard's cache file for patches cut as `energy` cuts them, derived now if it is missing or damaged."""
    recipe = _Recipe(energy.name, energy.geometry, energy.hand_ranges)
    paths = [
        Path(machine.cache or Path(shard.path).parent / "cache") / f"{recipe.name}-{shard.digest[:24]}.npy"
        for shard in shards
    ]
    jobs = [(shard, path) for shard, path in zip(shards, paths, strict=True) if not _readable(path)]
    with parallel.progress("derive examples", len(jobs), "shard") as bar:
        for _ in parallel.map_if_worthwhile(functools.partial(_derive, recipe), jobs, machine.workers):
            bar.update()
    return paths


def _readable(path: Path) -> bool:
    try:
        return "key" in (open_columns(path).dtype.names or ())
    except (OSError, ValueError, EOFError):
        return False


def _derive(recipe: _Recipe, job: tuple[Shard, Path]) -> None:
    shard, path = job
    records, keys = store.read_shard(Path(shard.path))
    if store.read_header(Path(shard.path)).digest != shard.digest:
        raise DataError(f"{shard.path} has changed since this run began; start a run in another --out")
    energy, rng = recipe.untrained_energy(), np.random.default_rng(int(shard.digest, 16))
    try:
        parts = [derive_examples(energy, record, rng) for record in records]
    except SettingsError as error:
        raise DataError(f"{shard.path} holds a hand that the model is not for: {error}") from None
    columns = {"key": np.repeat(keys, [len(part.held) for part in parts])}
    columns |= {name: np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS}
    table = np.empty((), [(name, column.dtype, column.shape) for name, column in columns.items()])
    order = rng.permutation(len(columns["key"]))
    for name, column in columns.items():
        table[name] = column[order]
    with writing(path) as file:
        np.save(file, table)
