"""Project a scene along each approach direction. The planner and training both build their maps here."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ebm_grasp_ros.core.compiled import compiled
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.core.raster import at_least, cell_index, square
from ebm_grasp_ros.core.timing import stage
from ebm_grasp_ros.model.energy import Geometry
from ebm_grasp_ros.model.maps import Maps
from ebm_grasp_ros.perception.scene import NO_OBJECT, UNSEEN, Kind, Scene
from ebm_grasp_ros.planning.footprints import BLOCK, Terrain
from ebm_grasp_ros.planning.threads import on_two_cores

EMPTY = -1.0  # the z of a cell that nothing falls into
TARGET_FREE_RIM = 0.095  # no target is this near to a map's edge
ROAM = 0.02  # how far descent may move a grasp in x and in y; maps leave room for it
_SPARE = 0.015  # more room around the targets, since a grasp's centre may lie beside them
_ARM_REACH = 0.35  # how far around the targets a tilted approach looks for hidden space
_LEAST_UP_Z = 0.01  # seen along a level approach, the support is a very steep slope and not a wall

MIN_GRIP = 0.003  # of the target, above the fingertips,
_GRIP_SHARE = 0.45  # or this share of a low target's height
_SUPPORT_MARGIN_SHARE = 0.2  # beside a low target, the fingertips keep this share of its height over the support,
_SUPPORT_DEVIATIONS = 3.0  # and at least this many deviations of the support's noise

_TARGET, _FOREIGN, _OTHER = range(3)
_GROUP_OF_KIND = np.full(len(Kind), _OTHER, np.uint8)
_GROUP_OF_KIND[Kind.LOOSE] = _TARGET
_GROUP_OF_KIND[[Kind.FIXED, Kind.EXCLUDED, Kind.REFUSED]] = _FOREIGN


@dataclass(frozen=True, eq=False)
class HeightMaps:
    """M maps, as `model.maps` defines them, in any order. Each layer is (M, H, W) and holds a z of the map's frame."""

    T_support_map: np.ndarray  # (M, 4, 4)
    cell: float
    viewpoints: np.ndarray  # (M, 3), in the support frame: the camera that looks most nearly along each approach
    layers: np.ndarray  # (M, 2, H, W): `seen` and `upper`
    target: np.ndarray  # the highest point of a target, or EMPTY
    foreign: np.ndarray  # the highest point of something that must not be grasped, or EMPTY
    objects: np.ndarray  # not a z: the object id of the point in `target`, or NO_OBJECT
    noise: float  # the scene's
    least_height: float  # the scene's
    relief: float  # how much of the margin over the support may be given up for a low target

    @property
    def seen(self) -> np.ndarray:
        """The highest surface that was measured."""
        return self.layers[:, 0]

    @property
    def upper(self) -> np.ndarray:
        """The highest that anything might be."""
        return self.layers[:, 1]

    @property
    def axes(self) -> np.ndarray:
        """(M, 3) unit vectors against each approach, in the support frame."""
        return self.T_support_map[:, :3, 2]

    @functools.cached_property
    def tilted(self) -> np.ndarray:
        """(M,) bool: which maps are not vertical."""
        return _is_tilted(self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        """A map's rows and columns."""
        return self.upper.shape[1:]

    def support_z(self, index: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The z (N,) of the support's plane at `x` and `y` on the maps `index`."""
        a, b, c, d = self.T_support_map[index, 2].T
        return np.asarray(-(a * x + b * y + d) / np.maximum(c, _LEAST_UP_Z))

    def support_margin(self, margin: float, index: np.ndarray, top: np.ndarray) -> np.ndarray:
        """The room (N,) that fingertips keep over the support, beside targets whose z is `top` on the maps `index`."""
        least = max(margin - self.relief, _SUPPORT_DEVIATIONS * self.noise)
        wanted = np.maximum(_SUPPORT_MARGIN_SHARE * top.astype(float), least)
        return np.where(self.tilted[index], margin, np.minimum(wanted, margin))

    def least_grip(self, index: np.ndarray, top: np.ndarray) -> np.ndarray:
        """How much (N,) of such targets must be above the fingertips."""
        return np.where(self.tilted[index], MIN_GRIP, (_GRIP_SHARE * top).clip(0, MIN_GRIP))

    @functools.cached_property
    def terrain(self) -> Terrain:
        """What the compiled loops read."""
        bare = np.where(self.tilted, -np.inf, self.least_height)
        return Terrain(self.layers, _peaks(self.layers, BLOCK), bare, self.cell)

    def tensors(self, device: torch.device) -> Maps:
        """What an energy needs, on its device."""
        rotations, origins = self.T_support_map[:, :3, :3], self.T_support_map[:, :3, 3]
        camera = np.einsum("mi,mij->mj", self.viewpoints - origins, rotations)
        upload = functools.partial(torch.as_tensor, dtype=torch.float32, device=device)
        return Maps(upload(self.layers), upload(camera), upload(self.T_support_map[:, 2]), self.cell)


def build_maps(scene: Scene, axes: np.ndarray, focus: np.ndarray, gripper: Gripper, geometry: Geometry) -> HeightMaps:
    """One map for each of `axes` (M, 3), large enough for a hand and its patch at any point of `focus` (3, F)."""
    return Mapper(scene, focus, gripper, geometry).draw(axes)


class Mapper:
    """Draws maps of one scene, and finds its hidden space only once for all of them."""

    def __init__(self, scene: Scene, focus: np.ndarray, gripper: Gripper, geometry: Geometry, relief: float = 0.0):
        self._scene, self._focus, self._relief = scene, focus, relief
        self._cell = geometry.cell
        self._border = _border(gripper, geometry)
        self._groups, self._ids = _GROUP_OF_KIND.take(scene.kinds), scene.objects.astype(np.int32)
        self._clouds: dict[bool, np.ndarray] = {}

    @stage("maps")
    def draw(self, axes: np.ndarray) -> HeightMaps:
        """One map for each of `axes` (M, 3)."""
        scene = self._scene
        grids = _grids(axes, self._focus, self._border, self._cell)
        points = self._points(sideways=bool(_is_tilted(axes).any()))
        shape = grids[0].shape
        layers = np.empty((len(grids), 2, *shape), np.float32)
        target, foreign = np.empty((2, len(grids), *shape), np.float32)
        objects = np.empty(target.shape, np.int32)

        def draw_one(number: int) -> None:
            layers[number] = target[number] = foreign[number] = EMPTY
            objects[number] = NO_OBJECT
            flat = (layer.ravel() for layer in (*layers[number], target[number], foreign[number], objects[number]))
            cells, heights = _project(points, grids[number].to_cells, *shape)
            _raise(cells, heights, self._groups, self._ids, *flat)
            _add_support(scene, grids[number], layers[number])

        on_two_cores(draw_one, range(len(grids)))
        return HeightMaps(
            T_support_map=np.array([grid.T_support_map for grid in grids]),
            cell=self._cell,
            viewpoints=_best_viewpoints(scene, axes, self._focus),
            layers=layers,
            target=target,
            foreign=foreign,
            objects=objects,
            noise=scene.noise,
            least_height=scene.least_height,
            relief=self._relief,
        )

    def _points(self, sideways: bool) -> np.ndarray:
        """The scene's own, then those of hidden space."""
        if sideways not in self._clouds:
            scene, xy = self._scene, self._focus[:2]
            around = max(_ARM_REACH, self._border) if sideways else self._border
            hidden = scene.hidden_points(xy.min(axis=1) - around, xy.max(axis=1) + around, self._cell, sideways)
            self._clouds[sideways] = np.ascontiguousarray(np.concatenate([scene.points, hidden], axis=1), np.float32)
        return self._clouds[sideways]


class _Grid(NamedTuple):
    """Where one map lies."""

    rotation: np.ndarray  # (3, 3) float32, from the support frame to the map's axes
    origin: np.ndarray  # x and y of the first cell along those axes
    cell: float
    shape: tuple[int, int]

    @property
    def to_cells(self) -> np.ndarray:
        """(3, 4) float32: from a point to its z and, when rounded down, its column and row."""
        matrix = np.zeros((3, 4), np.float32)
        matrix[:, :3] = self.rotation
        matrix[:2, 3] = self.cell / 2 - self.origin
        matrix[:2] /= self.cell
        return matrix

    @property
    def T_support_map(self) -> np.ndarray:
        T = np.eye(4)
        T[:3, :3] = self.rotation.T
        T[:3, 3] = self.origin @ self.rotation[:2]
        return T


def _is_tilted(axes: np.ndarray) -> np.ndarray:
    return np.asarray(axes[..., 2] < 1 - 1e-9)


def _border(gripper: Gripper, geometry: Geometry) -> float:
    """How far a map reaches beyond its focus."""
    centres, sizes = gripper.boxes(gripper.max_opening)
    hand_radius = float(np.linalg.norm((np.abs(centres) + sizes / 2)[:, :2], axis=1).max())
    return max(geometry.reach(gripper), hand_radius + ROAM, TARGET_FREE_RIM) + _SPARE


def _grids(axes: np.ndarray, focus: np.ndarray, border: float, cell: float) -> list[_Grid]:
    """One for each axis. They share the size of the largest."""
    rotations = np.array([_upright_frame(*axis) for axis in axes.tolist()], np.float32)
    projected = rotations[:, :2] @ focus
    origins = projected.min(axis=2) - border
    sizes = projected.max(axis=2) + border - origins
    columns, rows = ((sizes / cell).max(axis=0).astype(int) + 2).tolist()
    return [_Grid(rotation, origin, cell, (rows, columns)) for rotation, origin in zip(rotations, origins, strict=True)]


def _upright_frame(x: float, y: float, z: float) -> list[list[float]]:
    """The rows are the axes of the frame that the shortest turn of z onto (x, y, z) gives."""
    s = 1 / (1 + z)
    return [[1 - x * x * s, -x * y * s, -x], [-x * y * s, 1 - y * y * s, -y], [x, y, z]]


def _best_viewpoints(scene: Scene, axes: np.ndarray, focus: np.ndarray) -> np.ndarray:
    to_cameras = scene.viewpoints - focus.mean(axis=1)
    alignment = axes @ to_cameras.T / np.linalg.norm(to_cameras, axis=1)
    return np.asarray(scene.viewpoints[alignment.argmax(axis=1)])


@compiled
def _project(points: np.ndarray, to_cells: np.ndarray, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's flat cell, or -1 beyond the map, and its z. It is apart from `_raise` so that it is vectorised."""
    x, y, z = points[0], points[1], points[2]
    cells, heights = np.empty(len(x), np.int32), np.empty(len(x), np.float32)
    (a, b, c, d), (e, f, g, h), (i, j, k, _) = to_cells[0], to_cells[1], to_cells[2]
    width, height, zero = np.float32(columns), np.float32(rows), np.float32(0)
    for point in range(len(x)):
        column = a * x[point] + b * y[point] + c * z[point] + d
        row = e * x[point] + f * y[point] + g * z[point] + h
        on_map = (column >= zero) & (column < width) & (row >= zero) & (row < height)
        cells[point] = np.int32(row) * np.int32(columns) + np.int32(column) if on_map else -1
        heights[point] = i * x[point] + j * y[point] + k * z[point]
    return cells, heights


@compiled
def _raise(
    cells: np.ndarray,
    heights: np.ndarray,
    groups: np.ndarray,
    ids: np.ndarray,
    seen: np.ndarray,
    upper: np.ndarray,
    target: np.ndarray,
    foreign: np.ndarray,
    objects: np.ndarray,
) -> None:
    """Raise one map's flat layers to the points. Those beyond `groups` bound hidden space."""
    for point in range(len(groups)):
        cell, z = cells[point], heights[point]
        if cell >= 0:
            seen[cell] = upper[cell] = max(seen[cell], z)
            if groups[point] == _TARGET and z > target[cell]:
                target[cell], objects[cell] = z, ids[point]
            if groups[point] == _FOREIGN:
                foreign[cell] = max(foreign[cell], z)
    for point in range(len(groups), len(cells)):
        cell = cells[point]
        if cell >= 0:
            upper[cell] = max(upper[cell], heights[point])


@compiled
def _peaks(layers: np.ndarray, block: int) -> np.ndarray:
    """The highest of `upper` in each square of `block` cells."""
    count, _, rows, columns = layers.shape
    peaks = np.empty((count, rows // block + 1, columns // block + 1), np.float32)
    strip = np.empty(peaks.shape[2] * block, np.float32)
    for layer in range(count):
        for block_row in range(peaks.shape[1]):
            strip[:] = -np.inf
            for row in range(block_row * block, min((block_row + 1) * block, rows)):
                for column in range(columns):
                    strip[column] = max(strip[column], layers[layer, 1, row, column])
            for block_column in range(peaks.shape[2]):
                peak = strip[block_column * block]
                for offset in range(1, block):
                    peak = max(peak, strip[block_column * block + offset])
                peaks[layer, block_row, block_column] = peak
    return peaks


def _add_support(scene: Scene, grid: _Grid, layers: np.ndarray) -> None:
    """Complete one map's `layers`, which so far hold only points."""
    for layer in layers:
        _close_pinholes(layer)
    if _is_tilted(grid.rotation[2]):
        _raise_to_slope(layers, *_tilted_floor(grid, scene.noise))
        return

    # Only a vertical map can show the edge of the views, as a wall.
    _, upper = layers
    ground = scene.ground(grid.origin, grid.cell, grid.shape)
    upper[(ground == UNSEEN) & (upper == EMPTY)] = UNSEEN
    cut = scene.points[:2].compress(scene.open_ended, axis=1)
    upper.put(cell_index(cut, grid.origin, grid.cell, grid.shape), UNSEEN)
    upper[:] = at_least(upper, 0)
    np.maximum(layers, _level_floor(ground, scene.least_height), out=layers)


def _close_pinholes(layer: np.ndarray) -> None:
    """Points can be farther apart than cells, which leaves some cells of a surface empty."""
    cv2.erode(cv2.dilate(layer, square(3)), square(3), dst=layer)


def _level_floor(ground: np.ndarray, least_height: float) -> np.ndarray:
    """The support with its gentle warps. Under and behind a raised thing it is hidden, and taken to be flat."""
    _, bare = cv2.threshold(ground, least_height, 0, cv2.THRESH_TOZERO_INV)
    return cv2.blur(at_least(bare, -least_height), (3, 3))


def _tilted_floor(grid: _Grid, noise: float) -> np.ndarray:
    """The z of the support's plane, raised by its noise: at the first cell, and its rise by column and by row."""
    a, b, c, d = grid.T_support_map[2].tolist()
    return np.array([d - noise, a * grid.cell, b * grid.cell], np.float32) / np.float32(-max(c, _LEAST_UP_Z))


@compiled
def _raise_to_slope(layers: np.ndarray, first: np.float32, by_column: np.float32, by_row: np.float32) -> None:
    count, rows, columns = layers.shape
    for layer in range(count):
        for row in range(rows):
            for column in range(columns):
                z = min(first + by_row * np.float32(row) + by_column * np.float32(column), np.float32(UNSEEN))
                layers[layer, row, column] = z if z > layers[layer, row, column] else layers[layer, row, column]
