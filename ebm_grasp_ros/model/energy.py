"""The interface that descent, the planner and the trainer need from a network."""

from __future__ import annotations

import abc
from typing import Any, ClassVar, Protocol

import torch
from torch import nn

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.maps import Maps

PATCH = 32


class Landscape(Protocol):
    """An energy tied to one scene and N starts. Row i of `grasps` (N, 5) is a grasp that descends from start i."""

    def energy(self, grasps: torch.Tensor) -> torch.Tensor:
        """(N,)"""

    def energy_and_gradient(self, grasps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(N,) and (N, 5). It is called with autograd switched off, and must not wait for the device."""

    def keep(self, rows: torch.Tensor) -> None:
        """Forget all starts but `rows`, which become rows 0, 1 and so on."""


class Energy(nn.Module, abc.ABC):
    """Low for grasps that hold. A network reads a 32x32 patch and a vector, both of its own making."""

    name: ClassVar[str]
    vector_size: ClassVar[int]
    calibration: torch.Tensor

    def __init__(self, **architecture: Any) -> None:
        """`architecture` is the subclass's own keywords, which a model file keeps as JSON."""
        super().__init__()
        self.architecture = architecture
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    @abc.abstractmethod
    def forward(self, patch: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
        """Energies (N,) of patches (N, 32, 32) and vectors (N, k)."""

    @abc.abstractmethod
    def examples(
        self, maps: Maps, gripper: Gripper, grasps: torch.Tensor, index: torch.Tensor, generator: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Training patches and vectors for `grasps` (N, 5), which lie on the maps `index` (N,). Uses no weights."""

    @abc.abstractmethod
    def landscape(self, maps: Maps, gripper: Gripper, starts: torch.Tensor, index: torch.Tensor) -> Landscape:
        """The energy around `starts` (N, 5), which lie on the maps `index` (N,). For evaluation mode."""

    def augment(
        self, patch: torch.Tensor, vector: torch.Tensor, generator: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Vary a training batch in ways that keep its labels."""
        return patch, vector

    def fit_normalisation(self, patch: torch.Tensor, vector: torch.Tensor) -> None:
        """Learn how to scale the inputs from a sample of training examples, if this network needs to."""

    def score(self, energy: torch.Tensor) -> torch.Tensor:
        """The probability of holding."""
        return torch.sigmoid(self.calibration[1] - self.calibration[0] * energy)
