"""Whole scenes for the labelling network, and exact pictures of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ebm_grasp_ros.model.labeller import Role
from ebm_grasp_training.labels.fixtures import FIXTURES, Fixture, Stance, add_fixture
from ebm_grasp_training.labels.heaps import fill
from ebm_grasp_training.labels.items import Stock
from ebm_grasp_training.labels.robots import own_hand
from ebm_grasp_training.labels.solids import joined, log_uniform, moved
from ebm_grasp_training.labels.stage import Body, Stage
from ebm_grasp_training.labels.workplaces import WORKPLACES
from ebm_grasp_training.sim.camera import intrinsics, look_at
from ebm_grasp_training.sim.kernels import rasterise

NO_BODY = -1
_RANGE = 6.0  # m
_WORKPLACE_SHARES = {"table": 0.46, "bin": 0.43, "shelf": 0.06, "conveyor": 0.05}
_TILTS = ((15, 60), (15, 65), (30, 70), (60, 86))  # degrees, of a camera that does not look straight down
_EMPTY_SHARE = 0.12
_TRAY_RIM, _TRAY_HALF = 0.06, 0.16  # m, at most
_FIXTURE_CHANCES = {
    "person": 0.22,
    "robot arm": 0.11,
    "lamp": 0.035,
    "stalk": 0.08,
    "wire": 0.1,
    "cable": 0.1,
    "rail": 0.09,
    "clamp": 0.05,
    "robot base": 0.06,
    "post": 0.06,
    "wall": 0.18,
    "curtain": 0.05,
    "machine": 0.05,
    "spare bin": 0.04,
}


@dataclass(frozen=True, eq=False)
class Shot:
    """An exact picture of `bodies`."""

    bodies: Sequence[Body]
    k: np.ndarray
    T_world_camera: np.ndarray
    depth: np.ndarray  # float32 metres, 0 for nothing
    owners: np.ndarray  # each pixel's index into `bodies`, or NO_BODY

    @property
    def roles(self) -> np.ndarray:
        """Of each body, and last of NO_BODY, so that `owners` indexes it."""
        return np.array([*(body.role for body in self.bodies), Role.FIXED], np.uint8)

    def heights(self, depth: np.ndarray) -> np.ndarray:
        """Over the support, of an image of depths from this camera."""
        rows, columns = depth.shape
        a, b, c, d = self.T_world_camera[2].tolist()
        across = (a * (np.arange(columns) - self.k[0, 2]) / self.k[0, 0]).astype(np.float32)
        down = (b * (np.arange(rows) - self.k[1, 2]) / self.k[1, 1] + c).astype(np.float32)
        return (across + down[:, None]) * depth + d


def random_stage(rng: Generator, stock: Stock) -> Stage:
    workplace = str(rng.choice(list(_WORKPLACE_SHARES), p=list(_WORKPLACE_SHARES.values())))
    busy = rng.choice([0.0, 1.0, 1.8], p=[0.15, 0.65, 0.2])
    fixtures = {kind: FIXTURES[kind] for kind, chance in _FIXTURE_CHANCES.items() if rng.random() < busy * chance}
    return make_stage(rng, stock, workplace, fixtures, 0 if rng.random() < _EMPTY_SHARE else None)


def tray_of_parts(rng: Generator, stock: Stock) -> Stage:
    """Small machine parts alone, in a low tray."""
    stage = WORKPLACES["bin"](rng)
    while stage.rim > _TRAY_RIM or stage.half.max() > _TRAY_HALF:
        stage = WORKPLACES["bin"](rng)
    fill(rng, stage, Stock(stock.parts, stock.parts, stock.parts), round(log_uniform(rng, 2, 40)))
    return stage


def crowded_table(rng: Generator, stock: Stock) -> Stage:
    """Large things that touch and lean, seen from so near that the image may cut them."""
    stage = make_stage(rng, stock, "table", {"wall": FIXTURES["wall"]} if rng.random() < 0.4 else {}, count=0)
    fill(rng, stage, Stock(stock.household + stock.goods, stock.household, stock.goods), int(rng.integers(3, 18)))
    stage.half = stage.half * rng.uniform(0.6, 1)  # cameras frame this
    return stage


def make_stage(
    rng: Generator, stock: Stock, workplace: str, fixtures: Mapping[str, Fixture], count: int | None
) -> Stage:
    """With `count` objects, or for None any number."""
    stage = WORKPLACES[workplace](rng)
    if workplace == "shelf":  # it has no table for things to lie or stand on
        fixtures = {kind: fixture for kind, fixture in fixtures.items() if fixture.stance is Stance.REACHES}
    for kind, fixture in fixtures.items():
        if fixture.stance is not Stance.REACHES:
            add_fixture(rng, stage, kind, fixture)
    if count != 0:
        fill(rng, stage, stock, count)
    for kind, fixture in fixtures.items():
        if fixture.stance is Stance.REACHES:
            add_fixture(rng, stage, kind, fixture)
    return stage


def random_camera(rng: Generator, stage: Stage, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """K and T_world_camera, from 0.28 to 1.7 m away, with the stage from overflowing the image to a fifth of it."""
    azimuth = rng.uniform(0, 2 * np.pi) if rng.random() < 0.4 else np.pi / 2 * rng.integers(4) + rng.normal(0, 0.05)
    if np.isfinite(stage.ceiling):
        tilt, azimuth = rng.uniform(55, 87), rng.normal(0, 0.25)
    elif stage.rim > 0.06:
        tilt = rng.uniform(0, rng.choice([8, 25, 55]))
    else:
        tilt = rng.uniform(0, 15) if rng.random() < 0.35 else rng.uniform(*_TILTS[rng.integers(len(_TILTS))])
    focal = log_uniform(rng, 0.48, 1.2) if rng.random() < 0.85 else rng.uniform(1.2, 1.9)
    half_view = (stage.half.max() + stage.outer) * log_uniform(rng, 0.75 if stage.rim else 1.1, 3.2)
    distance = float(np.clip(2 * half_view * focal, rng.uniform(0.28, 0.5) + stage.rim, rng.uniform(0.9, 1.7)))
    k = intrinsics(focal, size)
    k[:2, 2] += rng.normal(0, 0.012, 2) * size
    aim = np.append(rng.normal(0, rng.choice([0.02, 0.13]) * distance / focal, 2), rng.uniform(0, 0.07))
    roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.15 else rng.normal(0, 0.05)
    return k, look_at(aim, distance, tilt, azimuth, roll)


def scanner_camera(rng: Generator, stage: Stage, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """K and T_world_camera, from overhead, with a long lens that the stage nearly fills."""
    distance, half_view = rng.uniform(0.4, 1.0), (stage.half.max() + stage.outer) * rng.uniform(1.1, 1.9)
    pose = look_at(np.zeros(3), distance, rng.uniform(0, 15), rng.uniform(0, 2 * np.pi))
    return intrinsics(distance / (2 * half_view), size), pose


def with_own_hand(
    rng: Generator, bodies: Sequence[Body], k: np.ndarray, pose: np.ndarray, size: tuple[int, int]
) -> list[Body]:
    """`bodies`, and the hand of a wrist camera at `pose`."""
    return [*bodies, Body(moved(own_hand(rng, k, size), pose[:3, 3], pose[:3, :3]), Role.LIMB, "own hand")]


def shoot(bodies: Sequence[Body], k: np.ndarray, T_world_camera: np.ndarray, size: tuple[int, int]) -> Shot:
    """At `size` = (width, height)."""
    corners, owners = triangles_and_owners(bodies)
    nearness = np.full(size[::-1], 1 / _RANGE, np.float32)
    seen = np.full(size[::-1], NO_BODY, np.int16)
    rasterise(corners, owners, k @ np.linalg.inv(T_world_camera)[:3], nearness, seen)
    return Shot(bodies, k, T_world_camera, (seen != NO_BODY) / nearness, seen)


def triangles_and_owners(bodies: Sequence[Body]) -> tuple[np.ndarray, np.ndarray]:
    owners = np.repeat(np.arange(len(bodies), dtype=np.int16), [len(body.solid) for body in bodies])
    return joined(body.solid for body in bodies), owners
