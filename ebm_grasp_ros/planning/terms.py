"""What is added to the learned energy. The sum ranks the starts, is descended, and orders the final list.

To add a term, write a function from a `Context` and N `Hands` to N energies, in torch, and list it in `TERMS`. Autograd
finds its gradient. Energy is about minus the log-odds of holding. Terms do not change a grasp's score.

These terms are recorded once and replayed, so what changes from frame to frame must reach them as a field of `Hands`,
and they may not branch on a tensor.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn import functional as fn

from ebm_grasp_ros.core.errors import SettingsError
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.core.settings import Settings
from ebm_grasp_ros.model.maps import Maps, linear_in_grasp
from ebm_grasp_ros.planning.hands import Hands
from ebm_grasp_ros.planning.problem import Problem

CLEARANCE_COST = 0.15  # for each wall, and for each
CLEARANCE_SCALE = 0.0005  # this many metres by which a box comes within the margin of it
TILT_COST = 1.0  # for each radian
COVER_COST = 1.0  # for a grasp near which a target stands
FULL_COVER = 0.03  # this many metres higher, or more
LEADER_BONUS = 2.0  # for last frame's best grasp; `ranking.STAY_BONUS` may add to it
OPENING_COST = 100.0  # for each metre, among small parts
APPROACH_COST = 5.0  # for each radian from the user's preferred approach
CLOSING_COST = 4.0  # for a quarter turn from the preferred wrist angle
AVOIDANCE_SCALE = 0.002  # m inside a place to avoid that cost one unit


@dataclass(frozen=True, eq=False)
class Context:
    """What is the same for all hands. `model.sampling.heights_over_tips` reads the maps."""

    settings: Settings
    maps: Maps

    @property
    def gripper(self) -> Gripper:
        return self.settings.gripper


Term = Callable[[Context, Hands], torch.Tensor]


def keep_clear(context: Context, hands: Hands) -> torch.Tensor:
    """Rises as any box of the hand nears its margin, so that descent slides along a wall instead of into it."""
    gaps = linear_in_grasp(hands.walls, hands.coordinates)
    return CLEARANCE_COST * fn.softplus((gaps - context.settings.margin) / -CLEARANCE_SCALE).sum(1)


def prefer_upright(context: Context, hands: Hands) -> torch.Tensor:
    downwards = -hands.approach[:, 2]
    return TILT_COST * downwards.clamp(0, 1).arccos()


def prefer_uppermost(context: Context, hands: Hands) -> torch.Tensor:
    """What lies on an object comes up with it, or levers it out of the fingers.

    Its own higher parts count too, since the labels often take the two for one.
    """
    return COVER_COST * (hands.cover / FULL_COVER).clamp(max=1)


def prefer_leader(context: Context, hands: Hands) -> torch.Tensor:
    return -LEADER_BONUS * hands.is_leader


TERMS: list[Term] = [
    keep_clear,
    prefer_upright,
    prefer_uppermost,
    prefer_leader,
]


def prefer_approach(context: Context, hands: Hands) -> torch.Tensor:
    alignment = (hands.approach * hands.wanted_approach).sum(1)
    return APPROACH_COST * alignment.clamp(-1, 1).arccos()


def prefer_closing(context: Context, hands: Hands) -> torch.Tensor:
    alignment = (hands.closing * hands.wanted_closing).sum(1)
    if context.gripper.is_symmetric:  # `ranking` gives it the half turn
        return CLOSING_COST * (1 - alignment**2)
    return CLOSING_COST * (1 - alignment)


def avoid_places(context: Context, hands: Hands) -> torch.Tensor:
    centres, radii = hands.places[..., :3], hands.places[..., 3]
    distances = torch.linalg.vector_norm(hands.position[:, None] - centres, dim=2)
    return fn.softplus((radii - distances) / AVOIDANCE_SCALE).sum(1)


def prefer_narrow(context: Context, hands: Hands) -> torch.Tensor:
    """Small parts that touch are often labelled as one, and then the narrower pinch is the likelier to hold one."""
    return OPENING_COST * hands.opening


def occasional_terms(problem: Problem) -> list[Term]:
    """Only those that apply to this look, so that the others cost no time."""
    preferences = problem.preferences
    asked = {
        prefer_narrow: problem.energy.zoom > 1,
        prefer_approach: preferences.approach is not None,
        prefer_closing: preferences.closing is not None,
        avoid_places: len(preferences.avoid) > 0,
    }
    return [term for term, is_asked in asked.items() if is_asked]


def user_terms(problem: Problem) -> tuple[Callable[[Hands], torch.Tensor], ...]:
    """The user's functions of tool poses in the common frame, as functions of `Hands`."""
    return tuple(functools.partial(_user_term, function, problem) for function in problem.preferences.terms)


def _user_term(function: Callable[..., torch.Tensor], problem: Problem, hands: Hands) -> torch.Tensor:
    T_support_tips = hands.T_support_tips.double()  # a GPU may round float32 products
    like = T_support_tips.new_tensor
    poses = (like(problem.scene.T_common_support) @ T_support_tips @ like(problem.gripper.T_tips_tool)).float()
    energies = function(poses, hands.opening)
    if not isinstance(energies, torch.Tensor) or energies.shape != (len(poses),):
        found = f"the shape {tuple(energies.shape)}" if isinstance(energies, torch.Tensor) else type(energies).__name__
        raise SettingsError(f"a term returned {found} for {len(poses)} poses; expected a tensor of one number for each")
    if energies.isnan().any():
        raise SettingsError("a term returned NaN; expected numbers, or inf to rule a pose out")
    return energies.to(poses)
