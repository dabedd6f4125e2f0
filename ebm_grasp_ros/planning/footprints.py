"""Compiled loops over the cells that lie under a hand's boxes. They call each other, so they share a file.

A map looks along the approach, so a box sweeps a column of it, and is free along the whole approach exactly if all in
that column is below its front. A cell is under a box if its centre is. Beyond a map's edge everything is solid.

`grasps` are (N, 5) coordinates, `boxes` is a `box_table`, and u and v are the tips frame's x (across) and y (along).
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from ebm_grasp_ros.core.compiled import compiled
from ebm_grasp_ros.core.gripper import Gripper

BLOCK = 4  # cells along a side of a block, which is skipped as a whole where it is low
WALLS = 9  # around a box: four for the halves of its two sides in u, four for those in v, and one for its front
_FIRST_V_WALL, _FRONT_WALL = 4, 8
FAR = 1.0  # m to a wall where there is no obstacle
U, HALF_U, V, HALF_V, SHIFT, SPREAD, FRONT = range(7)  # the columns of a box table
BODY_DEVIATIONS = 1.5  # of the noise; see `box_table`
_FACTORS = 8  # of a gap, in the order of `model.maps.linear_in_grasp`:
_X, _Y, _Z, _ANGLE, _OPENING, _COS, _SIN, _ONE = range(_FACTORS)
UPPER = 1  # of the layers
_OFF_THE_MAP = -1
_PUSHES = 7  # the most for one grasp
_OVERSHOOT = 0.0007  # m by which a push goes further than it must
_LONGEST_PUSH = 0.016  # m
_LEAST_OVER_TIPS = 0.0005  # m; a cell that is lower is not between the fingers


class Terrain(NamedTuple):
    """What these loops read of the maps."""

    layers: np.ndarray  # (M, 2, H, W), of which they read `upper`
    peaks: np.ndarray  # the highest of `upper` in each block
    bare: np.ndarray  # (M,): up to this z, a cell is the support
    cell: float


def box_table(gripper: Gripper, noise: float) -> np.ndarray:
    """(B, 7), fingers first. They count at their closed length. FRONT is how far a box's front is behind the tips.

    Descent takes the palm down to its margin over an object, whose top may be nearer than it was measured to be. So
    the boxes of the body reach further forward by some deviations of the `noise`.
    """
    table = _exact_boxes(gripper).copy()
    table[len(gripper.finger_boxes) :, FRONT] -= BODY_DEVIATIONS * noise
    return table


@functools.lru_cache(maxsize=16)
def _exact_boxes(gripper: Gripper) -> np.ndarray:
    rows = []
    for (u, v, z), (across, along, length), shift, spread in (*gripper.finger_boxes, *gripper.body_boxes):
        rows.append([u, across / 2, v, along / 2, shift, spread / 2, -z - length / 2])
    return np.array(rows)


@compiled
def _rectangle(box: np.ndarray, opening: float, grow: float) -> tuple[float, float, float, float]:
    """The middle and the half size of a box's footprint in u, then in v."""
    return box[U], box[HALF_U] + grow, box[V] + box[SHIFT] * opening, box[HALF_V] + box[SPREAD] * opening + grow


@compiled
def _cells_over(
    terrain: Terrain, layer: int, grasp: np.ndarray, rectangle: tuple, level: float, found: np.ndarray
) -> int:
    """Write the rectangle's cells that are higher than `level` into `found`, and return how many there are.

    Each row is u and v from the rectangle's middle, z, and the cell's flat index.
    """
    layers, peaks, _, cell = terrain
    rows, columns = layers.shape[2:]
    middle_u, half_u, middle_v, half_v = rectangle
    cos, sin = math.cos(grasp[3]), math.sin(grasp[3])
    x, y = grasp[0] + middle_v * cos - middle_u * sin, grasp[1] + middle_v * sin + middle_u * cos
    half_x, half_y = half_v * abs(cos) + half_u * abs(sin), half_v * abs(sin) + half_u * abs(cos)
    if not (half_x < x < (columns - 1) * cell - half_x and half_y < y < (rows - 1) * cell - half_y):
        return _OFF_THE_MAP

    left, right = int((x - half_x) / cell) + 1, int((x + half_x) / cell) + 1
    top, bottom = int((y - half_y) / cell) + 1, int((y + half_y) / cell) + 1
    block_radius = (BLOCK - 1) / 2 * cell * (abs(cos) + abs(sin)) + 1e-9
    count = 0
    for block_row in range(top // BLOCK, (bottom - 1) // BLOCK + 1):
        for block_column in range(left // BLOCK, (right - 1) // BLOCK + 1):
            if peaks[layer, block_row, block_column] <= level:
                continue
            first_row, first_column = block_row * BLOCK, block_column * BLOCK
            dx, dy = (first_column + (BLOCK - 1) / 2) * cell - x, (first_row + (BLOCK - 1) / 2) * cell - y
            if abs(dy * cos - dx * sin) > half_u + block_radius or abs(dx * cos + dy * sin) > half_v + block_radius:
                continue
            for row in range(max(first_row, top), min(first_row + BLOCK, bottom)):
                for column in range(max(first_column, left), min(first_column + BLOCK, right)):
                    dx, dy = column * cell - x, row * cell - y
                    u, v, z = dy * cos - dx * sin, dx * cos + dy * sin, layers[layer, UPPER, row, column]
                    if z > level and abs(u) <= half_u and abs(v) <= half_v:
                        found[count, 0], found[count, 1], found[count, 2] = u, v, z
                        found[count, 3] = row * columns + column
                        count += 1
    return count


def scratch(terrain: Terrain) -> np.ndarray:
    """The argument `found` of the loops below."""
    return np.empty((terrain.layers[0, UPPER].size, 4))


@compiled
def lowest_tips(
    terrain: Terrain,
    boxes: np.ndarray,
    grasps: np.ndarray,
    map_index: np.ndarray,
    margin: float,
    support_margins: np.ndarray,
    look_down: float,
    found: np.ndarray,
) -> np.ndarray:
    """(N, B): the lowest z of the tips at which each box keeps its margin, but at most `look_down` under their own."""
    lowest = np.empty((len(grasps), len(boxes)))
    for number in range(len(grasps)):
        grasp, layer = grasps[number], map_index[number]
        for part in range(len(boxes)):
            box, z = boxes[part], grasp[2] - look_down
            rectangle = _rectangle(box, grasp[4], max(margin, terrain.cell / 2))
            count = _cells_over(terrain, layer, grasp, rectangle, z + box[FRONT] - margin, found)
            for hit in range(count):
                kept = support_margins[number] if found[hit, 2] <= terrain.bare[layer] else margin
                z = max(z, found[hit, 2] + kept - box[FRONT])
            lowest[number, part] = np.inf if count == _OFF_THE_MAP else z
    return lowest


@compiled
def between_jaws(
    terrain: Terrain,
    target: np.ndarray,
    foreign: np.ndarray,
    objects: np.ndarray,
    grasps: np.ndarray,
    map_index: np.ndarray,
    widths: tuple[float, float],
    look_down: float,
    found: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each grasp, in pairs: the top z of targets and of foreign things; the two objects that have most cells over
    the tips; and how many cells those have.

    The maps are flat (M, H * W). `widths` is the pads', within which targets count, and the fingers'.
    """
    tops = np.full((len(grasps), 2), -np.inf)
    ids, areas = np.zeros((len(grasps), 2), np.int64), np.zeros((len(grasps), 2), np.int64)
    cells_of = np.zeros(objects.max() + 1, np.int64)
    for number in range(len(grasps)):
        grasp, layer = grasps[number], map_index[number]
        jaws = 0.0, (widths[1] + terrain.cell) / 2, 0.0, grasp[4] / 2  # with the cells that only reach in
        count = _cells_over(terrain, layer, grasp, jaws, grasp[2] - look_down, found)
        cells_of[:] = 0
        for hit in range(count):
            place = int(found[hit, 3])
            tops[number, 1] = max(tops[number, 1], foreign[layer, place])
            if abs(found[hit, 0]) <= widths[0] / 2:
                tops[number, 0] = max(tops[number, 0], target[layer, place])
            if abs(found[hit, 0]) <= (widths[0] + terrain.cell) / 2:
                cells_of[objects[layer, place]] += target[layer, place] > grasp[2] + _LEAST_OVER_TIPS
        for rank in range(2):
            for one in range(len(cells_of)):
                if cells_of[one] > areas[number, rank]:
                    ids[number, rank], areas[number, rank] = one, cells_of[one]
            cells_of[ids[number, rank]] = 0
    return tops, ids, areas


@compiled
def nearest_walls(
    terrain: Terrain,
    boxes: np.ndarray,
    grasps: np.ndarray,
    map_index: np.ndarray,
    margin: float,
    reach: float,
    found: np.ndarray,
) -> np.ndarray:
    """(N, B * WALLS, 8): the gap from each face of each box to its nearest obstacle, for `maps.linear_in_grasp`.

    An obstacle is a cell within `reach` of the margin, other than the support. It belongs to the face that it is
    farthest beyond, and counts as a wall parallel to that face. One that lies clear of a corner is left out: it is
    mostly more of a wall along which the box may slide.
    """
    walls = np.zeros((len(grasps), len(boxes), WALLS, _FACTORS), np.float32)
    walls[..., _ONE] = FAR
    gaps, nearest = np.empty(WALLS), np.empty(WALLS, np.int64)
    for number in range(len(grasps)):
        grasp, layer = grasps[number], map_index[number]
        for part in range(len(boxes)):
            box = boxes[part]
            front = grasp[2] + box[FRONT]
            _, half_u, _, half_v = _rectangle(box, grasp[4], 0.0)
            around = _rectangle(box, grasp[4], margin + reach)
            level = max(front - margin - reach, terrain.bare[layer])
            gaps[:] = np.inf
            for hit in range(_cells_over(terrain, layer, grasp, around, level, found)):
                u, v, z = found[hit, 0], found[hit, 1], found[hit, 2]
                beside, beyond, under = abs(u) - half_u, abs(v) - half_v, front - z
                gap = max(beside, beyond, under)
                if (beside >= margin) + (beyond >= margin) + (under >= margin) > 1:
                    continue
                quadrant = 2 * (u > 0) + (v > 0)
                side_wall = _FIRST_V_WALL + quadrant if gap == beyond else quadrant
                wall = _FRONT_WALL if gap == under else side_wall
                if gap < gaps[wall]:
                    gaps[wall], nearest[wall] = gap, hit
            for wall in range(WALLS):
                if gaps[wall] < np.inf:
                    _write_gap(box, grasp, wall, found[nearest[wall]], walls[number, part, wall])
    return walls.reshape(len(grasps), len(boxes) * WALLS, _FACTORS)


@compiled
def _write_gap(box: np.ndarray, grasp: np.ndarray, wall: int, obstacle: np.ndarray, weights: np.ndarray) -> None:
    """Fill one gap's `weights`. They are exact for a shift, or for a turn."""
    if wall == _FRONT_WALL:
        weights[_Z], weights[_ONE] = 1, box[FRONT] - obstacle[2]
        return
    cos, sin = math.cos(grasp[3]), math.sin(grasp[3])
    middle_u, _, middle_v, _ = _rectangle(box, grasp[4], 0.0)
    u, v = middle_u + obstacle[0], middle_v + obstacle[1]
    dx, dy = v * cos - u * sin, v * sin + u * cos  # from the grasp to the obstacle, on the map
    if wall < _FIRST_V_WALL:
        side = math.copysign(1, obstacle[0])
        outward_x, outward_y = -side * sin, side * cos
        weights[_COS], weights[_SIN] = side * dy, -side * dx
        face = side * box[U] + box[HALF_U]
    else:
        side = math.copysign(1, obstacle[1])
        outward_x, outward_y = side * cos, side * sin
        weights[_COS], weights[_SIN] = side * dx, side * dy
        weights[_OPENING] = -side * box[SHIFT] - box[SPREAD]
        face = side * box[V] + box[HALF_V]
    weights[_X], weights[_Y] = -outward_x, -outward_y
    weights[_ONE] = outward_x * grasp[0] + outward_y * grasp[1] - face


@compiled
def push_free(
    terrain: Terrain,
    boxes: np.ndarray,
    grasps: np.ndarray,
    map_index: np.ndarray,
    margin: float,
    support_margins: np.ndarray,
    highest_z: np.ndarray,
    openings: tuple[float, float],
    wanted: int,
    found: np.ndarray,
) -> np.ndarray:
    """Move `grasps` in place until their hands fit, and stop when `wanted` do.

    Returns the box that still blocks each, or B if none does, or -1 if it was not tried.
    """
    blocker = np.full(len(grasps), -1)
    fitted = 0
    for number in range(len(grasps)):
        grasp, layer = grasps[number], map_index[number]
        part, pushes = 0, 0
        while part < len(boxes):
            box = boxes[part]
            rectangle = _rectangle(box, grasp[4], max(margin, terrain.cell / 2))
            front = grasp[2] + box[FRONT]
            count = _cells_over(terrain, layer, grasp, rectangle, front - margin, found)

            # Each cell has a shortest way out from under the box: across, along or down. The longest of those is taken.
            longest, across, along, up = 0.0, 0.0, 0.0, 0.0
            for hit in range(count):
                u, v, z = found[hit, 0], found[hit, 1], found[hit, 2]
                by_z = z + (support_margins[number] if z <= terrain.bare[layer] else margin) - front
                by_z = by_z if grasp[2] + by_z < highest_z[number] or by_z <= 0 else np.inf
                by_u, by_v = rectangle[1] - abs(u), rectangle[3] - abs(v)
                way = min(by_u, by_v, by_z)
                if way > longest:
                    longest, push = way, way + _OVERSHOOT
                    across = -math.copysign(push, u) if way == by_u else 0.0
                    along = -math.copysign(push, v) if way == by_v else 0.0
                    up = push if way == by_z else 0.0
            if longest == 0 and count != _OFF_THE_MAP:
                part += 1
                continue

            if box[SHIFT]:  # a finger moves alone
                opening, along = grasp[4] + along / (2 * box[SHIFT]), along / 2
            else:  # the hand opens, so that the finger which follows stays out of the object
                opening = grasp[4] + 2 * abs(along)
            pushes += 1
            if count == _OFF_THE_MAP or longest > _LONGEST_PUSH or pushes > _PUSHES:
                break
            if opening > openings[1] + _LONGEST_PUSH / 2 or opening < openings[0]:
                break
            cos, sin = math.cos(grasp[3]), math.sin(grasp[3])
            grasp[0] += along * cos - across * sin
            grasp[1] += along * sin + across * cos
            grasp[2] += up
            grasp[4] = min(opening, openings[1])
            part = 0
        blocker[number] = part
        fitted += part == len(boxes)
        if fitted == wanted:
            break
    return blocker
