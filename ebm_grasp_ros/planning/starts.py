"""From guesses, and last frame's grasps, to the starts that are worth the energy's time."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from ebm_grasp_ros.core.grasp import Grasp
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.core.timing import stage
from ebm_grasp_ros.model.maps import ANGLE, X, Y, Z
from ebm_grasp_ros.planning import footprints
from ebm_grasp_ros.planning.candidates import MIN_OPENING, Candidates
from ebm_grasp_ros.planning.checks import Fault, Trial, count_faults, out_of_view, two_objects
from ebm_grasp_ros.planning.effort import Look
from ebm_grasp_ros.planning.maps import TARGET_FREE_RIM, HeightMaps
from ebm_grasp_ros.planning.problem import Problem
from ebm_grasp_ros.planning.room import Room

Guesser = Callable[[HeightMaps, Gripper, float, range], Candidates]  # like `guesses.find_guesses`

_SHALLOWEST_GRIP = 3.0  # times the least grip: a guess that is deeper is raised no further to make room
_ABOVE_LIMIT = 0.0002  # descent stops this short of a z that fails a check


@stage("starts")
def choose_starts(
    problem: Problem, guess: Guesser, look: Look, previous: Sequence[Grasp], removed: Counter[Fault]
) -> Candidates:
    """`previous`, then guesses moved to where the whole hand fits. Those that are dropped are counted in `removed`."""
    guesses = guess(problem.maps, problem.gripper, problem.settings.margin, look.seeds)
    if too_wide := max(len(look.seeds) - len(guesses), 0):
        removed[Fault.TOO_WIDE] += too_wide
    if not problem.gripper.is_symmetric:
        guesses = _with_half_turns(guesses)
    starts = _where_the_hand_fits(problem, guesses, look.effort.starts, removed)
    if previous:
        starts = Candidates.join([_carry_over(problem, previous), starts])
    if not len(starts):
        return starts

    # Last frame's grasps may be blocked now. That is no reason to drop them: descent can mend it.
    trial = Trial(problem, starts, np.ones(len(starts)))
    room = trial.room
    failures = {
        Fault.EMPTY: np.isinf(room.target),
        Fault.BODY_BLOCKED: room.blocks_body(room.highest),
        Fault.FOREIGN: room.holds_foreign(room.highest),
        Fault.TWO_OBJECTS: two_objects(trial),
        Fault.OUT_OF_VIEW: out_of_view(trial),
    }
    hopeful = count_faults(failures, removed)

    lowest_z = _lowest_z(problem, starts, room)
    coordinates = starts.coordinates.copy()
    coordinates[:, Z] = np.maximum(starts.z, lowest_z)
    known = {"lowest_z": lowest_z, "object_id": room.object_id, "top": room.target}
    return dataclasses.replace(starts, coordinates=coordinates, **known)[hopeful]


def _with_half_turns(guesses: Candidates) -> Candidates:
    """Each guess, and after it the same with the hand turned by half a turn."""
    both = guesses[np.arange(len(guesses)).repeat(2)]
    both.coordinates[1::2, ANGLE] += np.pi
    return both


def _where_the_hand_fits(problem: Problem, guesses: Candidates, count: int, removed: Counter[Fault]) -> Candidates:
    """The first `count` guesses that a few small pushes free of all that is in the way."""
    maps, gripper, margin = problem.maps, problem.gripper, problem.settings.margin
    boxes = footprints.box_table(gripper, maps.noise)
    grasps, layers = guesses.coordinates.astype(float), guesses.map_index
    least_grip = maps.least_grip(layers, guesses.top)
    highest_z = np.maximum(guesses.top - _SHALLOWEST_GRIP * least_grip, guesses.z + least_grip)
    highest_z = np.minimum(highest_z, guesses.top - least_grip)
    blocker = footprints.push_free(
        maps.terrain,
        boxes,
        grasps,
        layers,
        margin,
        maps.support_margin(margin, layers, guesses.top),
        highest_z,
        (MIN_OPENING, gripper.max_opening),
        count,
        footprints.scratch(maps.terrain),
    )
    tried = blocker[blocker >= 0]
    failures = {Fault.FINGERS_BLOCKED: tried < len(gripper.finger_boxes), Fault.BODY_BLOCKED: tried < len(boxes)}
    count_faults(failures, removed)
    return guesses.moved_to(grasps)[blocker == len(boxes)]


def _lowest_z(problem: Problem, starts: Candidates, room: Room) -> np.ndarray:
    """The least z that the hand's body, foreign things and, on a vertical map, the support allow."""
    support_margin = problem.maps.support_margin(problem.settings.margin, starts.map_index, room.target)
    over_support = np.minimum(room.fingers, support_margin + problem.scene.least_height / 2)
    over_support[problem.maps.tilted[starts.map_index]] = -np.inf
    return np.asarray(np.max([room.body, room.foreign, over_support], axis=0) + _ABOVE_LIMIT)


def _carry_over(problem: Problem, previous: Sequence[Grasp]) -> Candidates:
    """Each of `previous` that still lies near a target, on the map nearest to its approach."""
    maps, gripper = problem.maps, problem.gripper
    T_support_tips = problem.scene.T_support_common @ [grasp.pose for grasp in previous] @ gripper.T_tool_tips
    approaches = T_support_tips[:, :3, 2]
    nearest_map = (-approaches @ maps.axes.T).argmax(axis=1)
    openings = np.minimum([grasp.width for grasp in previous], gripper.max_opening)
    carried = Candidates.from_poses(maps, T_support_tips, openings, nearest_map)
    carried = dataclasses.replace(carried, is_leader=np.arange(len(carried)) == 0)

    xy = carried.coordinates[:, [X, Y]]
    size = np.array(maps.shape[::-1]) * maps.cell
    near_target = ((xy > TARGET_FREE_RIM) & (xy < size - TARGET_FREE_RIM)).all(axis=1)
    return carried[near_target & np.isfinite(carried.coordinates).all(axis=1)]
