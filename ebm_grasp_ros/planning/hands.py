"""Candidates as the energy terms see them: tensors, with a row for each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from ebm_grasp_ros.core.compiled import compiled
from ebm_grasp_ros.model.maps import ANGLE, OPENING, Z
from ebm_grasp_ros.planning import footprints
from ebm_grasp_ros.planning.candidates import Candidates
from ebm_grasp_ros.planning.problem import Problem

_OBSTACLE_REACH = 0.010  # m beyond the margin; descent seldom moves a hand further
_COVER_REACH = 0.09  # m around a grasp, within which something higher may rest on its object
_COVER_POINTS = 1000  # about this many of the targets' are read
_PLACES_STEP = 8  # places to avoid are padded to a multiple of this, so that the tensor's shape seldom changes
_NOWHERE = (0.0, 0.0, -footprints.FAR, 0.0)


@dataclass(frozen=True, eq=False)
class Hands:
    """N candidates during descent, as tensors on the device. The properties are in the support frame."""

    coordinates: torch.Tensor  # (N, 5): x, y, z, angle and opening, in the frame of each one's map
    map_index: torch.Tensor  # (N,)
    T_support_map: torch.Tensor  # (N, 4, 4)
    object_id: torch.Tensor  # (N,): of what is between the fingers at the start
    is_leader: torch.Tensor  # (N,) bool: it comes from last frame's best grasp
    cover: torch.Tensor  # (N,): how much higher (m) than its own top at the start the targets around it reach
    walls: torch.Tensor  # (N, W, 8): the gaps around the boxes near the start; see `footprints.nearest_walls`
    wanted_approach: torch.Tensor  # (N, 3): the user's preferences, in the support frame
    wanted_closing: torch.Tensor  # (N, 3)
    places: torch.Tensor  # (N, P, 4): centres and radii to avoid

    @property
    def position(self) -> torch.Tensor:
        """(N, 3): the point midway between the closed fingertips' ends. Its z is the height over the support."""
        return self._turned(self.coordinates[:, : Z + 1]) + self.T_support_map[:, :3, 3]

    @property
    def closing(self) -> torch.Tensor:
        """(N, 3): the unit vector along which the fingers close, the tips frame's +y."""
        angle = self.coordinates[:, ANGLE]
        return self._turned(torch.stack([angle.cos(), angle.sin(), torch.zeros_like(angle)], 1))

    @property
    def approach(self) -> torch.Tensor:
        """(N, 3): the unit vector along which the hand moves in. It is that of the map, so descent cannot turn it."""
        return -self.T_support_map[:, :3, 2]

    @property
    def opening(self) -> torch.Tensor:
        """(N,)"""
        return self.coordinates[:, OPENING]

    @property
    def T_support_tips(self) -> torch.Tensor:
        """(N, 4, 4)"""
        closing, approach = self.closing, self.approach
        columns = torch.stack([torch.linalg.cross(closing, approach), closing, approach, self.position], 2)
        return torch.cat([columns, self.T_support_map[:, 3:]], 1)

    def _turned(self, vectors: torch.Tensor) -> torch.Tensor:
        return (self.T_support_map[:, :3, :3] * vectors[:, None]).sum(2)


def hands_at(problem: Problem, starts: Candidates) -> Hands:
    """On the CPU."""
    preferences, terrain = problem.preferences, problem.maps.terrain
    walls = footprints.nearest_walls(
        terrain,
        footprints.box_table(problem.gripper, problem.maps.noise),
        starts.coordinates.astype(float),
        starts.map_index,
        problem.settings.margin,
        _OBSTACLE_REACH,
        footprints.scratch(terrain),
    )
    T_support_map = problem.maps.T_support_map[starts.map_index].astype(np.float32)
    padding = _PLACES_STEP - len(preferences.avoid) % _PLACES_STEP
    places = np.vstack([preferences.avoid, np.tile(_NOWHERE, (padding, 1))])

    def for_each(values: np.ndarray | None) -> torch.Tensor:
        values = np.zeros(3) if values is None else values
        return torch.as_tensor(values.astype(np.float32)[None].repeat(len(starts), axis=0))

    return Hands(
        coordinates=torch.as_tensor(starts.coordinates),
        map_index=torch.as_tensor(starts.map_index),
        T_support_map=torch.as_tensor(T_support_map),
        object_id=torch.as_tensor(starts.object_id),
        is_leader=torch.as_tensor(starts.is_leader),
        cover=torch.as_tensor(_cover(problem, starts, T_support_map)),
        walls=torch.as_tensor(walls),
        wanted_approach=for_each(preferences.approach),
        wanted_closing=for_each(preferences.closing),
        places=for_each(places),
    )


def _cover(problem: Problem, starts: Candidates, T_support_map: np.ndarray) -> np.ndarray:
    on_map = np.column_stack([starts.x, starts.y, starts.top, np.ones(len(starts))])
    tops = np.einsum("nij,nj->ni", T_support_map[:, :3], on_map)
    targets = problem.scene.targets
    some = np.ascontiguousarray(targets[:, :: targets.shape[1] // _COVER_POINTS + 1])
    return _height_over(tops.astype(np.float32), some, _COVER_REACH / problem.energy.zoom)


@compiled
def _height_over(tops: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    """For each of `tops` (N, 3), how far the highest of `points` (3, P) within `reach` in x and y is over it, or 0."""
    heights = np.zeros(len(tops), np.float32)
    for number, (x, y, z) in enumerate(tops):
        for point in range(points.shape[1]):
            over = points[2, point] - z
            if over > heights[number] and (points[0, point] - x) ** 2 + (points[1, point] - y) ** 2 < reach**2:
                heights[number] = over
    return heights
