"""The default energy: a small MLP on a patch in the gripper's frame.

A parallel hand is its own mirror image in two planes. The weights are tied so that the energy is too: every hidden
feature exists four times, once for each reflection. That makes it repeat exactly every 180 degrees, and quarters what
there is to learn. Untied, the weights are those of a plain MLP, which is what runs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional as fn

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.crop import ACROSS, ALONG, VECTOR, Crop
from ebm_grasp_ros.model.energy import PATCH, Energy
from ebm_grasp_ros.model.maps import Maps

_REFLECTIONS = 4  # bit 0 mirrors the rows, bit 1 the columns


class GripperEnergy(Energy):
    """`hidden` holds the layers' widths, each a multiple of four."""

    name = "gripper"
    vector_size = VECTOR

    def __init__(self, hidden: Sequence[int] = (192, 128, 64)) -> None:
        super().__init__(hidden=list(hidden))
        free = [width // _REFLECTIONS for width in hidden]
        self.patch = nn.Linear(PATCH * PATCH, free[0])
        self.vector = nn.Linear(VECTOR, free[0], bias=False)
        self.layers = nn.ModuleList(nn.Linear(before, after) for before, after in zip(hidden, free[1:], strict=False))
        self.out = nn.Linear(free[-1], 1)
        self._untied: list[torch.Tensor] | None = None

    def untie(self) -> list[torch.Tensor]:
        """The plain MLP: the vector's weights, then each layer's weights (inputs, outputs) and bias."""
        image = self.patch.weight.view(-1, PATCH, PATCH)
        first = torch.cat([image, image.flip(1), image.flip(2), image.flip(1, 2)]).flatten(1)
        signs = image.new_ones(_REFLECTIONS, 1, VECTOR)
        signs[1::2, :, ACROSS] = signs[2:, :, ALONG] = -1
        plain = [(signs * self.vector.weight).flatten(0, 1).T, first.T, self.patch.bias.repeat(_REFLECTIONS)]
        for weight, bias in (layer.parameters() for layer in self.layers):
            blocks = weight.chunk(_REFLECTIONS, 1)
            rows = [torch.cat([blocks[i ^ j] for j in range(_REFLECTIONS)], 1) for i in range(_REFLECTIONS)]
            plain += [torch.cat(rows).T, bias.repeat(_REFLECTIONS)]
        return [*plain, self.out.weight.repeat(1, _REFLECTIONS).T, self.out.bias]

    def forward(self, patch: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
        return _activations(self.untie(), patch.flatten(1), vector)[-1][:, 0]

    def examples(
        self, maps: Maps, gripper: Gripper, grasps: torch.Tensor, index: torch.Tensor, generator: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        patch, vector = Crop(maps, gripper, grasps, index).forward(grasps)
        return patch.view(-1, PATCH, PATCH), vector

    def landscape(self, maps: Maps, gripper: Gripper, starts: torch.Tensor, index: torch.Tensor) -> _Landscape:
        if self._untied is None or self._untied[0].device != starts.device:
            self._untied = [weight.detach().contiguous() for weight in self.untie()]
        return _Landscape(self._untied, Crop(maps, gripper, starts, index))

    def train(self, mode: bool = True) -> Any:
        """Also forget the untied weights, which training outdates."""
        self._untied = None
        return super().train(mode)


def _activations(weights: list[torch.Tensor], patch: torch.Tensor, vector: torch.Tensor) -> list[torch.Tensor]:
    """Each layer's output before its SiLU; the last is the energy (N, 1)."""
    outputs = [torch.addmm(torch.addmm(weights[2], vector, weights[0]), patch, weights[1])]
    for weight, bias in zip(weights[3::2], weights[4::2], strict=True):
        outputs.append(torch.addmm(bias, fn.silu(outputs[-1]), weight))
    return outputs


class _Landscape:
    def __init__(self, weights: list[torch.Tensor], crop: Crop) -> None:
        self._weights, self._crop = weights, crop

    def energy(self, grasps: torch.Tensor) -> torch.Tensor:
        return _activations(self._weights, *self._crop.forward(grasps))[-1][:, 0]

    def energy_and_gradient(self, grasps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        *hidden, energy = _activations(self._weights, *self._crop.forward(grasps))
        d = torch.ones_like(energy)
        for weight, output in zip(self._weights[-2:2:-2], reversed(hidden), strict=True):
            d = torch.ops.aten.silu_backward.default(fn.linear(d, weight), output)
        return energy[:, 0], self._crop.backward(fn.linear(d, self._weights[1]), fn.linear(d, self._weights[0]))
