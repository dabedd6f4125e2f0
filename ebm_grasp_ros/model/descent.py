"""Gradient descent on an energy, for a batch of grasps at once."""

from __future__ import annotations

import functools
import math

import torch

from ebm_grasp_ros.model.energy import Landscape

FIRST_STEP = (0.004, 0.004, 0.005, math.radians(9), 0.012)  # x, y, z, angle, opening
DECAY, MOMENTUM = 0.75, 0.5


@functools.cache
def _first_step(device: torch.device) -> torch.Tensor:
    return torch.tensor(FIRST_STEP, device=device)


def descend(
    landscape: Landscape, grasps: torch.Tensor, lower: torch.Tensor, upper: torch.Tensor, steps: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Every point visited (N, steps + 1, 5) and its energy (N, steps + 1), staying between `lower` and `upper`.

    The gradient gives only the direction: next to an edge its size says little about how far to go.
    """
    scale, velocity = _first_step(grasps.device), torch.zeros_like(grasps)
    path, energies = [grasps], []
    for step in range(steps):
        energy, gradient = landscape.energy_and_gradient(grasps)
        gradient.mul_(scale).masked_fill_(grasps == torch.where(gradient > 0, lower, upper), 0)
        size = torch.linalg.vector_norm(gradient, dim=1, keepdim=True).add_(1e-9)
        velocity = velocity.mul_(MOMENTUM).addcdiv_(gradient, size)
        grasps = torch.addcmul(grasps, velocity, scale, value=-(DECAY ** min(step, 6))).clamp_(lower, upper)
        path.append(grasps)
        energies.append(energy)
    return torch.stack(path, 1), torch.stack([*energies, landscape.energy(grasps)], 1)
