"""What one depth image says about the space between its points: what is hidden, and where the camera has looked."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from ebm_grasp_ros.core.compiled import compiled
from ebm_grasp_ros.core.frame import inverse_intrinsics
from ebm_grasp_ros.core.raster import square
from ebm_grasp_ros.perception.scene import UNSEEN

CEILING = 1.0  # m over the support; hidden space is followed no higher
_FREE = 0.004  # m in front of a measured surface, from which space is surely free for another camera too


@dataclass(frozen=True, eq=False)
class ImageSight:
    """A `Sight`. Its images are thinned, and a hole in them has the nearest depth at which it may hide something."""

    T_support_camera: np.ndarray
    k: np.ndarray  # of the images below
    depths: np.ndarray  # float32 metres
    heights: np.ndarray  # over the support
    holes: np.ndarray  # bool
    least_height: float  # anything lower counts as the support

    @property
    def viewpoint(self) -> np.ndarray:
        return self.T_support_camera[:3, 3]

    @functools.cached_property
    def pixel_to_ray(self) -> np.ndarray:
        """3x3: from (column, row, 1) to the pixel's ray in the support frame, for a metre of depth."""
        return self.T_support_camera[:3, :3] @ inverse_intrinsics(self.k)

    def hidden_points(self, lower: np.ndarray, upper: np.ndarray, cell: float, sideways: bool) -> np.ndarray:
        """The tops of what holes may hide, and points along the lines of sight that graze an edge."""
        behind = cv2.dilate(self.depths, square(3), borderType=cv2.BORDER_CONSTANT, borderValue=np.inf)
        casts_shadow = cv2.subtract(behind, self.depths) > 2 * cell
        pixels = np.flatnonzero((self.heights > self.least_height) & (casts_shadow | self.holes))
        ends = np.where(casts_shadow.take(pixels), behind.take(pixels), self.depths.take(pixels))
        return self._along_rays(pixels, self.depths, ends, (lower, upper), cell, sideways)

    def edge_points(self, lower: np.ndarray, upper: np.ndarray, cell: float, sideways: bool) -> np.ndarray:
        """Points along the lines of sight at the image's edge, from the camera to what it sees."""
        edge = np.ones(self.depths.shape, bool)
        edge[1:-1, 1:-1] = False
        pixels = np.flatnonzero(edge)
        starts = np.zeros_like(self.depths)
        return self._along_rays(pixels, starts, self.depths.take(pixels), (lower, upper), cell, sideways)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For `points` (3, N): the flat index of the nearest pixel, the depth, and whether each is in the image."""
        to_image = (self.k @ self.T_support_camera[:3, :3].T).astype(np.float32)
        u, v, depth = to_image @ (points - self.viewpoint.astype(np.float32)[:, None])
        ahead = depth.clip(1e-6, np.inf)
        column, row = u / ahead + 0.5, v / ahead + 0.5
        rows, columns = self.depths.shape
        inside = (depth > 0) & (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        return (
            row.clip(0, rows - 1).astype(np.intp) * columns + column.clip(0, columns - 1).astype(np.intp),
            depth,
            inside,
        )

    def sees_through(self, points: np.ndarray, with_margin: bool) -> np.ndarray:
        """Which of `points` (3, N) the camera sees to be free, if need be with a margin for an error in its pose."""
        pixels, depth, inside = self.project(points)
        return np.asarray(inside & (depth < (self._free_depths if with_margin else self.depths).take(pixels)))

    @functools.cached_property
    def _free_depths(self) -> np.ndarray:
        return np.asarray(cv2.erode(self.depths, square(3)) - np.float32(_FREE))

    def _along_rays(
        self, pixels: np.ndarray, starts: np.ndarray, ends: np.ndarray, area: tuple, cell: float, sideways: bool
    ) -> np.ndarray:
        """From the depths in the image `starts` to one of `ends` for each pixel, over an area between two corners."""
        box = np.array([[*area[0], 0.0], [*area[1], CEILING]], np.float64) - self.viewpoint
        spans = _spans(pixels, starts, ends, self.holes, self.pixel_to_ray, box, float(cell), bool(sideways))
        return _along_spans(*spans) + self.viewpoint.astype(np.float32)[:, None]

    def has_looked_at(self, points: np.ndarray) -> np.ndarray:
        """Which of `points` (..., 3) the camera looks at, or are over a piece of bare support that it sees."""
        in_image, _ = self._look_up(points)
        foot_in_image, height_at_foot = self._look_up(points * [1, 1, 0])
        return np.asarray(in_image | (foot_in_image & (height_at_foot <= self.least_height)))

    def ground(self, origin: np.ndarray, cell: float, shape: tuple[int, int]) -> np.ndarray:
        """The height of what the camera sees when it looks at each cell of a grid on the support."""
        x, y, z = np.append(origin, 0) - self.viewpoint
        grid_to_ray = np.array([[cell, 0, x], [0, cell, y], [0, 0, z]])
        to_image = self.k @ self.T_support_camera[:3, :3].T @ grid_to_ray
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        ground = cv2.warpPerspective(self.heights, to_image, shape[::-1], flags=flags, borderValue=UNSEEN)
        by_column, by_row, depth = to_image[2]
        if depth + min(0, by_column * shape[1]) + min(0, by_row * shape[0]) <= 0:  # some cells are behind the camera
            ground[by_column * np.arange(shape[1]) + by_row * np.arange(shape[0])[:, None] + depth <= 0] = UNSEEN
        return ground

    def _look_up(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each point is in the image, and the height that its pixel shows."""
        u, v, z = np.moveaxis((points - self.viewpoint) @ (self.T_support_camera[:3, :3] @ self.k.T), -1, 0)
        column, row = u / np.maximum(z, 1e-6), v / np.maximum(z, 1e-6)
        rows, columns = self.heights.shape
        inside = (z > 0) & (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        return inside, self.heights[row.clip(0, rows - 1).astype(int), column.clip(0, columns - 1).astype(int)]


@dataclass(frozen=True, eq=False)
class JointSight:
    """A `Sight` from which nothing is hidden that one of the `others` sees to be free."""

    own: ImageSight
    others: tuple[ImageSight, ...]
    first: ImageSight  # of all. It is trusted as it would be alone, so that more views never add hidden space

    @property
    def viewpoint(self) -> np.ndarray:
        return self.own.viewpoint

    def hidden_points(self, lower: np.ndarray, upper: np.ndarray, cell: float, sideways: bool) -> np.ndarray:
        """Where this view clears only a part of another's shadow, its own edge encloses the rest."""
        edge = self.own.edge_points(lower, upper, cell, sideways)
        edge = edge.compress(np.any([other.project(edge)[2] for other in self.others], axis=0), axis=1)
        points = np.concatenate([self.own.hidden_points(lower, upper, cell, sideways), edge], axis=1)
        for other in self.others:
            points = points.compress(~other.sees_through(points, other is not self.first), axis=1)
        return points

    def has_looked_at(self, points: np.ndarray) -> np.ndarray:
        return self.own.has_looked_at(points)

    def ground(self, origin: np.ndarray, cell: float, shape: tuple[int, int]) -> np.ndarray:
        return self.own.ground(origin, cell, shape)


@compiled
def _spans(
    pixels: np.ndarray,
    depths: np.ndarray,
    ends: np.ndarray,
    holes: np.ndarray,
    pixel_to_ray: np.ndarray,
    box: np.ndarray,
    cell: float,
    sideways: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel's ray from its depth to its end, within `box` (2, 3): its first point, its step, and how many."""
    firsts, steps = np.zeros((len(pixels), 3), np.float32), np.zeros((len(pixels), 3), np.float32)
    counts = np.zeros(len(pixels), np.int64)
    ray = np.zeros(3)
    for index, pixel in enumerate(pixels):
        row, column = divmod(pixel, depths.shape[1])
        near, far = np.float64(depths[row, column]), np.float64(ends[index])
        for axis in range(3):
            ray[axis] = pixel_to_ray[axis, 0] * column + pixel_to_ray[axis, 1] * row + pixel_to_ray[axis, 2] + 1e-12
            one, other = box[0, axis] / ray[axis], box[1, axis] / ray[axis]
            near, far = max(near, min(one, other)), min(far, max(one, other))
        if near > far:
            continue
        length = (far - near) * np.sqrt(ray[0] ** 2 + ray[1] ** 2 + sideways * ray[2] ** 2) / cell
        between = int(min(length, 2 + length / 2))
        step = (far - near) / (between + 1)
        skipped = 0 if holes[row, column] else 1  # a measured pixel is among the scene's points already
        counts[index] = between + 1 - skipped
        for axis in range(3):
            firsts[index, axis], steps[index, axis] = ray[axis] * (near + skipped * step), ray[axis] * step
    return firsts, steps, counts


@compiled
def _along_spans(firsts: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> np.ndarray:
    points = np.empty((3, counts.sum()), np.float32)
    filled = 0
    for span in range(len(counts)):
        for number in range(counts[span]):
            for axis in range(3):
                points[axis, filled] = firsts[span, axis] + number * steps[span, axis]
            filled += 1
    return points
