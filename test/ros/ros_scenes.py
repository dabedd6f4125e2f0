"""Blocks on a table, seen from straight above, with known places."""

import numpy as np

SHAPE = (240, 320)
K = np.array([[330.0, 0, 159.5], [0, 330, 119.5], [0, 0, 1]])
TABLE, HEIGHT = 0.6, 0.04
HALF = np.array([0.015, 0.035])  # so a hand closes along x
LEFT, RIGHT = (-0.11, 0.02), (0.10, -0.04)


def rays(k=K, shape=SHAPE):
    rows, columns = np.indices(shape)
    return np.stack([(columns - k[0, 2]) / k[0, 0], (rows - k[1, 2]) / k[1, 1]], -1)


def render(blocks=(RIGHT,), xy=None):
    """Float metres along rays (x / z, y / z), with the blocks' sides."""
    xy = rays() if xy is None else xy
    depth = np.full(xy.shape[:2], TABLE)
    for centre in blocks:
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = np.stack([(centre - HALF) / xy, (centre + HALF) / xy])
        enter, leave = np.maximum(ends.min(0).max(-1), TABLE - HEIGHT), ends.max(0).min(-1)
        depth = np.where((enter < leave) & (enter < depth), enter, depth)
    return depth.astype(np.float32)


def millimetres(depth):
    return np.round(depth * 1000).astype(np.uint16)


def on_block(position, centre=RIGHT):
    """Whether a point of the optical frame is inside the block."""
    return bool((abs(np.subtract(position[:2], centre)) < HALF).all() and TABLE - HEIGHT < position[2] < TABLE)
