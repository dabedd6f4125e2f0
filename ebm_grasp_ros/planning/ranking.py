"""From the points that descent visited to a short, varied, ranked list."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ebm_grasp_ros.core.grasp import Grasp
from ebm_grasp_ros.core.timing import stage
from ebm_grasp_ros.planning.checks import Trial
from ebm_grasp_ros.planning.effort import SURE_SCORE
from ebm_grasp_ros.planning.problem import Problem
from ebm_grasp_ros.planning.search import Chains

TWIN_DISTANCE = 0.010  # two grasps are twins if they are nearer than this,
TWIN_ANGLE = math.radians(20)  # and both close and approach within this of each other
STAY_BONUS = 1.2  # while it is sure, last frame's best grasp moves only to gain this much energy
_HALF_TURN = np.diag([-1.0, -1.0, 1.0, 1.0])


class Offer(NamedTuple):
    """A grasp that has passed every check."""

    total: float  # of all the terms, which ranks it
    T_support_tips: np.ndarray
    opening: float
    score: float
    energy: float
    object_id: int


@stage("ranking")
def make_offers(trial: Trial, chains: Chains, passed: np.ndarray) -> list[Offer]:
    """Each chain's best point among those of `trial` that `passed` (C * S,), best first."""
    best, totals = _best_of_each_chain(chains, passed)
    points = chains.points[best]
    poses = points.poses(trial.problem.maps)
    openings = np.minimum(points.opening.astype(float), trial.problem.gripper.max_opening)
    columns = openings, chains.scores.take(best), chains.energies.take(best), trial.room.object_id[best]
    return list(map(Offer, totals.tolist(), poses, *(column.tolist() for column in columns)))


@stage("ranking")
def rank(problem: Problem, offers: Sequence[Offer]) -> list[Grasp]:
    """From `offers`, best first: no twins, and a grasp on every object before a second on any."""
    distinct = _without_twins(offers)
    taken: Counter[int] = Counter()
    rounds = []
    for offer in distinct:
        rounds.append(taken[offer.object_id])
        taken[offer.object_id] += 1
    order = np.argsort(rounds, kind="stable")[: problem.settings.max_grasps]
    return [_grasp(problem, distinct[index]) for index in order]


def _grasp(problem: Problem, offer: Offer) -> Grasp:
    T_support_tips, gripper, closing = offer.T_support_tips, problem.gripper, problem.preferences.closing
    if closing is not None and gripper.is_symmetric and T_support_tips[:3, 1] @ closing < 0:
        T_support_tips = T_support_tips @ _HALF_TURN
    pose = problem.scene.T_common_support @ T_support_tips @ gripper.T_tips_tool
    return Grasp(pose, offer.opening, offer.score, offer.energy, offer.object_id)


def _best_of_each_chain(chains: Chains, passed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `chains.points`, best first, and their totals. A chain with no point that passed has none."""
    count, length = chains.totals.shape
    cost = np.where(passed.reshape(count, length), chains.totals, np.inf)
    cost[chains.starts.is_leader & (chains.scores[:, 0] >= SURE_SCORE), 0] -= STAY_BONUS
    best = cost.argmin(axis=1) + length * np.arange(count)
    best = best[np.isfinite(cost.take(best))]
    best = best[cost.take(best).argsort(kind="stable")]
    return best, cost.take(best)


def _without_twins(offers: Sequence[Offer]) -> list[Offer]:
    """Those that are no twin of one that was kept before."""
    poses = np.reshape([offer.T_support_tips for offer in offers], (-1, 4, 4))
    position, closing, approach = poses[:, :3, 3], poses[:, :3, 1], poses[:, :3, 2]
    near = np.linalg.norm(position[:, None] - position, axis=-1) < TWIN_DISTANCE
    close_alike = np.abs(closing @ closing.T) > math.cos(TWIN_ANGLE)
    approach_alike = approach @ approach.T > math.cos(TWIN_ANGLE)
    twins = near & close_alike & approach_alike

    kept = []
    has_kept_twin = np.zeros(len(poses), bool)
    for i, offer in enumerate(offers):
        if not has_kept_twin[i]:
            kept.append(offer)
            has_kept_twin |= twins[i]
    return kept
