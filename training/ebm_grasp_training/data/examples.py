"""Derive a network's training examples from a scene, through the planner's own maps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from ebm_grasp_ros.core.errors import GraspError
from ebm_grasp_ros.core.frame import Frame
from ebm_grasp_ros.model.energy import PATCH, Energy
from ebm_grasp_ros.model.maps import Z
from ebm_grasp_ros.planning.approaches import VERTICAL
from ebm_grasp_ros.planning.cloud import Cloud, lift
from ebm_grasp_ros.planning.collisions import clearance
from ebm_grasp_ros.planning.heightmap import project
from ebm_grasp_ros.planning.scene import check_support
from ebm_grasp_training.records import Outcome, SceneRecord, View

EXAMPLES_VERSION = 2  # raise it when the same record gives other examples; caches are keyed by it
LABEL_MARGIN = 0.002


class Examples(NamedTuple):
    """N examples."""

    patch: np.ndarray  # (N, 32, 32) float16
    vector: np.ndarray  # (N, k) float32
    held: np.ndarray  # (N,) bool
    planned: np.ndarray  # (N,) bool


def lift_view(view: View) -> Cloud:
    """A view's points over the world's z = 0."""
    return lift(Frame(view.depth, view.k), check_support(view.T_world_camera[2]))


def derive_examples(energy: Energy, record: SceneRecord, rng: np.random.Generator) -> Examples:
    """Every attempt, as each view shows it.

    A grasp counts as held only if the view also shows room for its fingers, so that descent keeps out of hidden space.
    Attempts that only the palm or the wrist spoilt are left out, since a patch does not show why.
    """
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    parts = []
    for number, view in enumerate(record.views if len(record.widths) else []):
        try:
            cloud = lift_view(view)
        except GraspError:  # such as a camera inside a wall
            continue
        poses = cloud.T_support_camera @ np.linalg.inv(view.T_world_camera) @ record.T_world_tips
        against = np.where(poses[:, 2:3, 2] < -0.9999, VERTICAL, -poses[:, :3, 2])
        _, first, index = np.unique(against.round(3) + 0.0, axis=0, return_index=True, return_inverse=True)
        index, focus = index.ravel(), poses[:, :3, 3].T.astype(np.float32)
        maps = project(cloud, np.zeros(cloud.measured, np.uint8), against[first], focus, record.gripper)
        grasps = maps.grasps(poses, record.widths, index)
        faults = clearance(maps, record.gripper, LABEL_MARGIN, grasps, index).faults(grasps[:, Z])
        no_room, blocked = faults["fingers blocked"], record.outcomes == Outcome.BLOCKED
        keep = ~(blocked & ~no_room & faults["palm or wrist blocked"])
        if number:  # other views mostly repeat that a blocked grasp is blocked
            keep &= ~(blocked & no_room) | (rng.random(len(keep)) < 0.3)
        if keep.any():
            inputs = torch.from_numpy(grasps[keep]), torch.from_numpy(index[keep])
            patch, vector = energy.examples(maps.tensors(torch.device("cpu")), record.gripper, *inputs, generator)
            held, planned = (record.outcomes == Outcome.HELD) & ~no_room, record.planned & (number == 0)
            parts.append((patch.half().numpy(), vector.numpy(), held[keep], planned[keep]))
    if not parts:
        none = np.empty(0, bool)
        return Examples(
            np.empty((0, PATCH, PATCH), np.float16), np.empty((0, energy.vector_size), np.float32), none, none
        )
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))
