"""An endless stream of batches for the labelling network. Worker processes draw the scenes; nothing goes to disk."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from ebm_grasp_training import parallel
from ebm_grasp_training.labels.examples import SHAPES, Example, scene_examples
from ebm_grasp_training.labels.items import make_stock
from ebm_grasp_training.labels.replay import Replay
from ebm_grasp_training.sim.shapes import Shape

_SCENES_A_STEP = 2  # drawing a view costs as much as training on it, so each is used four times on average
_TURNS = (SHAPES[0], SHAPES[0], SHAPES[0], SHAPES[1])  # a batch has one shape of thumbnail
REMEMBERED = 3200  # examples, from which batches are drawn: about 2 GB
_HEAD_START = 100  # steps' worth of scenes that are drawn before the first batch
_OBJECTS = 2400
_worker: dict[str, Any] = {}


def batches(
    replay: Replay, seed: int, steps: range, own: Sequence[Shape], workers: int
) -> Generator[Example, None, None]:
    """A batch out of `replay` for each of `steps`, as new scenes go in. The objects include `own`."""
    head_start = min(_HEAD_START, max(len(steps), len(_TURNS)))
    stock_size = min(_OBJECTS, 20 * (steps.stop + head_start))
    drawn = parallel.ordered_map(_draw, itertools.count(steps.start), workers, _set_up, (seed, stock_size, own))
    with contextlib.closing(drawn):
        for examples in itertools.islice(drawn, head_start):
            replay.add(examples)
        for step in steps:
            replay.add(next(drawn))
            yield replay.deal(np.random.default_rng([seed, step, 0]), _shape(step), focus=1 - step / steps.stop)


def _shape(step: int) -> tuple[int, int]:
    return _TURNS[step % len(_TURNS)]


def _set_up(seed: int, stock_size: int, own: Sequence[Shape]) -> None:
    _worker.update(seed=seed, stock=make_stock(np.random.default_rng([seed]), stock_size, own))


def _draw(step: int) -> list[Example]:
    rng = np.random.default_rng([_worker["seed"], step, 1])
    scenes = [scene_examples(rng, _worker["stock"], _shape(step)) for _ in range(_SCENES_A_STEP)]
    return list(itertools.chain(*scenes))
