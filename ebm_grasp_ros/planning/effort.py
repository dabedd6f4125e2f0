"""How hard to look, and when to stop. docs/python.md has the same table for users."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ebm_grasp_ros.core.options import options
from ebm_grasp_ros.core.settings import Settings
from ebm_grasp_ros.planning.approaches import LOWEST_RING_DEG, Approaches

SURE_SCORE = 0.9  # a lower best score earns another look
_STARTS_FOR_A_GRASP = 2
_MOST = {entry.name: int(entry.bounds[1]) for entry in options(Settings) if entry.bounds}


class Factors(NamedTuple):
    """What multiplies the settings of the same names. `seeds` multiplies `starts` too."""

    seeds: int
    starts: int
    chains: int
    steps: int


QUICK = Factors(seeds=3, starts=1, chains=1, steps=1)
THOROUGH = Factors(seeds=32, starts=2, chains=1, steps=2)
LAST_RESORT = Factors(seeds=128, starts=4, chains=1, steps=3)


class Effort(NamedTuple):
    """How many starts are ranked, how many of them descend, and how far."""

    starts: int
    chains: int
    steps: int


class Look(NamedTuple):
    """One search of a scene."""

    approaches: Approaches
    seeds: range  # of the sequence in `guesses.py`; no look repeats another's
    effort: Effort


@functools.lru_cache(maxsize=16)
def looks(settings: Settings) -> tuple[Look, ...]:
    """To take in order, until one is sure. The one between the rings is only for a plan that would be empty."""
    schedule = [(Approaches.FIRST, QUICK), (Approaches.FIRST, THOROUGH)]
    if settings.max_tilt_deg > 0:
        schedule += [(ring, THOROUGH) for ring in (Approaches.HIGH_RING, Approaches.MIDDLE_RING, Approaches.LOW_RING)]
    if settings.max_tilt_deg > LOWEST_RING_DEG:
        schedule += [(Approaches.NARROW_FAN, THOROUGH), (Approaches.WIDE_FAN, THOROUGH)]
    if settings.max_tilt_deg > 0:
        schedule.append((Approaches.BETWEEN_RINGS, LAST_RESORT))

    chains = max(settings.chains, settings.max_grasps)  # a chain gives at most one grasp
    starts = max(settings.starts, chains, _STARTS_FOR_A_GRASP * settings.max_grasps)
    planned, sown = [], 0
    for approaches, factors in schedule:
        effort = Effort(
            starts=min(starts * factors.starts, _MOST["starts"]),
            chains=min(chains * factors.chains, _MOST["chains"]),
            steps=min(settings.steps * factors.steps, _MOST["steps"]),
        )
        seeds = range(sown, sown + starts * factors.seeds)
        planned.append(Look(approaches, seeds, effort))
        sown = seeds.stop
    return tuple(planned)
