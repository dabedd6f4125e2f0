"""Things that must never be grasped: bins, table edges, walls, posts and robots."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ebm_grasp_training.sim.shapes import Part, box, facing, hull, lathe, triangles, turn
from ebm_grasp_training.sim.world import STRUCTURE, SUPPORT, World


@dataclass(frozen=True)
class Bin:
    """Metres. `half` is half the floor's size; the rim is `flare` wider; the floor is `raised` off the table."""

    half: tuple[float, float]
    depth: float
    thickness: float
    flare: float = 0.0
    lip: float = 0.0
    raised: float = 0.0
    spread: float = 1.0  # the share of the floor, each way, that objects are poured over

    @classmethod
    def random(cls, rng: Generator, roomy: bool = False) -> Bin:
        """A tray, box or tote. A `roomy` one, as a cell would have, is wide for its depth and filled in the middle."""
        low, high = ((0.18, 0.14, 0.06), (0.24, 0.18, 0.14)) if roomy else ((0.11, 0.09, 0.03), (0.3, 0.2, 0.22))
        x, y, depth = rng.uniform(low, high)
        thickness = float(np.exp(rng.uniform(np.log(0.003), np.log(0.025))))
        flare, lip, raised = np.maximum(rng.uniform((-0.15 * depth, -0.02, -0.01), (0.35 * depth, 0.025, 0.02)), 0)
        return cls((x, y), depth, thickness, flare, lip, raised, rng.uniform(0.5, 0.75 if roomy else 1.0))

    def walls(self) -> list[Part]:
        """Four mitred walls, and their lips."""
        wall = [(self.flare * up + out, self.depth * up) for up in (0, 1) for out in (0, self.thickness)]
        rim = self.flare + self.thickness
        lip = [(out, self.depth - down) for out in (rim - 0.002, rim + self.lip) for down in (0, 0.008)]
        corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)])
        return [
            hull([(*(corner * np.add(self.half, out)), z) for corner in corners[i : i + 2] for out, z in section])
            for section in ([wall, lip] if self.lip else [wall])
            for i in range(4)
        ]

    def support(self, table: list[Part]) -> list[Part]:
        """The bin's floor, standing on `table`."""
        floor = box((*(2 * np.add(self.half, self.thickness)), self.raised + 0.01), (0, 0, -self.raised / 2 - 0.005))
        return [floor, *(part.moved((0, 0, -self.raised)) for part in table)]


def _link(rng: Generator, start: np.ndarray, end: np.ndarray, radius: float) -> Part:
    length = float(np.linalg.norm(end - start))
    return lathe([(radius, 0), (radius, length)], rng.choice([4, 14, 14])).moved(start, facing(end - start))


def _robot(rng: Generator, clear: float) -> list[Part]:
    """An arm that reaches in along -x, mostly with a hand at its end."""
    tip = np.array([rng.uniform(0.4, 1.3) * clear + 0.03, 0, rng.uniform(0.02, 0.3)])
    back = turn(1, rng.uniform(0.1, 1.6))[:, 2]
    length, gap, thickness, width, palm = rng.uniform((0.03, 0, 0.006, 0.012, 0.03), (0.1, 0.09, 0.022, 0.03, 0.09))
    hand = [box((width, thickness, length), (0, side * (gap + thickness) / 2, length / 2)) for side in (-1, 1)]
    hand.append(box((rng.uniform(0.03, 0.07), gap + rng.uniform(0.04, 0.1), palm), (0, 0, length + palm / 2)))
    rotation, radius = facing(back) @ turn(2, rng.uniform(0, np.pi)), rng.uniform(0.018, 0.05)
    wrist = tip + back * (length + palm)
    elbow = wrist + back * rng.uniform(0.08, 0.25)
    shoulder = elbow + rng.uniform((0.3, -0.3, -0.05), (0.5, 0.3, 0.2))
    parts = [_link(rng, wrist, elbow, radius), _link(rng, elbow, shoulder, radius * 1.3)]
    parts.append(_link(rng, shoulder * (1, 1, 0), shoulder, radius * 1.6))
    return parts + [part.moved(tip, rotation) for part in hand if rng.random() < 0.95]


def _base(rng: Generator, clear: float) -> list[Part]:
    """A robot's foot and first link."""
    radius, height = rng.uniform((0.06, 0.1), (0.1, 0.25))
    foot = np.array([clear + radius + rng.uniform(0.02, 0.15), 0, 0])
    top = foot + np.array([0, 0, height])
    return [_link(rng, foot, top, radius), _link(rng, top, top + rng.uniform((0, -0.3, 0.3), 0.4), radius * 0.6)]


def _wall(rng: Generator, clear: float) -> list[Part]:
    thickness, height = rng.uniform((0.005, 0.08), (0.06, 0.9))
    return [box((thickness, rng.uniform(1.2, 3), height), (clear + rng.uniform(0.03, 0.25), 0, height / 2))]


def _post(rng: Generator, clear: float) -> list[Part]:
    """A camera stand, or a rail that runs out of the scene. A short post could not be told from an object."""
    foot, radius = np.array([clear + rng.uniform(0.04, 0.2), 0, 0]), rng.uniform(0.01, 0.03)
    if rng.random() < 0.6:
        return [_link(rng, foot, foot + np.array([0, 0, rng.uniform(0.6, 1.2)]), radius)]
    return [box((2 * radius, 2.5, 2 * radius), (foot[0], 0, radius))]


def table(rng: Generator | None = None, clear: float = 0.0) -> list[Part]:
    """An endless table or, given `rng`, one that ends not far beyond `clear`, with a floor below."""
    if rng is None:
        return [box((8, 8, 1), (0, 0, -0.5))]
    low, high = clear + rng.uniform(0.01, 0.3, (2, 2)) + rng.choice([0, 0.6], (2, 2))
    top = box((*(low + high), 0.03), (*((high - low) / 2), -0.015))
    return [top, box((8, 8, 1), (0, 0, -0.5 - rng.uniform(0.1, 0.9)))]


def add_distractors(rng: Generator, world: World, container: Bin | None) -> None:
    """Surround a settled scene with fixed structure that touches nothing in it."""
    points = world.corners[world.owners != SUPPORT].reshape(-1, 3)
    points = np.vstack([points, 0.08 * np.eye(3), -0.08 * np.eye(3)[:2]])
    if rng.random() < 0.5:
        clear = float(abs(points[:, :2]).max())
        parts = table(rng, clear)
        world.bounds = np.minimum(world.bounds, abs(parts[0].vertices).min(0)[:2])
        world.set_fixed(SUPPORT, container.support(parts) if container else parts)
    parts = []
    for maker, chance in ((_robot, 0.55), (_base, 0.2), (_wall, 0.3), (_wall, 0.1), (_post, 0.3)):
        if rng.random() < chance:
            rotation = turn(2, rng.uniform(0, 2 * np.pi))
            local = points @ rotation
            made = maker(rng, float(local[:, 0].max()))
            if maker is _robot:  # raise it over whatever it would touch
                arm = triangles(made).reshape(-1, 3)
                under = local[local[:, 0] > arm[:, 0].min() - 0.02, 2].max(initial=0)
                rise = max(0.0, under + 0.02 - arm[arm[:, 0] < local[:, 0].max() + 0.1, 2].min(initial=np.inf))
                made = [part.moved((0, 0, rise)) for part in made]
            parts += [part.moved(rotation=rotation) for part in made]
    world.set_fixed(STRUCTURE, parts)
