"""Make one scene, look at it, and try grasps in it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from ebm_grasp_ros.core.errors import GraspError
from ebm_grasp_ros.core.gripper import TRAINED_RANGES, Gripper
from ebm_grasp_ros.core.presets import PRESETS
from ebm_grasp_ros.planning.planner import Planner
from ebm_grasp_training.proposals import Proposals, guesses, planners_own
from ebm_grasp_training.records import SceneRecord, View
from ebm_grasp_training.sim.camera import random_camera
from ebm_grasp_training.sim.noise import add_noise, add_ripples
from ebm_grasp_training.sim.objects import procedural
from ebm_grasp_training.sim.scenes import make_scene
from ebm_grasp_training.sim.shapes import Shape
from ebm_grasp_training.sim.world import World

LAYOUTS = {"single": 0.1, "pile": 0.43, "packed": 0.12, "bin": 0.18, "bin_walls": 0.1, "upright": 0.07}
NOISES = {"stereo": 0.6, "tof": 0.22, "clean": 0.18}
ENDGAMES = 0.4  # the share of scenes whose easy objects are gone
OVERSIZED = 0.25  # the share of piles with objects that may be too wide for the hand
RIPPLED = 0.2  # the share of views from a sensor that sees mounds in a flat table
STEEP = 0.35  # the share of other scenes that are planned on from a steep camera
VIEW_SIZE = (320, 240)
SIMULATED, SCREENED = 32, 24  # attempts a scene that need dynamics, and that geometry alone settles
FRICTION, HAND_ERROR = (0.25, 0.8), 0.0012


def label_scene(rng: Generator, planner: Planner | None, shapes: Sequence[Shape] | None = None) -> SceneRecord:
    """Try geometric guesses and, given a planner, the grasps that it offers and passes on its descent."""
    gripper, layout = _random_gripper(rng), _draw(rng, LAYOUTS)
    if shapes is not None and layout in ("packed", "upright"):
        layout = "pile"  # the user's objects may not stand
    if shapes is None and layout in ("single", "pile"):
        shapes = _harder_shapes(rng, gripper.max_opening)
    world = make_scene(rng, layout, gripper, shapes=shapes, distractors=rng.random() < 0.25)
    upright = layout == "upright"
    tilted = upright or rng.random() < (0.7 if layout == "bin_walls" else 0.15)
    max_tilt_deg = tilted * (90.0 if upright or rng.random() < 0.25 else 45.0)
    camera = random_camera(rng, rng.uniform(40, 65) if upright or rng.random() < STEEP else None, size=VIEW_SIZE)
    if planner is not None:
        planner = planner.with_settings(gripper=gripper, max_tilt_deg=max_tilt_deg, min_score=0.0, chains=24)
        if rng.random() < ENDGAMES:
            _take_easy_objects(world, planner, _look(rng, world, *camera))
    cameras = [camera, *(random_camera(rng, tilt, size=VIEW_SIZE) for tilt in (rng.uniform(0, 25), None))]
    views = [_look(rng, world, *camera) for camera in cameras]

    proposals: list[Proposals] = []
    try:
        if planner is not None:
            proposals += planners_own(rng, planner, views[0])
        proposals.append(guesses(rng, views[0], gripper, max_tilt_deg))
    except GraspError:  # such as a camera inside a wall
        pass
    return SceneRecord(views, gripper, *_try(rng, world, proposals))


def _draw(rng: Generator, shares: dict[str, float]) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


def _random_gripper(rng: Generator) -> Gripper:
    share = rng.random()
    if share < 0.25:
        return Gripper()
    if share < 0.8:
        return PRESETS[str(rng.choice(list(PRESETS)))]
    size = {name: rng.uniform(*bounds) for name, bounds in TRAINED_RANGES.items()}
    size["tip_advance"] = min(size["tip_advance"], 0.4 * size["finger_length"]) * (rng.random() < 0.4)
    palm_length = size["max_opening"] + 2 * size["finger_thickness"] + rng.uniform(0, 0.03)
    return Gripper(**size, palm_length=palm_length, palm_width=rng.uniform(0.04, 0.08))


def _harder_shapes(rng: Generator, opening: float) -> list[Shape]:
    """Objects for a pile: some rounded, shallow or tapering and, at times, some too wide for the hand."""
    kinds = [None] * 7 + ["cushion"] * 2 + [str(rng.choice(["cushion", "dish", "flask", "flask"]))]
    shapes = [procedural(rng, kind, opening) for kind in kinds]
    if rng.random() < OVERSIZED:
        shapes[:5] = [procedural(rng, kind, 3 * opening) for kind in ("box", "box", "cylinder", None, None)]
    return shapes


def _take_easy_objects(world: World, planner: Planner, view: View) -> None:
    """A planner takes the easy objects first, and fails on those that are left. Skip ahead to them."""
    with contextlib.suppress(GraspError):
        plan = planner.with_settings(max_grasps=24).plan(view.depth, view.k, support=view.T_world_camera[2])
        T_tool_tips = world.gripper.T_tool_tips
        jaws = [world.between(view.T_world_camera @ grasp.pose @ T_tool_tips, grasp.width) for grasp in plan.grasps]
        easiest_first = list(dict.fromkeys(np.concatenate(jaws).tolist())) if jaws else []
        if taken := easiest_first[: world.remaining - 2 + (world.remaining < 4)]:
            world.remove(taken)


def _look(rng: Generator, world: World, k: np.ndarray, T_world_camera: np.ndarray) -> View:
    depth = add_noise(rng, world.render(k, T_world_camera, VIEW_SIZE)[0], k, _draw(rng, NOISES), rng.uniform(0.4, 1.6))
    return View(add_ripples(rng, depth, k) if rng.random() < RIPPLED else depth, k, T_world_camera)


def _try(rng: Generator, world: World, proposals: list[Proposals]) -> tuple[np.ndarray, ...]:
    """Poses, openings, outcomes and whether each was offered.

    Offered grasps run as the benchmark runs them, since scores are calibrated on them. The rest meet a worse world,
    with slippery fingers and a hand that lands slightly off, so that the energy tells good grasps from the best.
    """
    rows = []
    left = {True: min(SIMULATED, 14 * world.remaining), False: SCREENED}
    for group in proposals:
        for pose, width, has_room in zip(group.T_world_tips, group.widths, group.has_room, strict=True):
            landed = pose.copy()
            if not group.planned:
                landed[:3, 3] += rng.normal(0, HAND_ERROR, 3).clip(-2 * HAND_ERROR, 2 * HAND_ERROR)
            outcome = world.screen(landed, width)
            needs_dynamics = outcome is None
            if not left[needs_dynamics] or (needs_dynamics and not has_room):
                continue
            left[needs_dynamics] -= 1
            if outcome is None:
                outcome = world.attempt(landed, width, None if group.planned else rng.uniform(*FRICTION))
            rows.append((pose, width, outcome, group.planned))
    poses, widths, outcomes, planned = zip(*rows, strict=True) if rows else ((),) * 4
    return np.reshape(poses, (-1, 4, 4)), np.array(widths, float), np.array(outcomes, np.uint8), np.array(planned, bool)
