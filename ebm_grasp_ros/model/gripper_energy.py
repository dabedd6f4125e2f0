"""The default energy: a small MLP on a patch in the gripper's frame, whose first layer reads every strip of rows alike.

A parallel hand is its own mirror image in two planes. The weights are tied so that the energy is too: every hidden
feature exists four times, once for each reflection. That makes it repeat exactly every 180 degrees, and quarters what
there is to learn. Untied, the weights are those of plain linear layers, which is what runs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional as fn

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.crop import ACROSS, ALONG, VECTOR, Crop
from ebm_grasp_ros.model.energy import PATCH, Energy
from ebm_grasp_ros.model.maps import Maps

_REFLECTIONS = 4  # bit 0 mirrors the rows, bit 1 the columns
_STRIPS = 8


class _Plain(NamedTuple):
    """Untied weights, each (inputs, outputs). The first layer reads a strip; the vector joins in the second."""

    weights: list[torch.Tensor]
    biases: list[torch.Tensor]
    vector: torch.Tensor

    def outputs(self, patch: torch.Tensor, vector: torch.Tensor) -> list[torch.Tensor]:
        """Each layer's output before its SiLU; the last is the energy (N, 1)."""
        strips = torch.addmm(self.biases[0], patch.reshape(-1, PATCH * PATCH // _STRIPS), self.weights[0])
        outputs = [strips.view(len(vector), -1)]
        biases = [torch.addmm(self.biases[1], vector, self.vector), *self.biases[2:]]
        for weight, bias in zip(self.weights[1:], biases, strict=True):
            outputs.append(torch.addmm(bias, fn.silu(outputs[-1]), weight))
        return outputs


class GripperEnergy(Energy):
    """`strip` is the number of features for each strip, and `hidden` the later layers' widths: multiples of four."""

    name = "gripper"
    vector_size = VECTOR

    def __init__(self, strip: int = 48, hidden: Sequence[int] = (128, 64, 64)) -> None:
        super().__init__(strip=strip, hidden=list(hidden))
        free = [width // _REFLECTIONS for width in hidden]
        self.strip = nn.Linear(PATCH * PATCH // _STRIPS, strip // _REFLECTIONS)
        self.vector = nn.Linear(VECTOR, free[0], bias=False)
        self.layers = nn.ModuleList(map(nn.Linear, [_STRIPS * strip, *hidden], free))
        self.out = nn.Linear(free[-1], 1)
        self._plain: _Plain | None = None

    def _untie(self) -> _Plain:
        image = self.strip.weight.view(len(self.strip.weight), -1, PATCH)
        weights = [torch.cat([image, image.flip(1), image.flip(2), image.flip(1, 2)]).flatten(1).T]
        biases = [self.strip.bias.repeat(_REFLECTIONS)]
        for number, (weight, bias) in enumerate(layer.parameters() for layer in self.layers):
            # Outputs, strips, the rows' reflection within the columns', features. Mirroring swaps the halves.
            blocks = weight.view(len(weight), 1 if number else _STRIPS, 2, 2, -1)
            weights.append(torch.cat([blocks, blocks.flip(1, 3), blocks.flip(2), blocks.flip(1, 2, 3)]).flatten(1).T)
            biases.append(bias.repeat(_REFLECTIONS))
        signs = image.new_ones(_REFLECTIONS, 1, VECTOR)
        signs[1::2, :, ACROSS] = signs[2:, :, ALONG] = -1
        weights.append(self.out.weight.repeat(1, _REFLECTIONS).T)
        return _Plain(weights, [*biases, self.out.bias], (signs * self.vector.weight).flatten(0, 1).T)

    def forward(self, patch: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
        return self._untie().outputs(patch, vector)[-1][:, 0]

    def examples(
        self, maps: Maps, gripper: Gripper, grasps: torch.Tensor, index: torch.Tensor, generator: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        patch, vector = Crop(maps, gripper, grasps, index).forward(grasps)
        return patch.view(-1, PATCH, PATCH), vector

    def landscape(self, maps: Maps, gripper: Gripper, starts: torch.Tensor, index: torch.Tensor) -> _Landscape:
        if self._plain is None or self._plain.vector.device != starts.device:
            with torch.no_grad():
                weights, biases, vector = self._untie()
                self._plain = _Plain([w.contiguous() for w in weights], [b.clone() for b in biases], vector)
        return _Landscape(self._plain, Crop(maps, gripper, starts, index))

    def train(self, mode: bool = True) -> Any:
        """Also forget the untied weights, which training outdates."""
        self._plain = None
        return super().train(mode)


class _Landscape:
    def __init__(self, plain: _Plain, crop: Crop) -> None:
        self._plain, self._crop = plain, crop

    def keep(self, rows: torch.Tensor) -> None:
        self._crop.keep(rows)

    def energy(self, grasps: torch.Tensor) -> torch.Tensor:
        return self._plain.outputs(*self._crop.forward(grasps))[-1][:, 0]

    def energy_and_gradient(self, grasps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        *hidden, energy = self._plain.outputs(*self._crop.forward(grasps))
        first, *later = self._plain.weights
        d = [torch.ones_like(energy)]
        for weight, output in zip(reversed(later), reversed(hidden), strict=True):
            d.append(torch.ops.aten.silu_backward.default(fn.linear(d[-1], weight), output))
        d_patch = fn.linear(d[-1].view(-1, first.shape[1]), first).view(len(grasps), -1)
        return energy[:, 0], self._crop.backward(d_patch, fn.linear(d[-2], self._plain.vector))
