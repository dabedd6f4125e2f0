"""Rank the starts by their total energy, and let the best descend."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import threading
from collections.abc import Sequence

import numpy as np
import torch

from ebm_grasp_ros.core.timing import stage
from ebm_grasp_ros.model.descent import descend
from ebm_grasp_ros.model.device import CPU
from ebm_grasp_ros.model.graph import Graph
from ebm_grasp_ros.model.maps import OPENING, X, Y, Z
from ebm_grasp_ros.planning.candidates import MIN_OPENING, Candidates
from ebm_grasp_ros.planning.effort import Effort
from ebm_grasp_ros.planning.hands import Hands, hands_at
from ebm_grasp_ros.planning.maps import ROAM
from ebm_grasp_ros.planning.objective import MAPS_STEP, Total, flatten
from ebm_grasp_ros.planning.problem import Problem
from ebm_grasp_ros.planning.terms import TERMS, occasional_terms, user_terms

GPU_WIDENING = 4  # times as many chains descend on a GPU, where their number hardly changes the time
FIRST_OF_AN_OBJECT = 3.0  # units of energy; a start that is worse than others by more has little hope
_STARTS_STEP = 256
_CELLS_STEP = 512
_WORST = torch.finfo(torch.float32).max


@dataclasses.dataclass(frozen=True, eq=False)
class Chains:
    """C descents of S points each. The first point is the start."""

    starts: Candidates
    paths: np.ndarray  # (C, S, 5) coordinates
    energies: np.ndarray  # (C, S) the learned energy
    totals: np.ndarray  # (C, S) with the other terms added
    scores: np.ndarray  # (C, S)

    @functools.cached_property
    def points(self) -> Candidates:
        """All C * S points, chain by chain."""
        count, length, size = self.paths.shape
        return self.starts[np.arange(count).repeat(length)].moved_to(self.paths.reshape(-1, size))


@stage("descent")
@torch.inference_mode(False)  # a caller may have switched it on, and descent needs autograd
@torch.no_grad()
def search(problem: Problem, starts: Candidates, effort: Effort) -> Chains:
    """Descend from the best of `starts`."""
    total, inputs = total_of(problem), inputs_of(problem, starts)
    if problem.device.type == "cpu":
        found = _search(total, effort, *inputs)
    elif total.user_terms:  # they may hold any Python, which a graph would skip
        found = [part.cpu() for part in _search(total, effort, *(tensor.to(problem.device) for tensor in inputs))]
    else:
        found = search_in_one_graph(total, effort._replace(chains=GPU_WIDENING * effort.chains), inputs)
    rows, paths, energies, totals, scores = (part.numpy()[: len(starts)] for part in found)
    return Chains(starts[rows], paths, energies, totals, scores)


def total_of(problem: Problem) -> Total:
    terms = (*TERMS, *occasional_terms(problem))
    return Total(problem.energy, problem.maps.cell, problem.settings, terms, user_terms(problem))


def inputs_of(problem: Problem, starts: Candidates) -> list[torch.Tensor]:
    """The tensors that `_search` takes, on the CPU."""
    numbers = torch.arange(len(starts))
    bounds = torch.as_tensor(np.stack(_bounds(problem, starts), axis=1))
    return [numbers, bounds, *flatten(problem.maps.tensors(CPU), hands_at(problem, starts))]


def _search(
    total: Total, effort: Effort, numbers: torch.Tensor, bounds: torch.Tensor, *scene: torch.Tensor
) -> list[torch.Tensor]:
    """The numbers of the starts that descend, and the other fields of `Chains`. No value is read from the device.

    To keep shapes fixed, the starts may be padded with copies of the last, and so may the chains.
    """
    maps, hands = total.unflatten(scene)
    positions = torch.arange(max(len(numbers), effort.chains), device=numbers.device)
    if len(numbers) > effort.chains:
        totals = total.around(maps, hands).value(hands.coordinates).sum(1)
        is_padding = numbers != positions
        totals = totals.nan_to_num(_WORST).masked_fill(is_padding, torch.inf)
        rows = _favour_each_object(totals, hands.object_id).topk(effort.chains, largest=False).indices
    else:
        rows = positions.clamp(max=len(numbers) - 1)

    chosen = Hands(**{field.name: getattr(hands, field.name)[rows] for field in dataclasses.fields(hands)})
    can_replay = numbers.is_cpu and not total.user_terms
    objective = total.replayed_around(maps, chosen) if can_replay else total.around(maps, chosen)
    lower, upper = bounds[rows].unbind(1)
    paths, terms = descend(objective, chosen.coordinates, lower, upper, effort.steps, total.energy.zoom)
    learned = terms[..., 0]
    return [numbers[rows], paths, learned, terms.sum(2), total.energy.score(learned)]


def _favour_each_object(totals: torch.Tensor, object_id: torch.Tensor) -> torch.Tensor:
    """Lower the total of each object's best start, so that the easiest objects do not take all the chains."""
    is_beaten = ((object_id[:, None] == object_id) & (totals[:, None] > totals)).any(1)
    return torch.where(is_beaten, totals, totals - FIRST_OF_AN_OBJECT)


def search_in_one_graph(total: Total, effort: Effort, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """`_search` on the energy's device, with the inputs padded to shapes that seldom change."""
    numbers, bounds, layers, camera, support, *fields = inputs
    shapes = (
        *(_rounded_up(each, _STARTS_STEP) for each in (numbers, bounds)),
        _rounded_up(layers, MAPS_STEP, 1, _CELLS_STEP, _CELLS_STEP),
        *(_rounded_up(each, MAPS_STEP) for each in (camera, support)),
        *(_rounded_up(each, _STARTS_STEP) for each in fields),
    )
    return _graph(total, effort, shapes, threading.get_ident())(inputs)


@functools.lru_cache(maxsize=16)
def _graph(total: Total, effort: Effort, shapes: tuple[tuple[int, ...], ...], thread: int) -> Graph:
    return Graph(functools.partial(_search, total, effort), shapes, total.energy.calibration.device)


def _rounded_up(tensor: torch.Tensor, *steps: int) -> tuple[int, ...]:
    """The shape of `tensor`, with its first sizes raised to multiples of `steps`."""
    return tuple(size + -size % step for size, step in itertools.zip_longest(tensor.shape, steps, fillvalue=1))


def _bounds(problem: Problem, starts: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest coordinates (N, 5) that each chain may reach."""
    lower = np.full_like(starts.coordinates, -np.inf)
    upper = np.full_like(starts.coordinates, np.inf)
    xy = starts.coordinates[:, [X, Y]]
    lower[:, [X, Y]] = xy - ROAM
    upper[:, [X, Y]] = xy + ROAM
    lower[:, Z] = starts.lowest_z
    lower[:, OPENING] = MIN_OPENING
    upper[:, OPENING] = problem.gripper.max_opening
    return lower, upper
