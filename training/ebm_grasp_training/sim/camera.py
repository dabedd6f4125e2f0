"""Pinhole cameras that look at a scene."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from ebm_grasp_training.sim.shapes import turn


def look_at(aim: np.ndarray, distance: float, tilt_deg: float, azimuth: float = 0.0, roll: float = 0.0) -> np.ndarray:
    """T_world_camera, in optical axes, `tilt_deg` off the vertical. With no roll the horizon is level."""
    pose = np.eye(4)
    pose[:3, :3] = turn(2, azimuth) @ turn(0, np.pi + np.radians(tilt_deg)) @ turn(2, roll)
    pose[:3, 3] = aim - distance * pose[:3, 2]
    return pose


def intrinsics(focal: float, size: tuple[int, int]) -> np.ndarray:
    """K for a focal length given in image widths."""
    width, height = size
    return np.array([[focal * width, 0, (width - 1) / 2], [0, focal * width, (height - 1) / 2], [0, 0, 1]])


def random_camera(
    rng: Generator, tilt_deg: float | None = None, distance: float | None = None, size: tuple[int, int] = (640, 480)
) -> tuple[np.ndarray, np.ndarray]:
    """K and T_world_camera. Tilts run to 65 degrees, with more near 0; far cameras have longer lenses."""
    if tilt_deg is None:
        tilt_deg = rng.uniform(0, 15 if rng.random() < 0.35 else 65)
    if distance is None:
        distance = float(np.exp(rng.uniform(np.log(0.45), np.log(1.2))))
    k = intrinsics(rng.uniform(0.65, 1.15) * max(1.0, distance / 0.8), size)
    k[:2, 2] += rng.uniform(-0.015, 0.015, 2) * size
    aim = rng.uniform((-0.06, -0.06, 0), (0.06, 0.06, 0.05))
    roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.3 else rng.normal(0, 0.08)
    return k, look_at(aim, distance, tilt_deg, rng.uniform(0, 2 * np.pi), roll)
