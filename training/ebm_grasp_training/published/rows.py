"""Data like the author's: single objects without noise, and a few grasps on each, drawn in many views.

As in Dex-Net, a row is one grasp in one view. Each row has a split key of its own.
"""

from __future__ import annotations

import dataclasses
import functools
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ebm_grasp_ros.core.errors import DataError, NoGraspError
from ebm_grasp_ros.model.crop import PatchGeometry
from ebm_grasp_ros.model.maps import CELL
from ebm_grasp_ros.planning.ranking import TWIN_ANGLE, TWIN_DISTANCE
from ebm_grasp_ros.planning.room import measure_room
from ebm_grasp_training import parallel
from ebm_grasp_training.data import store
from ebm_grasp_training.data.dexnet import GRIPPER
from ebm_grasp_training.data.examples import LABEL_MARGIN, place_on_maps, scene_of
from ebm_grasp_training.proposals import guesses
from ebm_grasp_training.records import Outcome, SceneRecord, View
from ebm_grasp_training.settings import Experiment
from ebm_grasp_training.sim.camera import intrinsics, look_at
from ebm_grasp_training.sim.scenes import make_scene
from ebm_grasp_training.sim.world import World

HELD_SHARE = 0.2
_SIZE = (80, 80)  # wider than a reference patch, so that the default energy has its whole reach in view
_K = intrinsics(175 / _SIZE[0], _SIZE)  # 4 mm a pixel at 0.7 m
_DISTANCE, _TILT_DEG = (0.65, 0.75), (0.1, 5.0)
_ROLL = 0.2  # radians each way; the object stays mostly upright in the image
_FRICTION = 0.5
_MOST_TRIES = 100
_ROOM = LABEL_MARGIN + CELL / 2  # a row's own map has its cells in other places
_PALM_ROOM = 0.005  # m


def write_rows(out: Path, objects: range, settings: Experiment, workers: int) -> None:
    """A shard for each of `objects` that has none yet."""
    with parallel.progress(f"draw {out.name}", len(objects), "object") as bar:
        for _ in parallel.map_if_worthwhile(functools.partial(_write_object, out, settings), objects, workers):
            bar.update()


def _write_object(out: Path, settings: Experiment, number: int) -> None:
    path = out / f"object-{number:05d}.h5"
    source = dataclasses.asdict(settings) | {"command": "experiment", "epochs": None}  # all that shapes the data
    if not path.exists():
        records = object_rows(np.random.default_rng([settings.seed, number, 0]), settings.grasps, settings.views)
        keys = [store.split_key(f"object {settings.seed} {number} row {row}") for row in range(len(records))]
        store.write_shard(path, records, keys, source)
    store.check_source(path, store.read_header(path), source)


def object_rows(rng: Generator, grasps: int, views: int) -> list[SceneRecord]:
    """`grasps` x `views` rows of one new object. One that lacks enough good or bad grasps is passed over."""
    for _ in range(_MOST_TRIES):
        world = make_scene(rng, "single", GRIPPER)
        seen = [_view(rng, world) for _ in range(views)]
        if world.remaining and (attempts := _attempts(rng, world, seen, grasps)):
            break
    else:
        raise DataError(f"none of {_MOST_TRIES} objects had {grasps} such grasps; ask for fewer")
    widths, planned = np.array([GRIPPER.max_opening]), np.zeros(1, bool)
    return [
        SceneRecord([view], GRIPPER, pose[None], widths, np.array([outcome], np.uint8), planned)
        for pose, outcome in attempts
        for view in seen
    ]


def _attempts(rng: Generator, world: World, views: list[View], count: int) -> list[tuple[np.ndarray, Outcome]] | None:
    """Vertical grasps with the hand wide open, since the reference network has no opening."""
    try:
        poses = guesses(rng, views[0], GRIPPER, max_tilt_deg=0).T_world_tips
    except NoGraspError:
        return None
    held = round(HELD_SHARE * count)
    wanted = {True: held, False: count - held}
    attempts: list[tuple[np.ndarray, Outcome]] = []
    deepest = world.surface(0)[..., 2].max() - GRIPPER.finger_length + _PALM_ROOM  # no patch shows a palm's collision
    poses = poses[poses[:, 2, 3] > deepest]
    if len(poses) < count:
        return None
    for pose, has_room in zip(poses, np.all([_has_room(view, poses) for view in views], axis=0), strict=True):
        if any(_are_alike(pose, other) for other, _ in attempts):
            continue
        outcome = world.attempt(pose, GRIPPER.max_opening, _FRICTION)
        if outcome == Outcome.HELD and not has_room:  # it would count as held in some views and not in others
            continue
        if wanted[outcome == Outcome.HELD]:
            wanted[outcome == Outcome.HELD] -= 1
            attempts.append((pose, outcome))
        if len(attempts) == count:
            return attempts
    return None


def _are_alike(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether the planner would call two vertical grasps twins. Pixels of 4 mm hardly tell those apart."""
    is_near = np.linalg.norm(one[:3, 3] - other[:3, 3]) < TWIN_DISTANCE
    return bool(is_near and abs(one[:3, 1] @ other[:3, 1]) > np.cos(TWIN_ANGLE))


def _has_room(view: View, poses: np.ndarray) -> np.ndarray:
    widths = np.full(len(poses), GRIPPER.max_opening)
    maps, grasps = place_on_maps(scene_of(view), poses, widths, GRIPPER, PatchGeometry())
    return ~measure_room(maps, GRIPPER, _ROOM, grasps).blocks_fingers(grasps.z)


def _view(rng: Generator, world: World) -> View:
    azimuth = rng.uniform(0, 2 * np.pi)
    roll = azimuth + rng.uniform(-_ROLL, _ROLL)  # undoes the turn that the azimuth gives the image
    T_world_camera = look_at(world.centres[0], rng.uniform(*_DISTANCE), rng.uniform(*_TILT_DEG), azimuth, roll)
    return View(world.render(_K, T_world_camera, _SIZE)[0], _K, T_world_camera)
