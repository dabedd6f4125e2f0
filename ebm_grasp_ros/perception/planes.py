"""Fit a plane to the cells of a thumbnail, robustly and with no random numbers.

A plane is (a, b, c, d), such that a x + b y + c z + d is a point's height over it, on the camera's side.
Inside this file it is the vector whose product with a point on it is 1.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from ebm_grasp_ros.core.compiled import compiled
from ebm_grasp_ros.perception.thumbnail import Thumbnail

_SAMPLES = 512
_GUESSES = 128
MIN_CAMERA_HEIGHT = 0.03  # m; a plane that passes nearer to the camera is seen edge on
_REFITS = 3
_RIDGE = 1e-9  # keeps the fit to points on one line finite


def plane_tolerance(depth: np.ndarray) -> np.ndarray:
    """How far from a plane a poor sensor may put a point of it (m)."""
    return 0.003 + 0.004 * depth**2


def fit_plane(thumbnail: Thumbnail, weights: np.ndarray) -> np.ndarray | None:
    """The plane through most of `weights` (rows, columns), which are 0 at holes; None if they span no plane."""
    cells = _spread_by_weight(np.ascontiguousarray(weights, np.float32).ravel())
    if not len(cells):
        return None
    points = thumbnail.rays.reshape(3, -1).take(cells, axis=1) * thumbnail.depth.take(cells)
    tolerance = plane_tolerance(points[2])
    plane = _refined(_best_guess(points, tolerance, _triples()), points, tolerance)
    a, b, c = plane.tolist()
    length = math.hypot(a, b, c)
    return np.array([-a, -b, -c, 1]) / length if length else None


@functools.cache
def _triples() -> np.ndarray:
    """(3, guesses) samples. They are in the image's order, so these lie near each other, and often on one surface."""
    guess = np.arange(_GUESSES)
    first = guess * (_SAMPLES // _GUESSES)
    return np.array([first, first + 1 + guess % 7, first + 11 + guess * 13 % 53]) % _SAMPLES


@compiled
def _spread_by_weight(weights: np.ndarray) -> np.ndarray:
    """The indices of evenly spaced quantiles of `weights`; none if all are 0."""
    total = 0.0
    for weight in weights:
        total += weight
    cells = np.empty(_SAMPLES if total > 0 else 0, np.intp)
    cell, passed = -1, 0.0
    for sample in range(len(cells)):
        while passed < (sample + 0.5) * (total / _SAMPLES) and cell + 1 < len(weights):
            cell += 1
            passed += weights[cell]
        cells[sample] = cell
    return cells


@compiled
def _best_guess(points: np.ndarray, tolerance: np.ndarray, triples: np.ndarray) -> np.ndarray:
    """Of the planes through `triples` of `points` (3, N), that which fits all best; zeros if none is sound."""
    x, y, z = points[0], points[1], points[2]
    best, least_misfit = np.zeros(3), np.inf
    misfits = np.empty(len(x), np.float32)
    for guess in range(triples.shape[1]):
        first, second, third = triples[0, guess], triples[1, guess], triples[2, guess]
        ux, uy, uz = x[second] - x[first], y[second] - y[first], z[second] - z[first]
        vx, vy, vz = x[third] - x[first], y[third] - y[first], z[third] - z[first]
        a, b, c = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        offset, length = a * x[first] + b * y[first] + c * z[first], np.sqrt(a * a + b * b + c * c)
        if not abs(offset) > MIN_CAMERA_HEIGHT * length + 1e-12:
            continue
        for point in range(len(x)):  # apart from the sum, so that the compiler can vectorise it
            misfit = abs(offset - a * x[point] - b * y[point] - c * z[point]) / (length * tolerance[point])
            misfits[point] = min(misfit, np.float32(1))
        total = misfits.sum()
        if total < least_misfit:
            least_misfit = total
            best[0], best[1], best[2] = a / offset, b / offset, c / offset
    return best


@compiled
def _refined(plane: np.ndarray, points: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """`plane` after a few least-squares fits to the points that are near it; zeros if none is."""
    band = np.inf
    for _ in range(_REFITS):
        normal_matrix, right_side, mean_error = _inliers(plane, points, tolerance, band)
        if np.isnan(mean_error):
            return np.zeros(3)
        plane = _solve(normal_matrix, right_side)
        band = 3 * mean_error + 0.0005  # so that flat objects do not lift it
    return plane


@compiled
def _solve(matrix: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """Gauss-Jordan elimination of normal equations, in place. numba's own solver would need SciPy."""
    for pivot in range(3):
        matrix[pivot, pivot] += _RIDGE
        for row in range(3):
            factor = 0.0 if row == pivot else matrix[row, pivot] / matrix[pivot, pivot]
            right_side[row] -= factor * right_side[pivot]
            for column in range(3):
                matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(3):
        right_side[row] /= matrix[row, row]
    return right_side


@compiled
def _inliers(
    plane: np.ndarray, points: np.ndarray, tolerance: np.ndarray, band: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The normal equations of the points within `tolerance` and `band` of `plane`, and their mean distance, or NaN.

    They are in inverse depth, where a plane is linear and a stereo camera's noise is even.
    """
    normal_matrix, right_side = np.zeros((3, 3)), np.zeros(3)
    length = np.sqrt(plane[0] ** 2 + plane[1] ** 2 + plane[2] ** 2)
    total_error, count = 0.0, 0
    for point in range(points.shape[1]):
        x, y, z = points[0, point], points[1, point], points[2, point]
        error = abs(1 - plane[0] * x - plane[1] * y - plane[2] * z) / length
        if error < min(tolerance[point], band):
            total_error += error
            count += 1
            inverse_depth = 1 / np.float64(z)
            ray = x * inverse_depth, y * inverse_depth, 1.0
            for row in range(3):
                right_side[row] += ray[row] * inverse_depth
                for column in range(3):
                    normal_matrix[row, column] += ray[row] * ray[column]
    return normal_matrix, right_side, total_error / count
