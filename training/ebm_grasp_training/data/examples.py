"""Derive a network's training examples from a scene, through the planner's own maps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from ebm_grasp_ros.core.errors import GraspError
from ebm_grasp_ros.core.frame import Frame
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.model.energy import PATCH, Energy, Geometry
from ebm_grasp_ros.perception import view as perception
from ebm_grasp_ros.perception.build import unlabelled_scene
from ebm_grasp_ros.perception.scene import FINE_SPACING, Scene
from ebm_grasp_ros.planning.approaches import VERTICAL
from ebm_grasp_ros.planning.candidates import Candidates
from ebm_grasp_ros.planning.maps import HeightMaps, build_maps
from ebm_grasp_ros.planning.room import measure_room
from ebm_grasp_ros.planning.schedule import ZOOM
from ebm_grasp_training.records import Outcome, SceneRecord, View

EXAMPLES_VERSION = 7  # raise it when the same record gives other examples; caches are keyed by it
LABEL_MARGIN = 0.002
VERTICAL_COSINE = 0.9999  # an approach this near to straight down counts as vertical
_AXIS_DECIMALS = 3  # approaches that agree to this many share a map
_SMALL_HEIGHT, _SMALL_OPENING = 0.025, 0.05  # m, of the fingertips on a small part
_REPEATS_KEPT = 0.3  # of the blocked attempts that a later view shows to be blocked again


class Examples(NamedTuple):
    """N examples."""

    patch: np.ndarray  # (N, 32, 32) float16
    vector: np.ndarray  # (N, k) float32
    held: np.ndarray  # (N,) bool
    planned: np.ndarray  # (N,) bool


def scene_of(view: View, small_parts: bool = False) -> Scene:
    """What `view` shows over the world's z = 0, all of it called loose. The scene's common frame is the world."""
    floor = view.T_world_camera[2]
    return unlabelled_scene(perception.View(Frame(view.depth, view.k), view.T_world_camera), floor, small_parts)


def place_on_maps(
    scene: Scene, T_world_tips: np.ndarray, widths: np.ndarray, gripper: Gripper, geometry: Geometry
) -> tuple[HeightMaps, Candidates]:
    """A map for each distinct approach among N grasps, and the grasps on them."""
    poses = scene.T_support_common @ T_world_tips
    axes = -poses[:, :3, 2]
    axes[axes[:, 2] > VERTICAL_COSINE] = VERTICAL
    rounded = axes.round(_AXIS_DECIMALS) + 0.0  # adding turns -0 into 0
    _, first, map_index = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    maps = build_maps(scene, axes[first], poses[:, :3, 3].T.astype(np.float32), gripper, geometry)
    return maps, Candidates.from_poses(maps, poses, widths, map_index.ravel())


def derive_examples(energy: Energy, record: SceneRecord, rng: np.random.Generator) -> Examples:
    """Every attempt, as each view shows it.

    A grasp counts as held only if the view also shows room for its fingers, so that descent keeps out of hidden space.
    Attempts that only the palm or the wrist spoilt are left out, since a patch does not show why.
    """
    gripper = record.gripper
    energy.check_hand(gripper)
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    was_blocked = record.outcomes == Outcome.BLOCKED
    parts = [_no_examples(energy)]
    for number, view in enumerate(record.views if len(record.widths) else []):
        try:
            scene = scene_of(view, _has_small_parts(record))
        except GraspError:  # such as a camera inside a wall
            continue
        shown = energy.magnified(ZOOM) if scene.spacing <= FINE_SPACING else energy
        maps, attempts = place_on_maps(scene, record.T_world_tips, record.widths, gripper, shown.geometry)
        room = measure_room(maps, gripper, LABEL_MARGIN / shown.zoom, attempts)
        fingers_fit = ~room.blocks_fingers(attempts.z)

        keep = ~(was_blocked & fingers_fit & room.blocks_body(attempts.z))
        if number > 0:
            repeats = was_blocked & ~fingers_fit
            keep &= ~repeats | (rng.random(len(keep)) < _REPEATS_KEPT)
        if not keep.any():
            continue
        grasps, index = torch.from_numpy(attempts.coordinates[keep]), torch.from_numpy(attempts.map_index[keep])
        patch, vector = shown.examples(maps.tensors(torch.device("cpu")), gripper, grasps, index, generator)
        held = (record.outcomes == Outcome.HELD) & fingers_fit
        planned = record.planned & (number == 0)
        parts.append(Examples(patch.half().numpy(), vector.numpy(), held[keep], planned[keep]))
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _has_small_parts(record: SceneRecord) -> bool:
    """Whether most attempts are low and narrow. Their outcomes must have no say, or magnifying would give them away."""
    is_small = (record.T_world_tips[:, 2, 3] < _SMALL_HEIGHT) & (record.widths < _SMALL_OPENING)
    return bool(is_small.mean() > 0.5)


def _no_examples(energy: Energy) -> Examples:
    patch = np.empty((0, PATCH, PATCH), np.float16)
    vector = np.empty((0, energy.vector_size), np.float32)
    return Examples(patch, vector, np.empty(0, bool), np.empty(0, bool))
