"""Everything that real cameras and their users' filters do to a depth image, beyond the simulator's noise."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ebm_grasp_ros.model.labeller import Role
from ebm_grasp_training.labels.scenes import Shot
from ebm_grasp_training.labels.solids import log_uniform
from ebm_grasp_training.sim.noise import add_noise, add_ripples, smooth_field, steepness

_SENSOR_SHARES = {"stereo": 0.5, "tof": 0.15, "clean": 0.35}
_DARK_CHANCES = {Role.SUPPORT: 0.0, Role.FIXED: 0.06, Role.LIMB: 0.1, Role.LOOSE: 0.015}
_OFTEN_BLACK = ("bin", "wire", "cable")


class Reading(NamedTuple):
    depth: np.ndarray
    false: np.ndarray  # bool: the pixel's depth is a mismatch, and nothing is there


def sense(rng: Generator, shot: Shot) -> Reading:
    """What some camera would report of `shot`."""
    depth = _softened(rng, shot.depth) if rng.random() < 0.35 else shot.depth
    kind = str(rng.choice(list(_SENSOR_SHARES), p=list(_SENSOR_SHARES.values())))
    depth = add_noise(rng, depth, shot.k, kind, log_uniform(rng, 0.3, 2.0))
    if kind == "clean" and rng.random() < 0.8:
        depth += (depth > 0) * rng.standard_normal(depth.shape, np.float32) * np.float32(log_uniform(rng, 1e-4, 1.5e-3))
    if rng.random() < 0.2:
        depth = add_ripples(rng, depth, shot.k)
    lost = _dark(rng, shot)
    for loss, chance in ((_grazing, 0.3), (_patches, 0.25), (_glints, 0.15), (_lattice, 0.08), (_outlines, 0.15)):
        if rng.random() < chance:
            lost |= loss(rng, shot)
    depth[lost] = 0
    false = add_mismatches(rng, shot, depth) if kind != "clean" and rng.random() < 0.5 else np.zeros_like(lost)
    if rng.random() < 0.08:
        depth = _filled(depth)
    if rng.random() < 0.18:
        depth[_clipped(rng, shot, depth)] = 0
    for cut, chance in ((_background, 0.12), (_border, 0.25)):
        if rng.random() < chance:
            depth[cut(rng, shot)] = 0
    return Reading(np.round(depth, 3) if rng.random() < 0.5 else depth, false)


def scan(rng: Generator, shot: Shot) -> Reading:
    """What an industrial scanner would report of `shot`."""
    depth = add_noise(rng, shot.depth, shot.k, "scanner", log_uniform(rng, 0.3, 2.5))
    for loss in (_grazing, _glints, _outlines):
        if rng.random() < 0.15:
            depth[loss(rng, shot)] = 0
    return Reading(depth, np.zeros(depth.shape, bool))


def _softened(rng: Generator, depth: np.ndarray) -> np.ndarray:
    """Stereo matching rounds off edges, and draws ramps across small steps."""
    blurred = cv2.GaussianBlur(depth, (0, 0), rng.uniform(0.6, 2.0))
    return np.where((np.abs(blurred - depth) < log_uniform(rng, 0.005, 0.05)) & (depth > 0), blurred, depth)


def _dark(rng: Generator, shot: Shot) -> np.ndarray:
    """Black, shiny and transparent things return nothing, or only in patches."""
    chances = np.array([_DARK_CHANCES[Role(role)] for role in shot.roles]) * rng.choice(
        [0.5, 1, 4], p=[0.45, 0.45, 0.1]
    )
    chances[_is_room(shot)] *= 0.2
    chances[[body.kind in _OFTEN_BLACK for body in shot.bodies] + [False]] *= 2.5
    dark = (rng.random(len(chances)) < chances)[shot.owners]
    if dark.any() and rng.random() < 0.4:
        dark &= smooth_field(rng, dark.shape, log_uniform(rng, 2, 20)) < rng.uniform(0, 1.5)
    return dark


def _grazing(rng: Generator, shot: Shot) -> np.ndarray:
    """Surfaces seen at a low angle, such as a bin's walls."""
    raggedness = np.exp(rng.uniform(0.1, 0.6) * smooth_field(rng, shot.depth.shape, log_uniform(rng, 1, 6)))
    steep = steepness(shot.depth, float(shot.k[0, 0])) * raggedness > log_uniform(rng, 1.5, 6)
    return steep & (shot.roles[shot.owners] != Role.SUPPORT)


def _patches(rng: Generator, shot: Shot) -> np.ndarray:
    """Blotches anywhere, denser in some parts of the image."""
    shape = shot.depth.shape
    blotches = smooth_field(rng, shape, log_uniform(rng, 2, 14)) + rng.uniform(0, 0.9) * smooth_field(rng, shape, 90)
    return blotches > rng.uniform(1.5, 3)


def _glints(rng: Generator, shot: Shot) -> np.ndarray:
    """Gaps that break a raised thing into pieces."""
    gaps = smooth_field(rng, shot.depth.shape, log_uniform(rng, 6, 22)) > rng.uniform(0.7, 1.6)
    shiny = (rng.random(len(shot.roles)) < 0.6) & (shot.roles != Role.SUPPORT)
    return gaps & shiny[shot.owners]


def _lattice(rng: Generator, shot: Shot) -> np.ndarray:
    """Depth projected into a finer colour image has a net of empty pixels; some sensors lose them at random."""
    rows, columns = shot.depth.shape
    if rng.random() < 0.3:
        return rng.random((rows, columns), np.float32) < rng.uniform(0.05, 0.6)
    period, share = rng.uniform(1.5, 6), rng.uniform(0.1, 0.4)
    bend = shot.depth * rng.choice([0, 20])
    return ((np.arange(rows)[:, None] / period) % 1 < share) | ((np.arange(columns) / period + bend) % 1 < share)


def _outlines(rng: Generator, shot: Shot) -> np.ndarray:
    """A scanner's shadows, or a filter against flying pixels: a band behind each step in depth."""
    depth = np.where(shot.depth > 0, shot.depth, np.float32(np.inf))
    kernel = np.ones(rng.integers(2, 8, 2), np.uint8)
    nearest = cv2.erode(depth, kernel, anchor=(0, 0) if rng.random() < 0.5 else (-1, -1))
    return nearest < shot.depth - log_uniform(rng, 0.02, 0.06)


def add_mismatches(rng: Generator, shot: Shot, depth: np.ndarray) -> np.ndarray:
    """Write small patches of wrong depth into `depth`, mostly beside holes and edges, and return where."""
    false = np.zeros(depth.shape, np.uint8)
    rows, columns = depth.shape
    doubtful = np.flatnonzero((depth == 0) & (shot.depth > 0))
    for _ in range(round(log_uniform(rng, 1, 30))):
        pixel = rng.choice(doubtful) if len(doubtful) and rng.random() < 0.75 else rng.integers(depth.size)
        row, column = divmod(int(pixel), columns)
        radius = log_uniform(rng, 1.2, 8)
        corners = (rng.normal(0, radius * 0.6, (7, 2)) + np.array([column, row])).astype(np.int32)
        patch = cv2.fillConvexPoly(np.zeros((rows, columns), np.uint8), cv2.convexHull(corners), 1)
        if rng.random() < 0.8:  # a matcher drops the pixels around a mismatch
            depth[cv2.dilate(patch, np.ones(rng.integers(3, 8, 2), np.uint8)) > false] = 0
        inside = np.flatnonzero(patch)
        error = rng.choice([-1, 1], p=[0.75, 0.25]) * log_uniform(rng, 0.05, 0.5)
        depth.flat[inside] = shot.depth[row, column] * (1 + error + rng.normal(0, 0.002, len(inside)))
        false.flat[inside] = 1
    return false.view(bool)


def _filled(depth: np.ndarray) -> np.ndarray:
    """Holes painted over with their surroundings, as some drivers do."""
    for size in (5, 15, 41):
        weight = cv2.blur((depth > 0).astype(np.float32), (size, size))
        depth = np.where(
            (depth == 0) & (weight > 0.02), cv2.blur(depth, (size, size)) / np.maximum(weight, 0.02), depth
        )
    return depth


def _clipped(rng: Generator, shot: Shot, depth: np.ndarray) -> np.ndarray:
    """A limit on depth, just behind the objects or farther; and the sensor's own least range."""
    objects = shot.depth[shot.roles[shot.owners] == Role.LOOSE]
    farthest = np.quantile(objects, 0.98) if objects.size else np.median(shot.depth)
    return (depth > farthest + log_uniform(rng, 0.02, 0.6)) | (depth < rng.uniform(0.1, 0.28))


def _background(rng: Generator, shot: Shot) -> np.ndarray:
    """All but the table and what is on it, removed."""
    return _is_room(shot)[shot.owners]


def _is_room(shot: Shot) -> np.ndarray:
    return np.array([body.kind in ("room", "wall", "curtain", "machine") for body in shot.bodies] + [True])


def _border(rng: Generator, shot: Shot) -> np.ndarray:
    """Blank bands at the edges, from registration or from the second camera's view."""
    rows, columns = shot.depth.shape
    top, bottom, left, right = rng.exponential(0.04, 4) * (rng.random(4) < (0.4, 0.3, 0.8, 0.4))
    down = np.linspace(0, 1, rows)[:, None]
    across = np.linspace(0, 1, columns)
    slant = 1 + rng.choice([0, rng.uniform(-0.9, 2)]) * down
    return (down < top) | (down > 1 - bottom) | (across < left * slant) | (across > 1 - right)
