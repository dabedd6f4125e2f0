"""The connected pieces of a thumbnail: raised surfaces without a step in depth, and holes.

The end of a limb looks like an object from close by. What gives it away is that its piece leaves the view.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ebm_grasp_ros.core.compiled import compiled
from ebm_grasp_ros.perception.thumbnail import Thumbnail

_STEP_CELLS = 3.0  # neighbours whose depths differ by more than this many cell sizes,
_STEP = 0.004  # and this many metres more, are not of one piece
_BLANK_BORDER = 0.15  # of the image's side; a band of holes along an edge is outside the view, up to this width
_BELOW, _RAISED, _HOLE = range(3)
_MARGIN = 2  # cells around the image, so that no neighbour lies outside it


class Pieces(NamedTuple):
    """The first two are images, which are 0 where a cell is neither raised nor a hole."""

    leaves_view: np.ndarray  # bool: the cell's piece reaches the edge of the view
    length: np.ndarray  # float32: the diagonal of the box around the cell's piece, in cells
    ids: np.ndarray  # int32, from 1


def find_pieces(thumbnail: Thumbnail, raised: np.ndarray) -> Pieces:
    """`raised` marks the cells that stand over the support."""
    return Pieces(*_flood(thumbnail.depth, thumbnail.cell_size, raised, edge_of_view(thumbnail.depth)))


@compiled
def edge_of_view(depth: np.ndarray) -> np.ndarray:
    """The cells at the image's edge and, where a blank band runs along it, the first cells with depth."""
    rows, columns = depth.shape
    edge = np.ones((rows, columns), np.bool_)
    edge[1:-1, 1:-1] = False
    for row in range(rows):
        _mark_first(depth[row], edge[row])
        _mark_first(depth[row, ::-1], edge[row, ::-1])
    for column in range(columns):
        _mark_first(depth[:, column], edge[:, column])
        _mark_first(depth[::-1, column], edge[::-1, column])
    return edge


@compiled
def _mark_first(line: np.ndarray, edge: np.ndarray) -> None:
    for index in range(int(_BLANK_BORDER * len(line))):
        if line[index] > 0:
            edge[index] = True
            return


@compiled
def _flood(depth: np.ndarray, cell_size: np.ndarray, raised: np.ndarray, edge: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of `Pieces`."""
    rows, columns = depth.shape
    width = columns + 2 * _MARGIN
    sorts, depths, steps = _with_margin(depth, cell_size, raised)
    visited, queue = np.zeros(len(sorts), np.bool_), np.empty(len(sorts), np.uint32)
    ids = np.zeros((rows, columns), np.int32)
    leaves_view, length = np.zeros((rows, columns), np.bool_), np.zeros((rows, columns), np.float32)
    count = 0
    for seed in range(len(sorts)):
        if sorts[seed] == _BELOW or visited[seed]:
            continue
        count += 1
        visited[seed], queue[0] = True, seed
        piece = queue[: _grow(queue, sorts, depths, steps, visited, width)]
        top, bottom, left, right, leaves = rows, 0, columns, 0, False
        for cell in piece:
            row, column = _row_and_column(cell, width)
            top, bottom, left, right = min(top, row), max(bottom, row), min(left, column), max(right, column)
            leaves |= edge[row, column]
        diagonal = np.hypot(bottom - top + 1, right - left + 1)
        for cell in piece:
            place = _row_and_column(cell, width)
            leaves_view[place], length[place], ids[place] = leaves, diagonal, count
    return leaves_view, length, ids


@compiled
def _with_margin(depth: np.ndarray, cell_size: np.ndarray, raised: np.ndarray) -> tuple[np.ndarray, ...]:
    """Flat images of each cell's sort, its depth, and the largest step in depth to a neighbour of one piece."""
    rows, columns = depth.shape
    shape = rows + 2 * _MARGIN, columns + 2 * _MARGIN
    sorts, depths, steps = np.full(shape, _BELOW, np.uint8), np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for row in range(rows):
        for column in range(columns):
            place = row + _MARGIN, column + _MARGIN
            sorts[place] = raised[row, column] if depth[row, column] > 0 else _HOLE
            depths[place] = depth[row, column]
            steps[place] = np.float32(_STEP_CELLS) * cell_size[row, column] + np.float32(_STEP)
    return sorts.ravel(), depths.ravel(), steps.ravel()


@compiled
def _row_and_column(cell: np.uint32, width: int) -> tuple[int, int]:
    """In the image without its margin."""
    row = int(cell // np.uint32(width))
    return row - _MARGIN, int(cell) - row * width - _MARGIN


@compiled
def _grow(
    queue: np.ndarray, sorts: np.ndarray, depth: np.ndarray, steps: np.ndarray, visited: np.ndarray, width: int
) -> int:
    """Visit the whole piece of the first cell in `queue`, which then fills the queue. Returns its size."""
    sort = sorts[queue[0]]
    done, size = 0, 1
    while done < size:
        cell = queue[done]
        done += 1
        for offset in (-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1):
            other = np.uint64(cell + offset)  # an unsigned index needs no test for being negative
            if sort == _RAISED and sorts[other] == _HOLE:
                other = np.uint64(cell + 2 * offset)  # a surface goes on across a hole of one cell
            if not visited[other] and sorts[other] == sort and abs(depth[other] - depth[cell]) <= steps[cell]:
                visited[other], queue[size] = True, other
                size += 1
    return size
