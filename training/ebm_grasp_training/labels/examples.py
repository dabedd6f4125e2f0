"""The labelling network's examples: what it reads of a scene, and what it should answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ebm_grasp_ros.model.labeller import Role
from ebm_grasp_ros.perception.features import RISE_RIGHTWARDS, features
from ebm_grasp_ros.perception.thumbnail import SAMPLES_A_SIDE, Thumbnail, cell_samples, shrink
from ebm_grasp_training.labels import scenes
from ebm_grasp_training.labels.items import Stock
from ebm_grasp_training.labels.scenes import Shot, shoot, with_own_hand
from ebm_grasp_training.labels.sensor import Reading, scan, sense
from ebm_grasp_training.labels.stage import Stage

SHAPES = ((128, 176), (112, 208))  # thumbnails of 4:3 and of 16:9 images
VIEWS_A_SCENE = 2
_WRIST_CAMERA_SHARE = 0.06
_FLYING = 0.03  # of its depth: a cell this far from every true surface in it has no label
_HIDDEN_HEIGHT = 0.025  # m over the support, and
_HIDDEN_RISE = 0.012  # m over what is seen around: a hole that covers so much hides something
_SURROUNDINGS = np.ones((5, 5), np.uint8)


class _SetUp(NamedTuple):
    share: float  # of the scenes
    stage: Callable[[Generator, Stock], Stage]
    camera: Callable[[Generator, Stage, tuple[int, int]], tuple[np.ndarray, np.ndarray]]
    sensor: Callable[[Generator, Shot], Reading]


_SET_UPS = (
    _SetUp(0.83, scenes.random_stage, scenes.random_camera, sense),
    _SetUp(0.1, scenes.crowded_table, scenes.random_camera, sense),
    _SetUp(0.07, scenes.tray_of_parts, scenes.scanner_camera, scan),
)


class Example(NamedTuple):
    """Images of a thumbnail's shape. A weight of 0 marks a cell without an answer."""

    features: np.ndarray  # (rows, columns, features) float16
    roles: np.ndarray  # uint8
    role_weights: np.ndarray  # float16
    joins: np.ndarray  # (2, rows, columns) bool
    join_weights: np.ndarray
    hides: np.ndarray  # bool
    hide_weights: np.ndarray


def mirrored(example: Example) -> Example:
    """The example of the same view with left and right swapped."""
    inputs = example.features[:, ::-1].copy()
    inputs[..., RISE_RIGHTWARDS] = -_to_the_left(inputs[..., RISE_RIGHTWARDS])
    other = Example(inputs, *(image[..., ::-1].copy() for image in example[1:]))
    for rightwards, _ in (other.joins, other.join_weights):
        rightwards[:] = _to_the_left(rightwards)
    return other


def _to_the_left(image: np.ndarray) -> np.ndarray:
    """What relates a cell to that on its right belongs to the other of the two, once mirrored."""
    return np.pad(image[:, 1:], ((0, 0), (0, 1)))


def scene_examples(rng: Generator, stock: Stock, shape: tuple[int, int]) -> list[Example]:
    """A few views of one new scene."""
    size = (shape[1] * SAMPLES_A_SIDE, shape[0] * SAMPLES_A_SIDE)
    set_up = _SET_UPS[rng.choice(len(_SET_UPS), p=[each.share for each in _SET_UPS])]
    stage = set_up.stage(rng, stock)
    examples = []
    for _ in range(VIEWS_A_SCENE):
        k, pose = set_up.camera(rng, stage, size)
        on_wrist = rng.random() < _WRIST_CAMERA_SHARE
        shot = shoot(with_own_hand(rng, stage.bodies, k, pose, size) if on_wrist else stage.bodies, k, pose, size)
        examples.append(make_example(shot, set_up.sensor(rng, shot)))
    return examples


def make_example(shot: Shot, reading: Reading) -> Example:
    thumbnail = shrink(reading.depth, shot.k)
    owners, roles, known = true_cells(shot, reading, thumbnail)
    joins, join_weights = _joins(owners, roles, known)
    hides = _hides(shot, thumbnail)
    weights = _role_weights(owners, roles) * known
    holes = (thumbnail.depth == 0).astype(np.float32)
    narrowness = 1.15 - cv2.blur(holes, (15, 15))  # the middle of a vast hole cannot be known, and seldom matters
    hide_weights = 2 * holes * narrowness * np.where(hides, 2.0, 1.0)
    halves = (array.astype(np.float16) for array in (features(thumbnail), weights, join_weights, hide_weights))
    inputs, weights, join_weights, hide_weights = halves
    return Example(inputs, roles, weights, joins, join_weights, hides, hide_weights)


def true_cells(shot: Shot, reading: Reading, thumbnail: Thumbnail) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's body and role, from the true surface nearest to its depth; and whether there is such a surface."""
    shape = thumbnail.depth.shape
    errors = np.abs(cell_samples(shot.depth, shape) - thumbnail.depth)
    owners = np.take_along_axis(cell_samples(shot.owners, shape), errors.argmin(0)[None], axis=0)[0]
    on_surface = errors.min(0) < _FLYING * thumbnail.depth
    false = cell_samples(reading.false, shape).any(0) & ~on_surface & (thumbnail.depth > 0)
    return owners, np.where(false, np.uint8(Role.NOISE), shot.roles[owners]), on_surface | false


def _role_weights(owners: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """A small object counts nearly as much as a large one, and so does the thin end of a fixed thing."""
    areas = np.bincount(owners.ravel() + 1)[owners + 1]
    smallness = np.sqrt(200 / areas).clip(0.7, 3)
    is_structure = ((roles == Role.FIXED) | (roles == Role.LIMB)).astype(np.float32)
    thinness = 1 - cv2.blur(is_structure, (13, 13))
    by_role = [0.4, 0.5 + 3 * thinness, 1 + 5 * thinness, smallness, 4.0]
    return np.choose(roles, by_role)


def _joins(owners: np.ndarray, roles: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Only joins between raised things matter, and most of all the rare ones that part two objects."""
    joins, weights = np.zeros((2, *owners.shape), bool), np.zeros((2, *owners.shape))
    raised, loose = known & (roles != Role.SUPPORT), roles == Role.LOOSE
    rightwards, downwards = (np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1, :], np.s_[1:, :])
    for axis, (here, there) in enumerate([rightwards, downwards]):
        same = (owners[here] == owners[there]) & (roles[here] == roles[there])
        importance = np.where(loose[here] | loose[there], 1.0, 0.15) * np.where(same, 1.0, 3.0)
        joins[axis][here], weights[axis][here] = same, importance * raised[here] * raised[there]
    return joins, weights


def _hides(shot: Shot, thumbnail: Thumbnail) -> np.ndarray:
    shape = thumbnail.depth.shape
    true_depth = cell_samples(shot.depth, shape)[0]
    true_height = cell_samples(shot.heights(shot.depth), shape)[0]
    seen_height = np.where(thumbnail.depth > 0, thumbnail.heights(shot.T_world_camera[2]), np.float32(0))
    stands_out = (true_height > _HIDDEN_HEIGHT) & (true_height > cv2.dilate(seen_height, _SURROUNDINGS) + _HIDDEN_RISE)
    within_range = (true_depth > 0) & (true_depth < thumbnail.depth.max())
    return stands_out & within_range & (thumbnail.depth == 0)
