"""A box that limits where targets may lie."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ebm_grasp_ros.core.errors import SettingsError


@dataclass(frozen=True, eq=False)
class Workspace:
    """Corners `lower` and `upper` (m) in a frame whose z is up; `T_camera_box` (4x4) is that frame's optical pose."""

    T_camera_box: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def __post_init__(self) -> None:
        for name, shape in (("T_camera_box", (4, 4)), ("lower", (3,)), ("upper", (3,))):
            value = np.array(getattr(self, name), float)
            if value.shape != shape or not np.isfinite(value).all():
                raise SettingsError(f"the workspace's {name} is {value.tolist()}; expected finite numbers, {shape}")
            object.__setattr__(self, name, value)
        if (self.lower >= self.upper).any():
            raise SettingsError(f"the workspace runs from {self.lower} to {self.upper}; expected lower < upper")

    @property
    def floor(self) -> np.ndarray:
        """The box's bottom as a support plane (a, b, c, d) in the optical frame."""
        up = self.T_camera_box[:3, 2]
        return np.append(up, -up @ self.T_camera_box[:3, 3] - self.lower[2])

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Which of `points` (..., 3), in the optical frame, are inside."""
        local = (points - self.T_camera_box[:3, 3]) @ self.T_camera_box[:3, :3]
        return np.asarray(((local >= self.lower) & (local <= self.upper)).all(-1))
