"""Split cached examples by scene and stream them in a repeatable order, in memory that does not grow with the data."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ebm_grasp_ros.core.errors import DataError
from ebm_grasp_training.data.cache import COLUMNS, open_columns

KEYS = 2**63
BLOCK_EXAMPLES = 512  # read together, from one shard
WINDOW_BLOCKS = 96  # shuffled together, from anywhere in the data: about 100 MB


class Batch(NamedTuple):
    patch: torch.Tensor
    vector: torch.Tensor
    held: torch.Tensor
    planned: torch.Tensor

    def take(self, rows: slice | torch.Tensor) -> Batch:
        return Batch(*(column[rows] for column in self))


def joined(batches: Sequence[Batch]) -> Batch:
    return Batch(*map(torch.cat, zip(*batches, strict=True)))


class ExampleSet:
    """The first `limit` examples whose scene's key is from `low` to `high`, both included."""

    def __init__(self, paths: Sequence[Path], low: int, high: int, limit: float = math.inf) -> None:
        self._paths, self._low, self.high = paths, low, high
        blocks, self._count, self.held = [], 0, 0
        for index, path in enumerate(paths):
            table = open_columns(path)
            rows = self._rows(table["key"])
            rows = rows[: int(min(len(rows), limit - self._count))]
            self._count += len(rows)
            self.held += int(table["held"][rows].sum())
            for first in range(0, len(rows), BLOCK_EXAMPLES):
                block = rows[first : first + BLOCK_EXAMPLES]
                blocks.append((index, block[0], block[-1] + 1, len(block)))
        self._blocks = np.array(blocks, np.int64).reshape(-1, 4)  # file, first row, stop row, examples

    def __len__(self) -> int:
        return self._count

    def in_order(self) -> Iterator[Batch]:
        """Every example once, in small batches."""
        for block in self._blocks:
            yield self._read(block)

    def pick(self, places: Sequence[int]) -> Batch:
        """The examples at these places of `in_order`."""
        starts = np.cumsum(self._blocks[:, 3]) - self._blocks[:, 3]
        found = zip(places, np.searchsorted(starts, places, "right") - 1, strict=True)
        return joined([self._read(self._blocks[i]).take(torch.tensor([place - starts[i]])) for place, i in found])

    def shuffled(self, size: int, seed: Sequence[int], skip: int = 0) -> Iterator[Batch]:
        """One epoch of full batches, without the first `skip`. The order depends only on the seed."""
        blocks = np.random.default_rng(seed).permutation(self._blocks)
        windows = np.array_split(blocks, math.ceil(len(blocks) / WINDOW_BLOCKS))
        starts = np.cumsum([0] + [window[:, 3].sum() for window in windows])
        first = int(np.searchsorted(starts, skip * size, "right")) - 1
        if first >= len(windows):
            return
        row, rest = int(skip * size - starts[first]), None
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._mix, windows[first], [*seed, first + 1])
            for index in range(first, len(windows)):
                window = coming.result()
                if index + 1 < len(windows):
                    coming = reader.submit(self._mix, windows[index + 1], [*seed, index + 2])
                while row < len(window.held):
                    stop = row + size - (len(rest.held) if rest else 0)
                    batch = window.take(slice(row, stop))
                    if rest or len(batch.held) < size:
                        batch = joined([rest, batch] if rest else [batch])  # a copy, which lets the window go
                    row, rest = stop, batch if len(batch.held) < size else None
                    if rest is None:
                        yield batch
                row = 0

    def _rows(self, keys: np.ndarray) -> np.ndarray:
        return np.flatnonzero((keys >= self._low) & (keys <= self.high))

    def _read(self, block: np.ndarray) -> Batch:
        index, first, stop, _ = block
        table = open_columns(self._paths[index])
        rows = first + self._rows(table["key"][first:stop])
        return Batch(*(torch.from_numpy(table[name][rows]) for name in COLUMNS))

    def _mix(self, blocks: np.ndarray, seed: Sequence[int]) -> Batch:
        order = np.random.default_rng(seed).permutation(blocks[:, 3].sum())
        columns: list[np.ndarray] = []
        for block, places in zip(blocks, np.split(order, np.cumsum(blocks[:-1, 3])), strict=True):
            parts = [part.numpy() for part in self._read(block)]
            columns = columns or [np.empty((len(order), *part.shape[1:]), part.dtype) for part in parts]
            for column, part in zip(columns, parts, strict=True):
                column[places] = part
        return Batch(*map(torch.from_numpy, columns))


def split(paths: Sequence[Path], share: float, examples: int = 0) -> tuple[ExampleSet, ExampleSet]:
    """Training and validation examples. A scene's side depends on its key alone, unless that would empty a side."""
    ranges = [(keys.min(), keys.max()) for path in paths if len(keys := open_columns(path)["key"])]
    if not ranges:
        raise DataError("the data set gives no examples: no attempt lies in view of a camera")
    lowest, highest = int(np.min(ranges)), int(np.max(ranges))
    if share < 1 and lowest == highest:
        raise DataError("the data set has examples of only one scene; a validation split needs two or more")
    last_held_out = min(max(int(share * KEYS), lowest), highest - 1 if share < 1 else highest)
    held_out = max(1, round(share * examples))
    limits = (max(1, examples - held_out), held_out) if examples else (math.inf, math.inf)
    return ExampleSet(paths, last_held_out + 1, KEYS - 1, limits[0]), ExampleSet(paths, 0, last_held_out, limits[1])
