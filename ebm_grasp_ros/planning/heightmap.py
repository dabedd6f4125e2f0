"""Project a cloud along each approach direction. From here on, nothing depends on the camera's lens or distance."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.crop import patch_reach
from ebm_grasp_ros.model.maps import ANGLE, CELL, Maps
from ebm_grasp_ros.planning.cloud import UNSEEN, Cloud
from ebm_grasp_ros.planning.raster import at_least, cell_index, raise_to, square
from ebm_grasp_ros.planning.targets import FOREIGN, NOISE, TARGET

EMPTY = -1.0
TARGET_FREE_RIM = 0.095  # of every map: less than a patch reaches
_HIDDEN = 3  # a fourth kind of point
_ARM_REACH = 0.35  # how far around the targets a tilted approach looks for hidden space


@dataclass(frozen=True, eq=False)
class HeightMaps:
    """M maps, as `model.maps` defines them, each (H, W)."""

    T_support_map: np.ndarray  # (M, 4, 4)
    camera_height: float
    layers: np.ndarray  # (M, 2, H, W): seen and upper, as in `Maps`
    target: np.ndarray  # (M, H, W): the highest point of a target, or EMPTY
    foreign: np.ndarray  # (M, H, W): the highest point of something that must not be grasped, or EMPTY
    padded: np.ndarray  # (M, H, W): the upper layer, grown by a cell

    def tensors(self, device: torch.device) -> Maps:
        """What an energy needs, on its device."""
        T = self.T_support_map
        camera = (([0, 0, self.camera_height] - T[:, None, :3, 3]) @ T[:, :3, :3])[:, 0]
        arrays = self.layers, camera.astype(np.float32), T[:, 2].astype(np.float32)
        return Maps(*(torch.from_numpy(array).to(device) for array in arrays))

    def poses(self, grasps: np.ndarray, index: np.ndarray) -> np.ndarray:
        """T_support_tips (N, 4, 4) of `grasps` (N, 5) on the maps `index` (N,)."""
        cos, sin = np.cos(grasps[:, ANGLE], dtype=float), np.sin(grasps[:, ANGLE], dtype=float)
        T = np.zeros((len(grasps), 4, 4))
        T[:, 0, 0], T[:, 1, 0], T[:, 0, 1], T[:, 1, 1] = -sin, cos, cos, sin
        T[:, 2, 2], T[:, 3, 3], T[:, :3, 3] = -1, 1, grasps[:, :3]
        return np.asarray(self.T_support_map[index] @ T)

    def grasps(self, T_support_tips: np.ndarray, widths: np.ndarray, index: np.ndarray) -> np.ndarray:
        """The inverse of `poses`, for poses that approach along their map."""
        T = np.linalg.inv(self.T_support_map)[index] @ T_support_tips
        return np.column_stack([T[:, :3, 3], np.arctan2(T[:, 1, 1], T[:, 0, 1]), widths]).astype(np.float32)


def project(cloud: Cloud, kinds: np.ndarray, axes: np.ndarray, focus: np.ndarray, gripper: Gripper) -> HeightMaps:
    """One map for each of `axes` (M, 3), unit vectors against the approach, with room for a hand at `focus` (3, F).

    `kinds` holds TARGET, FOREIGN or NOISE for each measured point.
    """
    rotations = np.array([_upright_frame(*axis) for axis in axes.tolist()], np.float32)
    hand = max(np.hypot(gripper.palm_length, gripper.palm_width) / 2, gripper.wrist_width / 2**0.5)
    reach = max(patch_reach(gripper), hand + 0.02) + 0.015
    spread = rotations[:, :2] @ focus
    origins = spread.min(2) - reach
    columns, rows = (((spread.max(2) + reach - origins) / CELL).max(0).astype(int) + 2).tolist()
    T_support_map = np.tile(np.eye(4), (len(axes), 1, 1))
    T_support_map[:, :3, :3] = rotations.transpose(0, 2, 1)
    T_support_map[:, :3, 3] = (origins[:, None] @ rotations[:, :2])[:, 0]

    tilted = axes[:, 2] < 1 - 1e-9
    around = _ARM_REACH if tilted.any() else reach
    veil = cloud.veil(focus[:2].min(1) - around, focus[:2].max(1) + around, sideways=bool(tilted.any()))
    points = np.concatenate([cloud.points, veil], 1)
    offset = np.full(points.shape[1], _HIDDEN * rows * columns)
    np.multiply(kinds, rows * columns, offset[: cloud.measured], dtype=np.int64)

    tops = np.full((len(axes), 4, rows, columns), EMPTY, np.float32)
    layers = np.empty((len(axes), 2, rows, columns), np.float32)
    padded = np.empty((len(axes), rows, columns), np.float32)
    for i, (top, (seen, upper)) in enumerate(zip(tops, layers, strict=True)):
        local = rotations[i] @ points if tilted[i] else points
        cells = cell_index(local[:2], origins[i], CELL, (rows, columns))
        raise_to(top, cells + offset, local[2])
        surface = np.maximum(np.maximum(top[NOISE], top[TARGET], out=top[NOISE]), top[FOREIGN], out=top[NOISE])
        # Points can be farther apart than cells, which leaves pinholes.
        cv2.morphologyEx(np.maximum(surface, top[_HIDDEN], out=top[_HIDDEN]), cv2.MORPH_CLOSE, square(3), upper)
        cv2.morphologyEx(surface, cv2.MORPH_CLOSE, square(3), seen)
        if tilted[i]:
            floor = _tilted_floor(T_support_map[i, 2], rows, columns, cloud.noise)
        else:
            ground = cloud.ground(origins[i], CELL, (rows, columns), UNSEEN)
            cv2.copyTo(ground, ((ground == UNSEEN) & (upper == EMPTY)).view(np.uint8), upper)
            upper.put(cells[: cloud.measured][cloud.cut], UNSEEN)  # what the view cuts may go on upwards
            upper.clip(0, np.inf, out=upper)
            floor = _level_floor(ground, cloud.raised)
        np.maximum(seen, floor, out=seen)
        np.maximum(upper, floor, out=upper)
        cv2.dilate(upper, square(3), padded[i])
    target, foreign = (np.ascontiguousarray(tops[:, kind]) for kind in (TARGET, FOREIGN))
    return HeightMaps(T_support_map, float(cloud.T_support_camera[2, 3]), layers, target, foreign, padded)


def _upright_frame(x: float, y: float, z: float) -> list[list[float]]:
    """The rows are the axes of the frame that the shortest turn of z onto (x, y, z) gives."""
    s = 1 / (1 + z)
    return [[1 - x * x * s, -x * y * s, -x], [-x * y * s, 1 - y * y * s, -y], [x, y, z]]


def _level_floor(ground: np.ndarray, raised: float) -> np.ndarray:
    """The support with its gentle warps. Under and behind a raised thing it is hidden, and taken to be flat."""
    return cv2.blur(at_least(cv2.threshold(ground, raised, 0, cv2.THRESH_TOZERO_INV)[1], -raised), (3, 3))


def _tilted_floor(plane: np.ndarray, rows: int, columns: int, noise: float) -> np.ndarray:
    a, b, c, d = plane.tolist()
    scale = -1 / max(c, 0.01)
    x, y = (np.arange(n, dtype=np.float32) * (slope * CELL * scale) for n, slope in ((columns, a), (rows, b)))
    return np.asarray((x + (y + (d - noise) * scale)[:, None]).clip(EMPTY, UNSEEN))
