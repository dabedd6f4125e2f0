"""Remember recent examples, and deal them out again: the more often, the more the network gets them wrong."""

from __future__ import annotations

import collections
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ebm_grasp_training.labels.examples import Example, mirrored

BATCH_SIZE = 16
_UNTRIED = 20.0  # the difficulty of a new example, so that it soon comes up
_EASIEST, _HARDEST = 0.3, 4.0  # difficulties count as no less and no more, once an example has come up
_FADING = 0.93  # an example's weight falls by this factor with each use, so that none is learnt by heart


@dataclass
class _Entry:
    example: Example
    weight: float = _UNTRIED
    uses: int = 0


class Replay:
    """Holds the last `size` examples."""

    def __init__(self, size: int) -> None:
        self._entries: collections.deque[_Entry] = collections.deque(maxlen=size)
        self._dealt: list[_Entry] = []

    def add(self, examples: list[Example]) -> None:
        self._entries.extend(map(_Entry, examples))

    def deal(self, rng: Generator, shape: tuple[int, int]) -> Example:
        """A batch of stacked examples of one `shape`. Every second use of an example is mirrored."""
        pool = [entry for entry in self._entries if entry.example.roles.shape == shape]
        weights = np.array([entry.weight for entry in pool])
        chosen = rng.choice(len(pool), BATCH_SIZE, replace=len(pool) < BATCH_SIZE, p=weights / weights.sum())
        self._dealt = [pool[index] for index in chosen]
        examples = [mirrored(entry.example) if entry.uses % 2 else entry.example for entry in self._dealt]
        return Example(*map(np.stack, zip(*examples, strict=True)))

    def report(self, difficulties: np.ndarray) -> None:
        """How hard the network found each example of the last batch."""
        for entry, difficulty in zip(self._dealt, difficulties.clip(_EASIEST, _HARDEST), strict=True):
            entry.uses += 1
            entry.weight = float(difficulty) * _FADING**entry.uses
