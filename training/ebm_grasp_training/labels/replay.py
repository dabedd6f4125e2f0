"""Remember recent examples, and deal them out again: the more often, the more the network gets them wrong."""

from __future__ import annotations

import collections
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ebm_grasp_training.labels.examples import Example, mirrored

BATCH_SIZE = 16
_UNTRIED = 20.0  # the weight of a new example, so that it soon comes up
_EASIEST, _HARDEST = 0.3, 4.0  # difficulties count as no less and no more, once an example has come up
_FADING = 0.93  # an example's weight falls by this factor with each use, so that none is learnt by heart


@dataclass
class _Entry:
    example: Example
    difficulty: float = 1.0
    uses: int = 0

    def weight(self, focus: float) -> float:
        return float(self.difficulty**focus * _FADING**self.uses) if self.uses else _UNTRIED


class Replay:
    """Holds the last `size` examples."""

    def __init__(self, size: int) -> None:
        self._entries: collections.deque[_Entry] = collections.deque(maxlen=size)
        self._dealt: list[_Entry] = []

    def add(self, examples: list[Example]) -> None:
        self._entries.extend(map(_Entry, examples))

    def deal(self, rng: Generator, shape: tuple[int, int], focus: float) -> Example:
        """A batch of stacked examples of one `shape`. Every second use of an example is mirrored.

        A `focus` of 1 deals them in proportion to their difficulty. That makes the network doubt even plain scenes, so
        a run must end near 0, which ignores it.
        """
        pool = [entry for entry in self._entries if entry.example.roles.shape == shape]
        weights = np.array([entry.weight(focus) for entry in pool])
        chosen = rng.choice(len(pool), BATCH_SIZE, replace=len(pool) < BATCH_SIZE, p=weights / weights.sum())
        self._dealt = [pool[index] for index in chosen]
        examples = [mirrored(entry.example) if entry.uses % 2 else entry.example for entry in self._dealt]
        return Example(*map(np.stack, zip(*examples, strict=True)))

    def report(self, difficulties: np.ndarray) -> None:
        """How hard the network found each example of the last batch."""
        for entry, difficulty in zip(self._dealt, difficulties.clip(_EASIEST, _HARDEST), strict=True):
            entry.uses += 1
            entry.difficulty = float(difficulty)
