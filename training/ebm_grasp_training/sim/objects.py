"""Procedural objects. Each maker returns convex parts sized for a hand that opens 85 mm."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ebm_grasp_training.sim.shapes import MIN_MASS, Part, Shape, ball, box, facing, hull, lathe, moments, turn

NOMINAL_OPENING = 0.085
MAX_MASS = 1.2


def _block(rng: Generator, size: tuple[float, float, float]) -> Part:
    """A box, an oval rod along x, or a tapered or skewed box."""
    style = rng.random()
    if style < 0.25:
        rod = lathe([(size[2] / 2, -size[0] / 2), (size[2] / 2, size[0] / 2)], 12, size[1] / size[2])
        return rod.moved(rotation=turn(1, np.pi / 2))
    part = box(size)
    return part if style < 0.7 else hull(part.vertices * rng.uniform(0.65, 1.0, (8, 3)))


def _blob(rng: Generator, radii: np.ndarray) -> Part:
    points = rng.normal(size=(rng.integers(10, 30), 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return hull(np.sign(points) * abs(points) ** rng.uniform(0.4, 1.0) * radii)


def _box(rng: Generator) -> list[Part]:
    return [box(rng.uniform((0.03, 0.02, 0.015), (0.16, 0.075, 0.07)))]


def _cushion(rng: Generator) -> list[Part]:
    """A box with rounded edges, on which a shallow pinch slips."""
    half = rng.uniform((0.025, 0.015, 0.006), (0.08, 0.036, 0.03))
    radius = min(rng.uniform(0.003, 0.014), 0.9 * half.min())
    corners = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
    bulges = radius * np.vstack([np.eye(3), np.full(3, 0.62)])
    return [hull((corners[:, None] * (half - radius + bulges)).reshape(-1, 3))]


def _cylinder(rng: Generator) -> list[Part]:
    radius, taper = rng.uniform(0.012, 0.037), min(1.0, rng.uniform(0.5, 2.0))
    return [lathe([(radius, 0), (radius * taper, rng.uniform(0.025, 0.14))], rng.choice([6, 16, 20, 20]))]


def _bottle(rng: Generator) -> list[Part]:
    radius, height, neck, cap = rng.uniform((0.018, 0.06, 0.008, 0.01), (0.038, 0.17, 0.016, 0.05))
    body = [(radius, 0), (radius, height * rng.uniform(0.6, 0.9)), (neck, height)]
    return [lathe(body, 16, min(1.0, rng.uniform(0.5, 1.4))), lathe([(neck, height), (neck, height + cap)], 10)]


def _ball(rng: Generator) -> list[Part]:
    return [ball(rng.uniform(0.012, 0.037))]


def _fruit(rng: Generator) -> list[Part]:
    radius, stretch, pear, squash = rng.uniform((0.016, 0.75, 0, 0.75), (0.036, 1.7, 0.35, 1))
    angles = np.linspace(0.25, np.pi - 0.25, 6)
    profile = [(radius * np.sin(a) * (1 - pear * np.cos(a)), radius * stretch * np.cos(a)) for a in angles]
    return [lathe(profile, 12, squash)]


def _tool(rng: Generator) -> list[Part]:
    length, width, thickness = rng.uniform((0.07, 0.014, 0.012), (0.16, 0.04, 0.032))
    handle, style = _block(rng, (length, width, thickness)), rng.integers(3)
    if style == 0:  # screwdriver or knife
        blade = rng.uniform((0.04, 0.005, 0.003), (0.1, 0.022, 0.007))
        return [handle, box(blade, ((length + blade[0]) / 2, 0, 0))]
    if style == 1:  # hammer or drill
        head = _block(rng, tuple(rng.uniform((0.05, 0.018, 0.018), (0.13, 0.05, 0.045))))
        return [handle, head.moved((length / 2, rng.uniform(-0.02, 0.02), 0), turn(2, rng.uniform(1.3, 1.8)))]
    head = _blob(rng, rng.uniform((0.025, 0.018, 0.004), (0.05, 0.04, 0.015)))  # spoon, spatula or brush
    return [handle, head.moved((length / 2 + 0.012, 0, 0), turn(1, rng.uniform(-0.4, 0.4)))]


def _wall(foot: float, rim: float, height: float, thickness: float, segments: int) -> list[Part]:
    """A tube about z, round outside and polygonal inside."""
    angles = np.array([-1, 0, 1, -1, 1]) * np.pi / segments
    inset = np.array([0, 0, 0, thickness, thickness])
    points = [
        np.stack([(radius - inset) * np.cos(angles), (radius - inset) * np.sin(angles), np.full(5, z)], 1)
        for radius, z in ((foot, 0.0), (rim, height))
    ]
    segment = hull(np.concatenate(points))
    return [segment.moved(rotation=turn(2, 2 * np.pi * i / segments)) for i in range(segments)]


def _vessel(rng: Generator, foot: float, rim: float, height: float, segments: int) -> list[Part]:
    wall = _wall(foot, rim, height, rng.uniform(0.003, 0.006), segments)
    return [lathe([(foot, -0.005), (foot, 0)], segments), *wall]


def _cup(rng: Generator) -> list[Part]:
    rim = rng.uniform(0.024, 0.042)
    return _vessel(rng, rim * rng.uniform(0.65, 1), rim, rng.uniform(0.04, 0.11), 6)


def _mug(rng: Generator) -> list[Part]:
    radius, height = rng.uniform((0.028, 0.06), (0.042, 0.1))
    handle = box((0.028, rng.uniform(0.008, 0.014), height * 0.6), (radius + 0.011, 0, height / 2))
    return [*_vessel(rng, radius, radius, height, 6), handle]


def _bowl(rng: Generator) -> list[Part]:
    rim = rng.uniform(0.035, 0.08)
    return _vessel(rng, rim * rng.uniform(0.45, 0.8), rim, rim * rng.uniform(0.55, 0.9), 8)


def _ring(rng: Generator) -> list[Part]:
    radius = rng.uniform(0.025, 0.055)
    return _wall(radius, radius, rng.uniform(0.012, 0.045), rng.uniform(0.005, 0.014), 6)


def _flat(rng: Generator) -> list[Part]:
    length, width, thickness = rng.uniform((0.04, 0.02, 0.005), (0.15, 0.072, 0.016))
    if rng.random() < 0.3:
        return [lathe([(width / 2, 0), (width / 2, thickness)])]
    return [_block(rng, (length, width, thickness))]


def _small(rng: Generator) -> list[Part]:
    size = rng.uniform(0.011, 0.032, 3)
    return [_block(rng, tuple(size)) if rng.random() < 0.7 else _blob(rng, size * 0.7)]


def _long(rng: Generator) -> list[Part]:
    """A rod, straight or bent like a banana."""
    length, width, bend = rng.uniform((0.11, 0.01, -0.5), (0.25, 0.038, 0.7))
    thickness = max(0.008, width * rng.uniform(0.5, 1))
    if bend < 0.1:
        return [_block(rng, (length, width, thickness))]
    piece = _block(rng, (length / 2.7, width, thickness))
    ends = [(side * length / 6 * (1 + np.cos(bend)), length / 6 * np.sin(bend), 0) for side in (-1, 1)]
    return [piece, piece.moved(ends[0], turn(2, -bend)), piece.moved(ends[1], turn(2, bend))]


def _bracket(rng: Generator) -> list[Part]:
    """An L, T, U, V or cross."""
    length, width, thickness = rng.uniform((0.05, 0.01, 0.01), (0.14, 0.032, 0.04))
    parts = [_block(rng, (length, width, thickness))]
    for side in (1, -1)[: rng.integers(1, 3)]:
        arm, rotation = rng.uniform(0.035, 0.1), turn(2, rng.choice([np.pi / 2, rng.uniform(0.4, 2.7)]))
        root = np.array([side * (length - width) / 2 * rng.choice([1, 1, 0.2]), 0, 0])
        offset = root + rotation[:, 0] * (arm - width) / 2 * rng.choice([1, 1, 0])
        parts.append(_block(rng, (arm, width, thickness)).moved(offset, rotation))
    return parts


def _hull(rng: Generator) -> list[Part]:
    return [_blob(rng, rng.uniform((0.02, 0.015, 0.01), (0.08, 0.04, 0.036)))]


def _union(rng: Generator) -> list[Part]:
    """Lumps, either stacked into one body or sticking out of each other."""
    count = rng.integers(2, 5)
    if rng.random() < 0.5:
        radii = rng.uniform((0.012, 0.014, 0.007), (0.028, 0.038, 0.036))
        sizes = radii * rng.uniform((1, 0.55, 0.7), 1, (count, 3))
        return [_blob(rng, size * (1.4, 1, 1)).moved((1.5 * radii[0] * i, 0, 0)) for i, size in enumerate(sizes)]
    parts: list[Part] = []
    for _ in range(count):
        lump = _blob(rng, rng.uniform((0.015, 0.008, 0.007), (0.05, 0.026, 0.022)))
        at = 0.8 * rng.choice(parts[0].vertices) if parts else np.zeros(3)
        parts.append(lump.moved(at, facing(rng.normal(size=3) + np.array([0, 0, 1.5]))))
    return parts


def _tall(rng: Generator) -> list[Part]:
    width, depth, height = rng.uniform((0.035, 0.028, 0.08), (0.1, 0.068, 0.22))
    return [box((width, depth, height)) if rng.random() < 0.55 else lathe([(depth / 2, 0), (depth / 2, height)])]


def _dish(rng: Generator) -> list[Part]:
    """A plate, a lid or a pan: wide and shallow, at times with a knob or a handle."""
    rim, height, style = rng.uniform((0.04, 0.008, 0), (0.085, 0.035, 3))
    parts = _vessel(rng, rim * rng.uniform(0.6, 0.95), rim, height, 8)
    if style < 1:
        parts.append(lathe([(rng.uniform(0.006, 0.012), -0.03), (0.008, 0)], 8))
    elif style < 2:
        handle = rng.uniform((0.05, 0.014, 0.008), (0.1, 0.025, 0.016))
        parts.append(_block(rng, tuple(handle)).moved((rim + handle[0] / 2 - 0.002, 0, height)))
    return parts


def _flask(rng: Generator) -> list[Part]:
    """A flattened bottle that narrows to a long neck, often with a head to one side."""
    radius, squash, height, neck = rng.uniform((0.028, 0.45, 0.11, 0.009), (0.048, 0.85, 0.19, 0.016))
    belly = [(radius * rng.uniform(0.8, 1), 0), (radius, height * rng.uniform(0.2, 0.55)), (neck / squash, height)]
    parts = [lathe(belly, 14, squash), lathe([(neck, height), (neck, height + 0.02)], 8)]
    if rng.random() < 0.6:
        head = rng.uniform((0.035, 0.015, 0.015), (0.07, 0.028, 0.03))
        parts.append(_block(rng, tuple(head)).moved((head[0] / 4, 0, height + 0.015 + head[2] / 2)))
    return parts


def _capped(rng: Generator) -> list[Part]:
    """A lamp or goblet: a solid top too wide for the hand, over a stem that fits."""
    stem, height, top, cap = rng.uniform((0.012, 0.12, 0.048, 0.012), (0.028, 0.2, 0.06, 0.04))
    under = rng.uniform(stem, top)
    head = lathe([(under, height), (top, height + cap * 0.6), (top, height + cap)], rng.choice([8, 18]))
    foot = lathe([(max(0.035, stem * 1.4), 0), (stem, 0.015)], 12)
    return [foot, lathe([(stem, 0.005), (stem, height)], rng.choice([4, 14, 14])), head]


# Each kind's maker, and how often it is drawn. A heavy object has the form of another kind.
KINDS: dict[str, tuple[Callable[[Generator], list[Part]], float]] = {
    "box": (_box, 10),
    "cylinder": (_cylinder, 8),
    "bottle": (_bottle, 5),
    "ball": (_ball, 5),
    "fruit": (_fruit, 7),
    "tool": (_tool, 9),
    "cup": (_cup, 3),
    "mug": (_mug, 1.5),
    "bowl": (_bowl, 1.5),
    "ring": (_ring, 1.5),
    "flat": (_flat, 6),
    "small": (_small, 6),
    "long": (_long, 6),
    "bracket": (_bracket, 6),
    "hull": (_hull, 8),
    "union": (_union, 11),
    "tall": (_tall, 2),
    "heavy": (lambda rng: (_tool, _long, _box, _bottle)[rng.integers(4)](rng), 4),
    "capped": (_capped, 0),
    "cushion": (_cushion, 0),
    "dish": (_dish, 0),
    "flask": (_flask, 0),
}


def procedural(rng: Generator, kind: str | None = None, opening: float = NOMINAL_OPENING) -> Shape:
    """A random object of one of `KINDS`, sized for a hand with that largest opening."""
    if kind is None:
        weights = np.array([weight for _, weight in KINDS.values()])
        kind = str(rng.choice(list(KINDS), p=weights / weights.sum()))
    ratio = opening / NOMINAL_OPENING
    scale = ratio if ratio < 1 or kind == "capped" else rng.uniform(1, ratio)
    parts = tuple(part.moved(scale=scale) for part in KINDS[kind][0](rng))
    volume, centre, spread = moments(parts)
    mass = min(volume * np.exp(rng.uniform(np.log(200), np.log(2000))), MAX_MASS)
    if kind == "heavy":
        mass = min(rng.uniform(0.4, MAX_MASS), volume * 7800)
        variances, directions = np.linalg.eigh(spread)
        centre = centre + directions[:, -1] * np.sqrt(variances[-1]) * rng.uniform(-0.9, 0.9)
    elif kind == "capped":
        mass, centre = min(mass, 0.5), centre * (1, 1, 0.6)  # a weighted foot
    return Shape(parts, max(float(mass), MIN_MASS), centre, kind)
