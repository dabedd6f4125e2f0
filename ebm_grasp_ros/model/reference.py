"""The published network: a CNN on an unrotated depth patch, joined to the grasp's row, column, depth and angle.

Depths are measured down from the support, and the patch is cut from the height map, so the camera does not matter.
The network has no opening: its gradient there is zero, and descent keeps the start's.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional as fn

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.core.options import option
from ebm_grasp_ros.model.energy import PATCH, Energy, Geometry
from ebm_grasp_ros.model.maps import ANGLE, Maps, Z
from ebm_grasp_ros.model.sampling import Lattice, heights_over_tips

PIXEL = 0.004  # metres, about Dex-Net's
MAX_OFFSET = 4  # pixels from a patch's centre to a training grasp
FEATURES, GRASP, REPEATS = 1024, 4, 256
_RAISED = 0.004  # m over the support
_CENTRE = (PATCH - 1) / 2


@dataclasses.dataclass(frozen=True)
class ReferenceGeometry(Geometry):
    """A square patch of depths, measured down from the support."""

    pixel: float = option(PIXEL, "Side of a patch's pixel (m)", (0.0005, 0.01))
    least_depth: float = option(-0.4, "Depths are clipped to at least this (m)", (-2.0, 0.0))
    most_depth: float = option(0.05, "Depths are clipped to at most this (m)", (0.0, 2.0))
    on_object: bool = option(False, "A patch is centred on all that stands on the support, and never turned")

    def reach(self, gripper: Gripper) -> float:
        return math.sqrt(2) * (_CENTRE + MAX_OFFSET) * self.pixel


class ReferenceEnergy(Energy):
    """The write-up gives no `dropout`."""

    name = "reference"
    vector_size = GRASP
    geometry: ReferenceGeometry = ReferenceGeometry()
    mean: torch.Tensor  # of the patch, then of the grasp's four numbers
    deviation: torch.Tensor

    def __init__(self, dropout: float = 0.1) -> None:
        super().__init__(dropout=dropout)
        self.register_buffer("mean", torch.zeros(1 + GRASP))
        self.register_buffer("deviation", torch.ones(1 + GRASP))
        self.encoder = nn.Sequential()
        for before, after, kernel, stride in ((1, 16, 5, 1), (16, 32, 3, 2), (32, 64, 3, 2), (64, 64, 3, 2)):
            convolution = nn.Conv2d(before, after, kernel, stride, kernel // 2)
            self.encoder.extend([convolution, nn.ReLU(inplace=True), nn.BatchNorm2d(after)])
        self.first = nn.Linear(FEATURES + GRASP * REPEATS, 2048)
        self.head = nn.ModuleList([nn.Linear(2048, 512), nn.Linear(512, 128), nn.Linear(128, 1)])
        self.dropout = nn.Dropout(dropout)

    def encode(self, patch: torch.Tensor) -> torch.Tensor:
        """Features (N, 1024)."""
        standard = (patch - self.mean[0]) / self.deviation[0]
        return self.encoder(standard[..., None].permute(0, 3, 1, 2)).flatten(1)  # channels last is the faster layout

    def standardise(self, vector: torch.Tensor) -> torch.Tensor:
        return (vector - self.mean[1:]) / self.deviation[1:]

    def split_first(self, patch: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The first layer in halves: its output (N, 2048) for the patch, and its weights (2048, 4) for a grasp."""
        for_patch, for_grasp = self.first.weight.split(FEATURES, 1)
        with torch.autocast(patch.device.type, enabled=False):
            summed = for_grasp @ torch.eye(GRASP, dtype=for_grasp.dtype, device=patch.device).repeat(REPEATS, 1)
        return fn.linear(self.encode(patch), for_patch, self.first.bias), summed

    def activations(self, halves: tuple[torch.Tensor, torch.Tensor], vector: torch.Tensor) -> list[torch.Tensor]:
        """Each linear layer's output; the last is the energy (N, 1)."""
        outputs = [torch.addmm(halves[0], self.standardise(vector), halves[1].T)]
        for layer in self.head:
            outputs.append(layer(self.dropout(outputs[-1].relu())))
        return outputs

    def forward(self, patch: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
        return self.activations(self.split_first(patch), vector)[-1][:, 0]

    def examples(
        self, maps: Maps, gripper: Gripper, grasps: torch.Tensor, index: torch.Tensor, generator: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Unless `on_object`, each patch is shifted and turned at random, so the grasp's place in it says nothing."""
        draws = (2 * torch.rand(len(grasps), 3, generator=generator) - 1).to(grasps)
        if self.geometry.on_object:
            draws.zero_()
        origin = _origin(maps, self.geometry, grasps, index)
        origin[:, :2] += draws[:, :2] * (MAX_OFFSET * self.geometry.pixel)
        turn = draws[:, 2] * math.pi
        vector = _vectors(grasps, origin, self.geometry.pixel)
        offset = _turned(vector[:, 1] - _CENTRE, vector[:, 0] - _CENTRE, -turn)
        vector[:, :2] = offset.flip(1) + _CENTRE
        vector[:, ANGLE] = (vector[:, ANGLE] - turn + math.pi / 2) % math.pi - math.pi / 2
        return _patches(maps, self.geometry, origin, index, turn), vector

    def landscape(self, maps: Maps, gripper: Gripper, starts: torch.Tensor, index: torch.Tensor) -> _Landscape:
        origin = _origin(maps, self.geometry, starts, index)
        patch = _patches(maps, self.geometry, origin, index, starts.new_zeros(len(starts)))
        with torch.no_grad():
            return _Landscape(self, self.split_first(patch), origin)

    def augment(
        self, patch: torch.Tensor, vector: torch.Tensor, generator: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Turn half of the grasps by 180 degrees."""
        turned = vector.clone()
        turned[:, ANGLE] += math.pi * (torch.rand(len(vector), generator=generator) < 0.5).to(vector)
        return patch, turned

    def fit_normalisation(self, patch: torch.Tensor, vector: torch.Tensor) -> None:
        self.mean.copy_(torch.cat([patch.mean()[None], vector.mean(0)]))
        self.deviation.copy_(torch.cat([patch.std()[None], vector.std(0)]).clamp(min=1e-3))


def _origin(maps: Maps, geometry: ReferenceGeometry, grasps: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    """What is subtracted (N, 4) from x, y, z and angle: the patch's centre, the support's z, and whole half turns."""
    origin, support = grasps[:, :GRASP].clone(), maps.support[index]
    origin[:, Z] -= (support[:, :3] * grasps[:, :3]).sum(1) + support[:, 3]
    origin[:, ANGLE] = (grasps[:, ANGLE] / math.pi).floor() * math.pi  # to the middle of the trained -90 to 270 degrees
    if geometry.on_object:
        origin[:, :2] = _centres_of_objects(maps)[index]
    return origin


def _centres_of_objects(maps: Maps) -> torch.Tensor:
    """(M, 2): the mean x and y of the raised cells of each vertical map."""
    raised = (maps.layers[:, 0] > _RAISED).float() + 1e-9  # on a bare map, it is the middle
    rows, columns = (torch.arange(count, device=raised.device) for count in raised.shape[1:])
    moments = torch.stack([(raised.sum(1) * columns).sum(1), (raised.sum(2) * rows).sum(1)], 1)
    return maps.cell * moments / raised.sum((1, 2))[:, None]


def _vectors(grasps: torch.Tensor, origin: torch.Tensor, pixel: float) -> torch.Tensor:
    x, y, z, angle = (grasps[:, :GRASP] - origin).unbind(1)
    return torch.stack([y / pixel + _CENTRE, x / pixel + _CENTRE, -z, angle], 1)


def _turned(x: torch.Tensor, y: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
    return torch.stack([angle.cos() * x - angle.sin() * y, angle.sin() * x + angle.cos() * y], -1)


def _patches(
    maps: Maps, geometry: ReferenceGeometry, origin: torch.Tensor, index: torch.Tensor, turn: torch.Tensor
) -> torch.Tensor:
    rows = (torch.arange(PATCH, device=origin.device) - _CENTRE) * geometry.pixel
    square = Lattice(across=rows, share=torch.zeros_like(rows), outside=rows, layer=torch.zeros_like(rows))
    centres = torch.cat([origin[:, :ANGLE], turn[:, None], torch.zeros_like(turn)[:, None]], 1)
    depths = -heights_over_tips(maps, index, centres, square)
    return depths.clamp(geometry.least_depth, geometry.most_depth)


class _Landscape(NamedTuple):
    """Each start's patch is already encoded; a step of descent runs only the head."""

    network: ReferenceEnergy
    halves: tuple[torch.Tensor, torch.Tensor]
    origin: torch.Tensor

    def energy(self, grasps: torch.Tensor) -> torch.Tensor:
        vector = _vectors(grasps, self.origin, self.network.geometry.pixel)
        return self.network.activations(self.halves, vector)[-1][:, 0]
