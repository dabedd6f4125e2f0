"""Loose objects to draw: the simulator's own, and larger, hollow, soft and tiny ones, as homes and shops have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ebm_grasp_training.labels.solids import blob, block, joined, jointed, moved, rod, surface_points, tube, turned
from ebm_grasp_training.sim.objects import procedural
from ebm_grasp_training.sim.shapes import Shape, facing, triangles, turn

POINT_SPACING = 0.004  # m
_MAX_POINTS = 1500
_ON_END = turn(1, -np.pi / 2)  # stands x up
_LAID_DOWN = turn(1, np.pi / 2)  # lays z along x


@dataclass(frozen=True, eq=False)
class Item:
    """An object about the origin, in the pose that it mostly rests in."""

    solid: np.ndarray
    points: np.ndarray  # (N, 3) on its surface, to lower it onto others

    def transformed(self, matrix: np.ndarray) -> Item:
        return Item(moved(self.solid, rotation=matrix), self.points @ matrix.T)


@dataclass(frozen=True)
class Stock:
    """The objects that scenes draw from."""

    goods: list[Item]  # of the size that a hand takes
    household: list[Item]  # often too large for it
    parts: list[Item]  # small machine parts


def make_stock(rng: Generator, count: int, own: Sequence[Shape] = ()) -> Stock:
    """About `count` objects. The user's `own` shapes make up half of the goods."""
    rare = ("capped", "cushion", "dish", "flask", "tall", "mug", "bowl")
    shapes = [procedural(rng, str(rng.choice(rare)) if rng.random() < 0.15 else None) for _ in range(count // 2)]
    shapes += [own[index % len(own)] for index in range(max(len(shapes), len(own)) if own else 0)]
    goods = [moved(triangles(shape.parts), rotation=shape.axes) for shape in shapes]
    makers = [*[_carton] * 3, *[_vessel] * 4, *[_bottle] * 3, *[_utensil] * 2, _bag, _toy, _pliers]
    household = [makers[index % len(makers)](rng) for index in range(count // 3)]
    parts = [_machine_part(rng) for _ in range(count // 6)]
    return Stock(*([_item(rng, solid) for solid in group] for group in (goods, household, parts)))


def on_end(item: Item) -> Item:
    return item.transformed(_ON_END)


def _item(rng: Generator, solid: np.ndarray) -> Item:
    centred = solid - (solid.min((0, 1)) + solid.max((0, 1))) / 2
    corners = np.unique(centred.reshape(-1, 3), axis=0)
    return Item(centred, np.vstack([corners, surface_points(rng, centred, POINT_SPACING, _MAX_POINTS)]))


def _carton(rng: Generator) -> np.ndarray:
    """A box of cereal, a book, a blister pack."""
    length = rng.uniform(0.08, 0.34)
    size = length * np.array([1, rng.uniform(0.3, 0.9), rng.uniform(0.07, 0.4)])
    if rng.random() < 0.15:
        return joined([block((*size[:2], 0.003)), blob(size * (0.35, 0.3, 0.5), (0, 0, size[2] / 3), roundness=0.5)])
    return block(size)


def _vessel(rng: Generator) -> np.ndarray:
    """A mug, a bowl, a plate or a pan, at times upside down."""
    is_mug = rng.random() < 0.35
    radius = rng.uniform(0.03, 0.055) if is_mug else rng.uniform(0.05, 0.11)
    height = radius * (rng.uniform(1.5, 3) if is_mug else rng.uniform(0.25, 1.1))
    foot = radius * (rng.uniform(0.7, 1) if is_mug else rng.uniform(0.35, 0.8))
    wall = rng.uniform(0.002, 0.007)
    side = [(foot + (radius - foot) * share**0.6, height * share) for share in (0, 0.15, 0.5, 1)]
    inside = [(outer - wall, max(z, wall)) for outer, z in side[::-1]]
    solids = [turned([(0, 0), *side, *inside, (0, wall)])]
    if is_mug and rng.random() < 0.7:
        arc = np.linspace(0.1, np.pi - 0.1, 8)
        handle = [radius - 0.004 + rng.uniform(0.02, 0.04) * np.sin(arc), 0 * arc, height * (0.5 + 0.33 * np.cos(arc))]
        solids.append(tube(np.stack(handle, axis=1), rng.uniform(0.004, 0.007)))
    elif rng.random() < 0.15:
        solids.append(rod((radius - wall, 0, height), (radius + rng.uniform(0.06, 0.14), 0, height * 1.2), 0.01))
    return moved(joined(solids), rotation=turn(0, np.pi * (rng.random() < 0.15)))


def _bottle(rng: Generator) -> np.ndarray:
    """A can, a jar or a bottle with a waist, round or flattened."""
    radius, height = rng.uniform(0.02, 0.055), rng.uniform(0.07, 0.28)
    body = [(radius * rng.uniform(0.85, 1), height * share) for share in (0, 0.25, 0.5, 0.72)]
    neck = radius * rng.uniform(0.25, 0.7)
    profile = [*body, (neck, 0.88 * height), (neck, height)] if rng.random() < 0.6 else [(radius, 0), (radius, height)]
    solid = turned([(0, 0), *profile, (0, height)], 14) * (min(1, rng.uniform(0.5, 1.6)), 1, 1)
    return moved(solid, rotation=_LAID_DOWN)


def _bag(rng: Generator) -> np.ndarray:
    """Something soft and lumpy."""
    radii = rng.uniform((0.04, 0.03, 0.01), (0.12, 0.08, 0.035))
    lumps = [blob(radii * rng.uniform(0.3, 0.7, 3), radii * rng.uniform(-0.6, 0.6, 3)) for _ in range(rng.integers(5))]
    return joined([blob(radii, roundness=rng.uniform(0.4, 1)), *lumps])


def _toy(rng: Generator) -> np.ndarray:
    """A body with a few stubs."""
    radii = rng.uniform((0.02, 0.015, 0.012), (0.06, 0.04, 0.03))
    solids = [blob(radii, roundness=rng.uniform(0.5, 1))]
    for _ in range(rng.integers(1, 5)):
        direction = facing(rng.normal(size=3) * (1, 1, 0.3))[:, 2]
        solids.append(
            jointed([direction * radii * 0.7, direction * radii * rng.uniform(1.3, 2)], rng.uniform(0.004, 0.014))
        )
    return joined(solids)


def _pliers(rng: Generator) -> np.ndarray:
    """Pliers, scissors or a spring clamp."""
    handle, jaw, gap, radius = rng.uniform((0.06, 0.02, 0.01, 0.004), (0.13, 0.08, 0.04, 0.011))
    arms = [
        [(-jaw, -side * gap / 6, 0), (0, 0, 0), (handle / 2, side * gap * 0.8, 0), (handle, side * gap, 0)]
        for side in (-1, 1)
    ]
    return joined(jointed(arm, radius) for arm in arms)


def _utensil(rng: Generator) -> np.ndarray:
    """A pen, a piece of cutlery or a spanner: as slender as a rail or a rim, but with two ends."""
    length, width, thickness = rng.uniform((0.08, 0.006, 0.004), (0.26, 0.022, 0.012))
    if rng.random() < 0.3:
        return rod((0, 0, 0), (length, 0, 0), thickness)
    head = length * rng.uniform(0.15, 0.4)
    radii = np.array([head, width * rng.uniform(1, 2.5), thickness * rng.uniform(0.6, 1.5)]) / 2
    end = moved(blob(radii, roundness=rng.uniform(0.2, 1)), (length / 2, 0, 0), turn(1, rng.uniform(-0.3, 0.3)))
    return joined([block((length - head / 2, width, thickness)), end])


def _machine_part(rng: Generator) -> np.ndarray:
    """A pin, a bolt, a nut or washer, an elbow or a bracket."""
    radius, length = rng.uniform(0.003, 0.009), rng.uniform(0.02, 0.07)
    shank = rod((0, 0, 0), (length, 0, 0), radius)
    style = rng.choice(["pin", "bolt", "nut", "elbow", "bracket"])
    if style == "pin":
        return shank
    if style == "bolt":
        return joined([shank, rod((-1.3 * radius, 0, 0), (0, 0, 0), 1.7 * radius, sides=6)])
    if style == "nut":
        outer, height = radius * rng.uniform(1.7, 2.5), radius * rng.uniform(0.5, 1.7)
        return turned([(radius, 0), (outer, 0), (outer, height), (radius, height), (radius, 0)], rng.choice([6, 12]))
    if style == "elbow":
        return jointed([(length / 2, 0, 0), (0, 0, 0), (0, length / 2, 0)], 1.3 * radius)
    leaves = [
        block((length, 0.003, 3 * radius), (length / 2, 0, 0)),
        block((0.003, length, 3 * radius), (0, length / 2, 0)),
    ]
    return moved(joined(leaves), rotation=turn(0, np.pi / 2 * rng.integers(2)))  # on its edges, or on one leaf
