"""The two colour scales that RViz and the pictures share. They have no hue in common."""

from __future__ import annotations

import numpy as np

Colour = tuple[float, float, float]

_SCORE = {0.0: (0.90, 0.20, 0.20), 0.5: (1.00, 0.50, 0.15), 0.8: (1.00, 0.85, 0.20), 1.0: (0.25, 0.92, 0.35)}
_ENERGY = {0.0: (0.62, 0.25, 0.85), 0.5: (0.20, 0.45, 1.00), 1.0: (0.20, 0.95, 1.00)}


def score_colour(score: float) -> Colour:
    """Red for a grasp that will fail, through yellow, to green for one that will hold. Channels are 0 to 1."""
    return _blend(_SCORE, score)


def energy_colour(shade: float) -> Colour:
    """Purple for the highest energy (shade 0), through blue, to cyan for the lowest (shade 1)."""
    return _blend(_ENERGY, shade)


def _blend(scale: dict[float, Colour], value: float) -> Colour:
    red, green, blue = (float(np.interp(value, list(scale), channel)) for channel in zip(*scale.values(), strict=True))
    return red, green, blue
