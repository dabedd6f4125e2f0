"""Models as the training commands name them."""

from __future__ import annotations

import hashlib

from ebm_grasp_ros.model.energy import Energy
from ebm_grasp_ros.model.files import load_model


def model_path(name: str) -> str:
    """A file's path or the word "shipped", as the planner's `model` setting."""
    return "" if name == "shipped" else name


def open_model(name: str) -> Energy:
    return load_model(model_path(name))


def weights_digest(energy: Energy) -> str:
    """Equal for equal weights, wherever their file lies."""
    digest = hashlib.sha256()
    for _, tensor in sorted(energy.state_dict().items()):
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
