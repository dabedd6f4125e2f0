"""The default energy: a small MLP on a patch in the gripper's frame, whose first layer reads every strip of rows alike.

A parallel hand is its own mirror image in two planes. The weights are tied so that the energy is too: every hidden
feature exists four times, once for each reflection. That makes it repeat exactly every 180 degrees, and quarters what
there is to learn. Untied, the weights are those of plain linear layers, which is what runs.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional as fn

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.crop import Crop, PatchGeometry
from ebm_grasp_ros.model.energy import PATCH, Energy
from ebm_grasp_ros.model.features import FEATURES, Features
from ebm_grasp_ros.model.maps import Maps

_REFLECTIONS = 4  # bit 0 mirrors the rows, bit 1 the columns
_STRIPS = 8
_STRIP_SIZE = PATCH * PATCH // _STRIPS
_FEATURE_SIGNS = [  # under each reflection
    [feature.sign(mirror_rows, mirror_columns) for feature in FEATURES]
    for mirror_columns in (False, True)
    for mirror_rows in (False, True)
]


class _Plain(NamedTuple):
    """Untied weights, each (inputs, outputs). The first layer reads a strip; the vector joins in the second."""

    weights: list[torch.Tensor]
    biases: list[torch.Tensor]
    vector: torch.Tensor

    def energy(self, patch: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
        strips = torch.addmm(self.biases[0], patch.reshape(-1, _STRIP_SIZE), self.weights[0])
        hidden = strips.view(len(vector), -1)
        biases = [torch.addmm(self.biases[1], vector, self.vector), *self.biases[2:]]
        for weight, bias in zip(self.weights[1:], biases, strict=True):
            hidden = torch.addmm(bias, fn.silu(hidden), weight)
        return hidden.squeeze(1)


class GripperEnergy(Energy):
    """`strip` is the number of features for each strip, and `hidden` the later layers' widths: multiples of four."""

    name = "gripper"
    vector_size = len(FEATURES)
    geometry: PatchGeometry = PatchGeometry()

    def __init__(self, strip: int = 48, hidden: Sequence[int] = (128, 64, 64)) -> None:
        super().__init__(strip=strip, hidden=list(hidden))
        free = [width // _REFLECTIONS for width in hidden]
        self.strip = nn.Linear(_STRIP_SIZE, strip // _REFLECTIONS)
        self.vector = nn.Linear(self.vector_size, free[0], bias=False)
        nn.init.zeros_(self.vector.weight[:, -1])  # data with only the usual grip force leave the network blind to it
        self.layers = nn.ModuleList(map(nn.Linear, [_STRIPS * strip, *hidden], free))
        self.out = nn.Linear(free[-1], 1)
        self._plain: _Plain | None = None

    def _untie(self) -> _Plain:
        """Repeat each layer's weights for the four reflections: none, rows, columns, both."""
        image = self.strip.weight.view(len(self.strip.weight), -1, PATCH)
        weights = [torch.cat([image, image.flip(1), image.flip(2), image.flip(1, 2)]).flatten(1).T]
        biases = [self.strip.bias.repeat(_REFLECTIONS)]
        for number, (weight, bias) in enumerate(layer.parameters() for layer in self.layers):
            # Outputs, strips, the rows' reflection within the columns', features. Mirroring swaps the halves.
            strips = _STRIPS if number == 0 else 1
            blocks = weight.view(len(weight), strips, 2, 2, -1)
            weights.append(torch.cat([blocks, blocks.flip(1, 3), blocks.flip(2), blocks.flip(1, 2, 3)]).flatten(1).T)
            biases.append(bias.repeat(_REFLECTIONS))
        weights.append(self.out.weight.repeat(1, _REFLECTIONS).T)
        biases.append(self.out.bias)
        for_vector = image.new_tensor(_FEATURE_SIGNS)[:, None] * self.vector.weight
        return _Plain(weights, biases, for_vector.flatten(0, 1).T)

    def forward(self, patch: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
        return self._untie().energy(patch, vector)

    def examples(
        self, maps: Maps, gripper: Gripper, grasps: torch.Tensor, index: torch.Tensor, generator: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        features = Features(maps, gripper, grasps, index, self.zoom)
        return Crop(maps, self.geometry, gripper, index)(grasps), features(grasps)

    def landscape(self, maps: Maps, gripper: Gripper, starts: torch.Tensor, index: torch.Tensor) -> _Landscape:
        if self._plain is None or self._plain.vector.device != starts.device:
            with torch.inference_mode(False), torch.no_grad():  # kept for later calls, which autograd may trace
                weights, biases, vector = self._untie()
                self._plain = _Plain([w.contiguous() for w in weights], [b.clone() for b in biases], vector)
        crop = Crop(maps, self.geometry, gripper, index)
        return _Landscape(self._plain, crop, Features(maps, gripper, starts, index, self.zoom))

    def magnified(self, zoom: float) -> Energy:
        other = copy.copy(self)
        other.zoom = zoom
        lengths = ("cell", "row_reach", "beyond_finger", "squash")
        other.geometry = dataclasses.replace(
            self.geometry, **{name: getattr(self.geometry, name) / zoom for name in lengths}
        )
        return other

    def train(self, mode: bool = True) -> Any:
        """Also forget the untied weights, which training outdates."""
        self._plain = None
        return super().train(mode)


class _Landscape(NamedTuple):
    network: _Plain
    crop: Crop
    features: Features

    def energy(self, grasps: torch.Tensor) -> torch.Tensor:
        return self.network.energy(self.crop(grasps), self.features(grasps))
