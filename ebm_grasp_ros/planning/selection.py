"""From the points that descent visited to a short, varied, ranked list."""

from __future__ import annotations

import math

import numpy as np

TWIN_DISTANCE, TWIN_ANGLE = 0.010, math.radians(20)


def distinct(poses: np.ndarray, limit: int) -> list[int]:
    """The first `limit` of `poses` (N, 4, 4), best first, that are no near twin of an earlier one."""
    position, closing, approach = poses[:, :3, 3], poses[:, :3, 1], poses[:, :3, 2]
    squares = np.square(position).sum(1)
    twins = squares[:, None] + squares - 2 * position @ position.T < TWIN_DISTANCE**2
    twins &= np.minimum(np.abs(closing @ closing.T), approach @ approach.T) > math.cos(TWIN_ANGLE)
    kept: list[int] = []
    merged = np.zeros(len(poses), bool)
    for i in range(len(poses)):
        if not merged[i]:
            kept.append(i)
            merged |= twins[i]
            if len(kept) == limit:
                break
    return kept


def first_faults(faults: dict[str, np.ndarray], removed: dict[str, int]) -> np.ndarray:
    """Which candidates have no fault. Adds each of the others to `removed`, under the first check that it fails."""
    sound = np.ones(len(next(iter(faults.values()))), bool)
    for name, failed in faults.items():
        if count := int(np.count_nonzero(sound & failed)):
            removed[name] = removed.get(name, 0) + count
            sound &= ~failed
    return sound
