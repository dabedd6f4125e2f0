"""Tell loose objects from bins, walls, the robot and whatever else a hand must not close on.

Seen from above, the scene falls into *surfaces*, parted by steps. A surface is fixed if the view cuts it, if it is too
large or high to be an object, if it is shaped like a rim, if it floats, if it is high and continues a fixed surface, or
if it is not over the support. A heap can join a bin's sloping side without a step, so what stands out of a fixed
surface above a few low floors is judged again on its own.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from ebm_grasp_ros.planning.cloud import Cloud
from ebm_grasp_ros.planning.raster import cell_index, raise_to, square

MAX_LENGTH, MAX_HEIGHT = 0.42, 0.40  # of an object
TARGET, FOREIGN, NOISE = range(3)
_CELL, _STEP = 0.005, 0.008
_FLOORS, _PROMINENCE = (0.0, 0.02, 0.05), 0.008
_RIM_LENGTH, _RIM_WIDTH, _RIM_HEIGHT = 0.25, 0.03, 0.03
_HIGH, _OVERHEAD = 0.08, 0.16


class _Grid(NamedTuple):
    """The scene from above, on a coarse grid."""

    cells: np.ndarray  # the cell of each measured point
    top: np.ndarray  # 0 where nothing is raised
    bare: np.ndarray  # the support is seen in this cell, perhaps under something
    cut: np.ndarray  # the view, or the planned area, ends here


def classify(cloud: Cloud) -> np.ndarray:
    """TARGET, FOREIGN or NOISE for each of the cloud's measured points."""
    points = cloud.points[:, : cloud.measured]
    centre, reach = _planned_area(cloud)
    origin = (points[:2].min(1) - 0.05).clip(centre - reach, centre - 0.1)
    size = (points[:2].max(1) + 0.05).clip(centre + 0.1, centre + reach) - origin
    shape = (int(size[1] / _CELL) + 1, int(size[0] / _CELL) + 1)
    ground = cloud.ground(origin, _CELL, shape, -1.0)
    bare = np.abs(ground) < 2 * cloud.raised
    grid = _Grid(cell_index(points[:2], origin, _CELL, shape), np.zeros(shape, "f4"), bare, np.ones(shape, np.uint8))
    raise_to(grid.top, grid.cells, points[2])
    grid.cut[1:-1, 1:-1] = 0
    grid.cut.put(grid.cells[cloud.cut], 1)

    fixed, solid = _surfaces(cloud, grid)
    if fixed.any() or not (bare[[0, -1]].all() and bare[:, [0, -1]].all()):
        fixed |= _missing_sides(grid.top, fixed)
        over = np.zeros_like(fixed)
        for outline in _stretches(grid, fixed, (centre - origin) / _CELL, reach / _CELL):
            hull = cv2.fillConvexPoly(np.zeros_like(fixed), cv2.convexHull(outline), 1)
            over |= hull
            if cv2.dilate(fixed, square(7))[outline[:, 0, 1], outline[:, 0, 0]].mean() > 0.9:  # walled in
                contents = _contents(grid.top, fixed, hull, outline)
                fixed[contents], solid[contents] = 0, 1
        fixed |= over ^ 1
        table = cv2.dilate((ground > -0.05).view(np.uint8), square(3))
        solid &= cv2.erode(table, square(11))  # not a table's or a tray's own edge
    kinds = (solid ^ 1) * np.uint8(NOISE)
    kinds[fixed.view(bool)] = FOREIGN
    return np.asarray(kinds.take(grid.cells))


def _planned_area(cloud: Cloud) -> tuple[np.ndarray, float]:
    """The centre and half side of a square around where the middle of the image meets the support."""
    rows, columns = cloud.heights.shape
    (fx, _, cx), (_, fy, cy), _ = cloud.k
    ray = cloud.T_support_camera[:3, :3] @ [(columns / 2 - cx) / fx, (rows / 2 - cy) / fy, 1]
    distance = cloud.T_support_camera[2, 3] / max(-ray[2], 0.3)
    return ray[:2] * distance, float(min(max(distance, 0.5), 1.5))


def _surfaces(cloud: Cloud, grid: _Grid) -> tuple[np.ndarray, np.ndarray]:
    """Masks of what is fixed, and of what is large enough not to be noise; each with the steep flanks below it."""
    top = grid.top
    rise = cv2.dilate(top, square(3)) - top
    # Cells at the foot of a step belong to no surface, so neighbours that remain differ by less than the step.
    smooth = ((top > 0) & (rise < _STEP + 2 * cloud.noise)).view(np.uint8)
    cells, near_cut = np.flatnonzero(smooth.view(bool)), cv2.dilate(grid.cut, square(3))
    fixed, solid = np.zeros_like(smooth), np.zeros_like(smooth)

    for floor in _FLOORS:
        cells = cells[top.take(cells) > floor]
        count, labels = cv2.connectedComponents(smooth & (top > floor), connectivity=8)
        label, height = labels.take(cells).astype(np.int64), top.take(cells)
        is_fixed = _judge(grid, cells, label, count)
        only_cut = ~is_fixed & (np.bincount(label[near_cut.view(bool).take(cells)], minlength=count) > 0)
        summit = (height > max(floor + _PROMINENCE, 5.5 * cloud.noise)) & (rise.take(cells) < _STEP / 2)
        stands_out = np.bincount(label[summit], minlength=count) >= 2
        if floor == 0:
            fixed.put(cells[(is_fixed | only_cut)[label]], 1)
            solid.put(cells[stands_out[label]], 1)
            near_cut = cv2.dilate(near_cut, square(17))  # a hump this near the cut is part of what is cut
        else:
            fixed.put(cells[(stands_out & ~is_fixed & ~only_cut)[label]], 0)
            near_cut.put(cells[only_cut[label]], 1)  # and so is all that rises from such a hump
        if not fixed.take(cells).any():
            break
    else:
        for _ in range(2):
            joins = (height > _HIGH) & (fixed.take(cells) == 0)
            if joins.any():
                joins &= _continues(cloud, grid, fixed).take(cells)
            if not joins.any():
                break
            fixed.put(cells[(np.bincount(label[joins], minlength=count) > 0)[label]], 1)
    flanks = (cv2.dilate(fixed, square(5)) | grid.cut) & (smooth ^ 1) & (top > 0)
    return fixed | flanks, cv2.dilate(solid, square(5))


def _judge(grid: _Grid, cells: np.ndarray, label: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` surfaces are too large, too high, floating or rims. `label` is that of each of `cells`."""
    at, height = np.array(np.divmod(cells.astype(np.int32), grid.top.shape[1]), np.float32), grid.top.take(cells)
    reach = np.full((4, count), -1e4, np.float32)
    raise_to(reach, (label + count * np.arange(4)[:, None]).ravel(), np.concatenate([at, -at]).ravel())
    length = np.hypot(*np.maximum(reach[:2] + reach[2:] + 1, 0)) * _CELL
    size = np.maximum(np.bincount(label, minlength=count), 1)
    level = np.bincount(label, height, count) / size
    floats = (
        (level > _HIGH) & (length > 0.03) & (np.bincount(label[grid.bare.take(cells)], minlength=count) > 0.9 * size)
    )
    is_fixed = (length > MAX_LENGTH) | (level > MAX_HEIGHT) | floats
    for i in np.flatnonzero((length > _RIM_LENGTH) & ~is_fixed):
        is_fixed[i] = _is_rim(at.compress(label == i, 1) * _CELL, height[label == i])
    return np.asarray(is_fixed)


def _is_rim(xy: np.ndarray, height: np.ndarray) -> bool:
    """Whether a long surface is a frame around a hollow, or a piece of one: thin, raised and level."""
    sides = xy.max(1) - xy.min(1)
    away = xy - (xy.min(1) + sides / 2)[:, None]
    if sides.min() > 0.15 and (np.abs(away.mean(1)) < 0.1 * sides).all() and np.abs(away).max(0).min() > 0.03:
        return True
    thin = len(height) * _CELL**2 < _RIM_WIDTH * sides.sum()
    return bool(thin and height.mean() > _RIM_HEIGHT and height.std() < 0.005)


def _continues(cloud: Cloud, grid: _Grid, fixed: np.ndarray) -> np.ndarray:
    """Cells that may be more of a fixed thing, as a piece of a broken rim is, or a robot's hand under its arm.

    They lie beside it at about its height or, if it is overhead, are joined to it high up or partly hidden by it.
    """
    beside = cv2.dilate(grid.top * fixed, square(7))
    result = np.abs(beside - grid.top) < 0.25 * grid.top
    pixels, height = cloud.pixels[: cloud.measured], cloud.points[2, : cloud.measured]
    overhead = fixed.view(bool).take(grid.cells) & (height > _OVERHEAD)
    if overhead.any():
        count, labels = cv2.connectedComponents((grid.top > 0.75 * _OVERHEAD).view(np.uint8))
        result |= (np.bincount(labels.take(grid.cells[overhead]), minlength=count) > 0).take(
            np.asarray(labels, np.int32)
        )
        screen = np.zeros_like(cloud.heights)
        screen.put(pixels[overhead], height[overhead])
        result.put(grid.cells[cv2.dilate(screen, square(7)).take(pixels) > height], True)
    return np.asarray(result)


def _level_along(outline: np.ndarray, heights: np.ndarray, size: int) -> float:
    """The median, along an outline, of the greatest height in a square of `size` cells."""
    return float(np.median(cv2.dilate(heights, square(size))[outline[:, 0, 1], outline[:, 0, 0]]))


def _missing_sides(top: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """A thin wall seen edge on falls into pieces. They lie on the convex outline of the rim, at its level."""
    pieces = np.zeros_like(fixed)
    for outline in cv2.findContours(fixed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        hull = cv2.convexHull(outline)
        area = cv2.contourArea(hull)
        if area * _CELL**2 > 0.015 and cv2.contourArea(outline) < 0.6 * area:
            level = _level_along(outline, top * fixed, 5)
            pieces |= cv2.polylines(np.zeros_like(fixed), [hull], True, 1, 7) & (np.abs(top - level) < 0.25 * level)
    return pieces


def _stretches(grid: _Grid, fixed: np.ndarray, centre: np.ndarray, reach: float) -> list[np.ndarray]:
    """Outlines of the support's main stretches, with what stands on them, as far as fixed things allow."""
    region = ((grid.bare | (grid.top > 0)) & (cv2.dilate(fixed, square(3)) == 0)).view(np.uint8)
    outlines, family = cv2.findContours(region, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    outer = [outline for i, outline in enumerate(outlines) if len(outline) > 20 and family[0, i, 3] < 0]
    away = [max(0, -cv2.pointPolygonTest(outline, centre.tolist(), True)) / (0.2 * reach) for outline in outer]
    merits = [cv2.contourArea(outline) * np.exp(-far * far) for outline, far in zip(outer, away, strict=True)]
    return [outline for outline, merit in zip(outer, merits, strict=True) if merit > 0.1 * max(merits)]


def _contents(top: np.ndarray, fixed: np.ndarray, hull: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """What leans on a bin's wall, and so shares its surface.

    A bin's floor is convex, so what juts over it below the rim is no part of the bin, unless something tall reaches in.
    """
    inside = (cv2.erode(hull, square(3)) & fixed).view(bool)
    if not inside.any():
        return inside
    rim = _level_along(outline, top * fixed, 21)
    reaching_in = cv2.dilate((inside & (top > rim + 0.06)).view(np.uint8), square(21))
    return np.asarray(inside & (top < rim - 0.005) & (reaching_in == 0))
