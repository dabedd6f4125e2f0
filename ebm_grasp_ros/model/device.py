"""Choose where the energy runs."""

from __future__ import annotations

import re

import torch

from ebm_grasp_ros.core.errors import SettingsError


def choose_device(name: str) -> torch.device:
    """The device for `auto`, `cpu`, `cuda` or `cuda:N`. Asking for an absent GPU is an error."""
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", name)
    if not match:
        raise SettingsError(f"device is {name!r}; expected auto, cpu, cuda or cuda:N")
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
    if int(match[1] or 0) >= gpus:
        raise SettingsError(
            f"device is {name!r}, but torch {torch.__version__} finds {gpus} GPUs; expected cpu or auto"
        )
    return torch.device("cuda", int(match[1] or 0))
