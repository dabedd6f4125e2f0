"""Cheap guesses for descent to begin at: from a cell of a target, walk both ways to a gap as long as a fingertip."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from ebm_grasp_ros.core.compiled import compiled
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.planning.candidates import MIN_OPENING, Candidates
from ebm_grasp_ros.planning.footprints import UPPER
from ebm_grasp_ros.planning.maps import TARGET_FREE_RIM, HeightMaps
from ebm_grasp_ros.planning.threads import on_two_cores

_IRRATIONAL_STEPS = np.array([[0.6180340], [0.7548777], [0.5698403]])
_EXPOSED = 0.004  # a target is on top if nothing is higher than it by this much
_NEIGHBOURHOOD = (11, 11)  # cells. A seed is the likelier, the fewer of these are targets,
_FEWEST_NEIGHBOURS = 30  # down to this many

_SHALLOWEST = 0.008  # fingertips start at least this far under the target's top, besides the margin,
_DEEPEST = 0.045  # and at most this far,
_OVER_SUPPORT = 0.0025  # but this far over the support, besides the margin,
_OVER_SUPPORT_SHARE = 0.08  # or by this share of a low target's height
_STEEPEST = math.pi / 3

_LANE = 0.8  # a walk looks to each side by this share of half a fingertip and the margin
_SEEDS_A_JOB = 800
_ANGLES = 8  # directions to walk in
_WAYS_KEPT = 2  # the narrowest way through a seed is the squarest, but the hand may only fit around another,
_MOST_WIDER = 1.2  # which may be this many times as wide
_SPARE_OPENING = 0.008  # besides the margins


class Seeds(NamedTuple):
    """N places where a target is on top, each with two numbers in [0, 1) that vary the guess made there."""

    map_index: np.ndarray
    row: np.ndarray
    column: np.ndarray
    top: np.ndarray  # the target's z
    turn: np.ndarray
    depth: np.ndarray


def find_guesses(maps: HeightMaps, gripper: Gripper, margin: float, numbers: range) -> Candidates:
    """Guesses at the seeds `numbers`, where the hand opens wide enough. Each seed's best comes before any second."""
    seeds = sow(maps, numbers)
    z = _fingertip_z(maps, gripper, margin, seeds)
    angles = (seeds.turn[:, None] + np.arange(_ANGLES)) * (np.pi / _ANGLES)
    gap = math.ceil((gripper.pad_thickness + margin) / maps.cell)
    farthest = int(gripper.max_opening / maps.cell)
    aside = _LANE * (gripper.pad_width / 2 + margin) / maps.cell

    def walk(first: int) -> np.ndarray:
        some = slice(first, first + _SEEDS_A_JOB)
        index, row, column = seeds.map_index[some], seeds.row[some], seeds.column[some]
        return _walk(maps.layers, index, row, column, z[some], angles[some], gap, aside, farthest)

    edges = np.concatenate(on_two_cores(walk, range(0, max(len(z), 1), _SEEDS_A_JOB))) * maps.cell
    widths = edges.sum(axis=2)
    ways = widths.argsort(axis=1, kind="stable")[:, :_WAYS_KEPT].T
    narrow = widths[np.arange(len(z)), ways]
    opens_enough = narrow + margin < gripper.max_opening
    grips_enough = z < seeds.top - maps.least_grip(seeds.map_index, seeds.top)
    rank, seed = np.nonzero(opens_enough & grips_enough & (narrow <= _MOST_WIDER * narrow[:1]))
    way = seed, ways[rank, seed]

    angle = angles[way]
    to_middle = (edges[way][:, 0] - edges[way][:, 1]) / 2
    x = seeds.column[seed] * maps.cell + to_middle * np.cos(angle)
    y = seeds.row[seed] * maps.cell + to_middle * np.sin(angle)
    opening = (widths[way] + 2 * margin + _SPARE_OPENING).clip(MIN_OPENING, gripper.max_opening)
    return Candidates.at(np.column_stack([x, y, z[seed], angle, opening]), seeds.map_index[seed], seeds.top[seed])


def sow(maps: HeightMaps, numbers: range) -> Seeds:
    """These seeds of an endless sequence, or none if no target is on top. Thin parts get more than their share."""
    rim = round(TARGET_FREE_RIM / maps.cell)
    inner = np.s_[:, rim:-rim, rim:-rim]
    exposed = maps.target[inner] > maps.upper[inner] - _EXPOSED
    cells = np.flatnonzero(exposed)
    if not len(cells):
        return Seeds(cells, cells, cells, *np.empty((3, 0)))

    tall_image = exposed.reshape(-1, exposed.shape[-1]).view(np.uint8)
    neighbours = cv2.boxFilter(tall_image, -1, _NEIGHBOURHOOD, normalize=False).take(cells)
    weights = np.cumsum(1 / np.maximum(neighbours, _FEWEST_NEIGHBOURS).astype(np.float32))
    place, turn, depth = _even_numbers(numbers)
    chosen = cells[np.searchsorted(weights, place * weights[-1])]
    map_index, row, column = np.array(np.unravel_index(chosen, exposed.shape))
    row, column = row + rim, column + rim
    return Seeds(map_index, row, column, maps.target[map_index, row, column], turn, depth)


def _even_numbers(numbers: range) -> np.ndarray:
    """(3, N) numbers in [0, 1). Every stretch of the sequence covers the cube evenly, so none need be random."""
    return np.asarray((0.5 + np.arange(numbers.start, numbers.stop) * _IRRATIONAL_STEPS) % 1)


def _fingertip_z(maps: HeightMaps, gripper: Gripper, margin: float, seeds: Seeds) -> np.ndarray:
    """How low each guess reaches. Shallow ones are commoner, since they fit more often."""
    shallowest = margin + _SHALLOWEST + gripper.tip_advance / 2
    deepest = min(gripper.finger_length - margin, _DEEPEST)
    depth = shallowest + seeds.depth**2 * max(deepest - shallowest, 0)
    support = maps.support_z(seeds.map_index, seeds.column * maps.cell, seeds.row * maps.cell)
    spare = np.minimum(_OVER_SUPPORT, _OVER_SUPPORT_SHARE * (seeds.top - support))
    lowest = support + maps.support_margin(margin, seeds.map_index, seeds.top) + spare
    slopes = np.tan(np.minimum(np.arccos(maps.axes[:, 2].clip(0, 1)), _STEEPEST))
    lowest += (gripper.pad_width / 2 + margin) * slopes[seeds.map_index]  # a tilted fingertip has a lower edge
    return np.asarray(np.maximum(seeds.top - depth, lowest))


@compiled
def _walk(
    layers: np.ndarray,
    map_index: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    z: np.ndarray,
    angles: np.ndarray,
    gap: int,
    aside: float,
    farthest: int,
) -> np.ndarray:
    """(seeds, angles, forth and back): how many cells away the first gap begins. It is inf if the way is too wide."""
    edges = np.full((len(z), angles.shape[1], 2), np.inf)
    for seed in range(len(z)):
        heights, row, column = layers[map_index[seed], UPPER], rows[seed], columns[seed]
        widest = farthest
        for way in range(angles.shape[1]):
            cos, sin = math.cos(angles[seed, way]), math.sin(angles[seed, way])
            forth = _last_solid(heights, row, column, cos, sin, z[seed], gap, aside, widest)
            back = _last_solid(heights, row, column, -cos, -sin, z[seed], gap, aside, widest - forth)
            if forth + back < widest:
                edges[seed, way, 0], edges[seed, way, 1] = forth + 0.5, back + 0.5
                widest = min(widest, int(_MOST_WIDER * (forth + back + 1)))
    return edges


@compiled
def _last_solid(
    heights: np.ndarray, row: int, column: int, cos: float, sin: float, z: float, gap: int, aside: float, limit: int
) -> int:
    """The step before the first `gap` steps in a row whose lane is under `z`, or at least `limit` if none is nearer.

    Each try begins at the far end of where the gap would be, so that a solid cell there skips all before it.
    """
    last_solid, step = 0, gap
    while last_solid < limit and step > last_solid:
        solid = False
        for across in (0.0, -aside, aside):
            y, x = int(row + step * sin + across * cos + 0.5), int(column + step * cos - across * sin + 0.5)
            solid = solid or not (0 <= y < heights.shape[0] and 0 <= x < heights.shape[1]) or heights[y, x] > z
        if solid:
            last_solid, step = step, step + gap
        else:
            step -= 1
    return last_solid
