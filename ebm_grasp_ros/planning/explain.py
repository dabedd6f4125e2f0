"""The energy behind a plan, over the whole scene. Only pictures need it."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ebm_grasp_ros.core.grasp import Explanation
from ebm_grasp_ros.core.settings import Settings
from ebm_grasp_ros.model.energy import Energy
from ebm_grasp_ros.model.maps import CELL, OPENING
from ebm_grasp_ros.planning.heightmap import EMPTY
from ebm_grasp_ros.planning.raster import square
from ebm_grasp_ros.planning.scene import Scene
from ebm_grasp_ros.planning.search import Chains

_POINTS, _ANGLES, _DEPTH = 500, 6, 0.02


class Trace(NamedTuple):
    """What a plan keeps, to be explained later."""

    scene: Scene
    chains: Chains | None = None
    maps: np.ndarray | None = None  # (C,) of each chain


@torch.inference_mode()
def explain(trace: Trace | None, energy: Energy, settings: Settings, device: torch.device) -> Explanation:
    """At each point of a grid over the targets: the lowest energy of a vertical grasp, over a few angles."""
    poses, widths, scores = np.empty((0, 1, 4, 4)), np.empty((0, 1)), np.empty((0, 1))
    if trace is None:
        return Explanation(np.empty((0, 0, 3)), np.empty((0, 0)), poses, widths, scores)
    maps, gripper, T_camera_support = trace.scene.maps, settings.gripper, trace.scene.T_camera_support
    if trace.chains is not None and trace.maps is not None:
        paths, scores = trace.chains.paths, trace.chains.scores
        poses = maps.poses(paths.reshape(-1, 5), trace.maps.repeat(paths.shape[1])).reshape(*paths.shape[:2], 4, 4)
        poses, widths = T_camera_support @ poses @ gripper.T_tips_tool, paths[..., OPENING]

    near = cv2.dilate(maps.target[0], square(7))
    step = max(2, math.ceil(math.sqrt(np.count_nonzero(near > EMPTY) / _POINTS)))
    near = near[::step, ::step]
    rows, columns = np.indices(near.shape) * (step * CELL)
    drape = np.maximum(maps.layers[0, 0, ::step, ::step], near) + 0.001
    T = T_camera_support @ maps.T_support_map[0]
    points = np.stack([columns, rows, drape], -1) @ T[:3, :3].T + T[:3, 3]

    on = near > EMPTY
    grasps = np.empty((_ANGLES, np.count_nonzero(on), 5), np.float32)
    grasps[..., :3] = np.stack([columns[on], rows[on], np.maximum(near[on] - _DEPTH, settings.margin + 0.002)], 1)
    grasps[..., 3], grasps[..., 4] = np.arange(_ANGLES)[:, None] * np.pi / _ANGLES, 0.9 * gripper.max_opening
    field, tensors = np.full(near.shape, np.nan), maps.tensors(device)
    if on.any():
        index = torch.zeros(grasps.shape[1], dtype=torch.long, device=device)
        turns = [energy.landscape(tensors, gripper, g, index).energy(g) for g in torch.from_numpy(grasps).to(device)]
        field[on] = torch.stack(turns).amin(0).cpu().numpy()
    return Explanation(points, field, poses, widths, scores)
