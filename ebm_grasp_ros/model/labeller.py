"""The labelling network: a small U-Net that says what each cell of a thumbnail shows."""

from __future__ import annotations

import copy
import enum
import itertools
import platform
from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

FEATURES = 13  # of a cell; see perception/features.py
_HEAD_WIDTH = 24
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() == "x86_64"  # untried on others


class Role(enum.IntEnum):
    """What a cell shows. The numbers are part of the model's format."""

    SUPPORT = 0  # a table's top, or the floor of a bin or a shelf
    FIXED = 1  # a bin's wall, a machine, the room
    LIMB = 2  # fixed too, but its end looks like an object: a robot, a person, a lamp, a cable, a rail
    LOOSE = 3
    NOISE = 4  # a false reading, where there is nothing


OUTPUTS = len(Role) + 2 + 1  # of a cell, in the order of `Logits`


class Logits(NamedTuple):
    """For N thumbnails."""

    roles: torch.Tensor  # (N, roles, rows, columns)
    joins: torch.Tensor  # (N, 2, rows, columns): the cell is of one body with that to its right, and that below
    hides: torch.Tensor  # (N, rows, columns): this hole hides something that stands over its surroundings


class Labeller(nn.Module):
    """`widths` are the channels at a half, a quarter, an eighth and a sixteenth of the thumbnail's size."""

    def __init__(self, widths: Sequence[int] = (16, 32, 48, 80), dilations: Sequence[int] = (1, 2, 3)) -> None:
        super().__init__()
        self.architecture = {"widths": list(widths), "dilations": list(dilations)}
        self.down = nn.ModuleList([_layer(FEATURES, widths[0], stride=2)])
        for narrow, wide in itertools.pairwise(widths):
            self.down.append(nn.Sequential(_layer(narrow, wide, stride=2), _Residual(wide)))
        self.whole_image = nn.Conv2d(widths[-1], widths[-1], 1)
        self.middle = nn.Sequential(*(_Residual(widths[-1], dilation) for dilation in dilations))
        self.narrow = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for wide, narrow in itertools.pairwise(widths[::-1]))
        self.up = nn.ModuleList([*map(_Residual, widths[-2:0:-1]), _layer(widths[0], _HEAD_WIDTH)])
        self.head = nn.Sequential(nn.Conv2d(_HEAD_WIDTH, 4 * OUTPUTS, 1), nn.PixelShuffle(2))

    def forward(self, features: torch.Tensor) -> Logits:
        """From `features` (N, rows, columns, FEATURES), whose sides are multiples of 16."""
        _, shuffle = self.head
        roles, joins, hides = shuffle(self.blocks(features)).contiguous().split([len(Role), 2, 1], dim=1)
        return Logits(roles, joins, hides[:, 0])

    def blocks(self, features: torch.Tensor) -> torch.Tensor:
        """The logits (N, OUTPUTS * 4, rows / 2, columns / 2) of each block of 2x2 cells."""
        hidden = features.permute(0, 3, 1, 2)  # channels stay last in memory, which is the faster layout
        skips = []
        for layer in self.down:
            hidden = layer(hidden)
            skips.append(hidden)
        hidden = self.middle(skips.pop() + self.whole_image(hidden.mean((2, 3), keepdim=True)))
        for narrow, layer in zip(self.narrow, self.up, strict=True):
            hidden = layer(skips.pop() + functional.interpolate(narrow(hidden), scale_factor=2.0))
        return self.head[0](hidden)

    @torch.inference_mode(False)
    def for_planning(self, device: torch.device) -> Labeller:
        """A faster copy that cannot be trained or saved: each batch norm is folded into its convolution."""
        frozen = copy.deepcopy(self).eval().requires_grad_(False)
        frozen.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        packs = device.type == "cpu" and _HAS_ONEDNN
        for layer in list(frozen.modules()):
            if isinstance(layer, nn.Sequential) and isinstance(layer[1], nn.BatchNorm2d):
                folded = fuse_conv_bn_eval(cast(nn.Conv2d, layer[0]), layer[1]).requires_grad_(False)
                if packs:
                    del layer[1:]
                    layer[0] = _PackedLayer(folded, "relu")
                else:
                    del layer[1]
                    layer[0] = folded
        if packs:
            frozen.narrow = nn.ModuleList(_PackedLayer(cast(nn.Conv2d, layer), "none") for layer in frozen.narrow)
            frozen.head[0] = _PackedLayer(cast(nn.Conv2d, frozen.head[0]), "none")
        return frozen


class _PackedLayer(nn.Module):
    """A convolution and its activation as one call of oneDNN, with the weights in the order that it reads them."""

    def __init__(self, convolution: nn.Conv2d, activation: str) -> None:
        super().__init__()
        self._activation: tuple[str, list[float], str] = activation, [], ""  # with no parameters
        self._weight, self._bias = convolution.weight, convolution.bias
        self._layout = convolution.padding, convolution.stride, convolution.dilation, convolution.groups
        self._packed: dict[torch.Size, torch.Tensor] = {}  # the best order depends on the input's shape

    def __getstate__(self) -> dict[str, object]:
        """Packed weights cannot be copied or pickled, so a copy packs its own."""
        return vars(self) | {"_packed": {}}

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        onednn, shape = torch.ops.mkldnn, hidden.shape
        if shape not in self._packed:
            self._packed[shape] = onednn._reorder_convolution_weight(self._weight, *self._layout, shape)
        return onednn._convolution_pointwise(hidden, self._packed[shape], self._bias, *self._layout, *self._activation)


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.layer = _layer(width, width, dilation=dilation)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return hidden + self.layer(hidden)
