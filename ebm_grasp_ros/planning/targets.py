"""Tell loose objects from bins, walls, the robot and whatever else a hand must not close on.

Seen from above, the scene falls into *surfaces*, parted by steps. A surface is fixed if the view cuts it, if it is too
large or high to be an object, if it is shaped like a rim, if it continues a high fixed surface, or if it is not over
the support. A heap can join a bin's sloping side without a step, so what stands out of a fixed surface above a few
low floors is judged again on its own.
"""

from __future__ import annotations

import cv2
import numpy as np

from ebm_grasp_ros.planning.cloud import Cloud
from ebm_grasp_ros.planning.raster import cell_index, raise_to, square

MAX_LENGTH, MAX_HEIGHT = 0.42, 0.40
TARGET, FOREIGN, NOISE = range(3)
_CELL, _STEP = 0.005, 0.008
_FLOORS, _PROMINENCE = (0.0, 0.02, 0.05), 0.006


def classify(cloud: Cloud) -> np.ndarray:
    """TARGET, FOREIGN or NOISE for each of the cloud's measured points."""
    points = cloud.points[:, : cloud.measured]
    centre, reach = planned_area(cloud)
    origin = np.maximum(points[:2].min(1) - 0.05, centre - reach)
    size = np.minimum(points[:2].max(1) + 0.05, centre + reach) - origin
    if (size < 0.05).any():
        return np.full(cloud.measured, FOREIGN, np.uint8)
    shape = (int(size[1] / _CELL) + 1, int(size[0] / _CELL) + 1)
    index = cell_index(points[:2], origin, _CELL, shape)
    top = np.zeros(shape, np.float32)
    raise_to(top, index, points[2])

    cut = np.ones(shape, np.uint8)
    cut[1:-1, 1:-1] = 0
    cut.put(index[cloud.cut], 1)
    fixed, solid = _surfaces(top, cut, cloud)
    over = _over_support(cloud, origin, top, fixed, (centre - origin) / _CELL, reach / _CELL)
    kinds = (solid ^ 1) * np.uint8(NOISE)
    kinds[(fixed | (over ^ 1)).view(bool)] = FOREIGN
    return np.asarray(kinds.take(index))


def planned_area(cloud: Cloud) -> tuple[np.ndarray, float]:
    """The centre and half side of a square around where the middle of the image meets the support."""
    rows, columns = cloud.heights.shape
    (fx, _, cx), (_, fy, cy), _ = cloud.k
    ray = cloud.T_support_camera[:3, :3] @ [(columns / 2 - cx) / fx, (rows / 2 - cy) / fy, 1]
    distance = cloud.T_support_camera[2, 3] / max(-ray[2], 0.3)
    return ray[:2] * distance, float(min(max(distance, 0.5), 1.5))


def _surfaces(top: np.ndarray, cut: np.ndarray, cloud: Cloud) -> tuple[np.ndarray, np.ndarray]:
    """Masks of what is fixed, and of what is large enough not to be noise; each with the steep flanks below it."""
    # Cells at the foot of a step belong to no surface, so neighbours that remain differ by less than the step.
    smooth = ((top > 0) & (cv2.dilate(top, square(3)) - top < _STEP + 2 * cloud.noise)).view(np.uint8)
    cells = np.flatnonzero(smooth)
    height, touches_cut = top.take(cells), cv2.dilate(cut, square(3)).take(cells) > 0
    fixed, solid = np.zeros_like(smooth), np.zeros_like(smooth)

    for floor in _FLOORS:
        over = height > floor
        cells, height, touches_cut = cells[over], height[over], touches_cut[over]
        count, labels, stats, _ = cv2.connectedComponentsWithStats(smooth & (top > floor), connectivity=8)
        label = labels.take(cells)
        size = np.maximum(stats[:, cv2.CC_STAT_AREA], 1)
        length = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT]) * _CELL
        level = np.bincount(label, height, count) / size
        rim = (length > 0.26) & (level > 0.04) & (size * _CELL**2 < 0.03 * length)
        is_fixed = rim | (length > MAX_LENGTH) | (level > MAX_HEIGHT)
        is_fixed[label[touches_cut]] = True
        stands_out = np.bincount(label, height > max(floor + _PROMINENCE, 1.75 * cloud.raised), count) >= 2
        if floor == 0:
            fixed.put(cells, is_fixed[label])
            solid.put(cells, stands_out[label])
        else:
            fixed.put(cells[(stands_out & ~is_fixed)[label]], 0)
        if not fixed.take(cells).any():
            break

    for _ in range(2):  # a robot's hand and the pieces of a broken rim are high, and close to what is fixed
        if not fixed.take(cells).any():
            break
        beside = cv2.dilate(top * fixed, square(7)).take(cells)
        joined = np.bincount(label, (height > 0.08) & (np.abs(beside - height) < 0.25 * height), count) > 0
        fixed.put(cells[joined[label]], 1)
    flanks = (cv2.dilate(fixed, square(5)) | cut) & (smooth ^ 1) & (top > 0)
    return fixed | flanks, cv2.dilate(solid, square(5))


def _over_support(
    cloud: Cloud, origin: np.ndarray, top: np.ndarray, fixed: np.ndarray, centre: np.ndarray, reach: float
) -> np.ndarray:
    """The convex hulls of the support's main stretches, with what stands on them, as far as fixed things allow."""
    ground = cloud.ground(origin, _CELL, top.shape, cloud.heights, -1.0)
    bare = np.abs(ground) < 2 * cloud.raised
    region = ((bare | (top > 0)) & (cv2.dilate(fixed, square(3)) == 0)).view(np.uint8)
    outlines = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    over = np.zeros_like(region)
    merits = []
    for outline in outlines:
        area = cv2.contourArea(outline)
        away = max(0, -cv2.pointPolygonTest(outline, centre.tolist(), True)) if area > 20 else reach
        merits.append(area * np.exp(-((away / (0.2 * reach)) ** 2)))
    for outline, merit in zip(outlines, merits, strict=True):
        if merit > 0.15 * max(merits):
            cv2.fillConvexPoly(over, cv2.convexHull(outline), 1)
    return over
