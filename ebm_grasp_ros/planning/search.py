"""Rank starts by their energy, and let the best descend."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from ebm_grasp_ros.core.settings import Settings
from ebm_grasp_ros.model.descent import descend
from ebm_grasp_ros.model.energy import Energy
from ebm_grasp_ros.model.maps import OPENING, Maps, X, Y, Z
from ebm_grasp_ros.planning.candidates import Starts
from ebm_grasp_ros.planning.starts import MIN_OPENING

_ROAM = 0.02  # a chain stays this near its start, and so within its map


class Chains(NamedTuple):
    """C descents of S points each."""

    starts: np.ndarray  # (C,) which start each began at
    paths: np.ndarray  # (C, S, 5)
    energies: np.ndarray  # (C, S)
    scores: np.ndarray  # (C, S)


@torch.inference_mode()
def search(energy: Energy, maps: Maps, starts: Starts, settings: Settings) -> Chains:
    """The starts go up to the device in one piece and the chains come down in one, with no waiting in between."""
    lower, upper = np.full_like(starts.grasps, -np.inf), np.full_like(starts.grasps, np.inf)
    lower[:, [X, Y]], upper[:, [X, Y]] = starts.grasps[:, :2] - _ROAM, starts.grasps[:, :2] + _ROAM
    lower[:, Z], lower[:, OPENING], upper[:, OPENING] = starts.lowest, MIN_OPENING, settings.gripper.max_opening
    extras = np.stack([starts.maps, starts.handicap, np.arange(len(lower))], 1)
    table = torch.from_numpy(np.concatenate([starts.grasps, lower, upper, extras], 1, dtype=np.float32))
    result = search_on_device(energy, maps, table.to(maps.layers.device), settings).cpu().numpy()
    return Chains(result[:, 0, 7].astype(int), result[..., :5], result[..., 5], result[..., 6])


def search_on_device(energy: Energy, maps: Maps, table: torch.Tensor, settings: Settings) -> torch.Tensor:
    """From rows of grasp, bounds, map, handicap, number (N, 18) to grasp, energy, score, number (C, S, 8)."""
    guesses = table[:, :5]
    landscape = energy.landscape(maps, settings.gripper, guesses, table[:, 15].long())
    if len(table) > settings.chains:
        best = (landscape.energy(guesses) + table[:, 16]).topk(settings.chains, largest=False).indices
        table = table.index_select(0, best)
        landscape.keep(best)
    grasps, lower, upper, extras = table.split(5, 1)
    paths, energies = descend(landscape, grasps, lower, upper, settings.steps)
    return torch.cat([paths, torch.stack([energies, energy.score(energies), extras[:, 2:].expand_as(energies)], 2)], 2)
