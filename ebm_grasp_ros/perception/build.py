"""From labelled views to a scene."""

from __future__ import annotations

import cv2
import numpy as np

from ebm_grasp_ros.core.compiled import compiled
from ebm_grasp_ros.core.errors import NoGraspError
from ebm_grasp_ros.core.frame import Frame, inverse_intrinsics
from ebm_grasp_ros.core.raster import square
from ebm_grasp_ros.core.rotations import inverse_pose, moved_points
from ebm_grasp_ros.core.timing import stage
from ebm_grasp_ros.core.workcell import Workcell
from ebm_grasp_ros.core.workspace import Workspace
from ebm_grasp_ros.perception.features import MAX_RANGE
from ebm_grasp_ros.perception.holes import beyond_the_view, fill_holes
from ebm_grasp_ros.perception.labels import Labels, label_all_loose
from ebm_grasp_ros.perception.merging import merge_scenes
from ebm_grasp_ros.perception.obstacles import add_points, add_solids
from ebm_grasp_ros.perception.scene import FINE_SPACING, NO_OBJECT, SMALL_AREA, Kind, Scene
from ebm_grasp_ros.perception.sight import ImageSight
from ebm_grasp_ros.perception.support import support_frame
from ebm_grasp_ros.perception.survey import Survey
from ebm_grasp_ros.perception.targets import keep_inside, keep_masked, require_target
from ebm_grasp_ros.perception.thinning import thin
from ebm_grasp_ros.perception.view import View

MAX_SPACING = 0.0034  # m between the pixels that are kept
COARSEST_PIXEL = 0.008  # m
LEAST_HEIGHT = 0.004  # m over the support; anything lower is a part of it,
LEAST_DEVIATIONS = 2.5  # and so is anything within this many deviations of its noise
FINE_NOISE = 0.0007  # m; with no more noise than this, and small parts in view, these two hold instead:
FINE_LEAST_HEIGHT = 0.0015
FINE_DEVIATIONS = 4.0
_LEAST_STEP = 0.002  # m; thinning keeps a skipped pixel that stands out by this, and by
_STEP_DEVIATIONS = 3.0  # this many deviations
_MIN_SIDE = 5  # pixels
_UNLABELLED = 0.015  # m; a point this far in front of all the cells around it is too thin to have been labelled
_FIXED_WINS = 0.004  # m by which a fixed cell may fit a point worse than another cell, and still label it
_NO_CELL = -1


@stage("scene")
def scene_to_plan_on(survey: Survey, workspace: Workspace | None = None, workcell: Workcell | None = None) -> Scene:
    """The scene after the user's masks, workspace and workcell, or a NoGraspError that says why it has no target."""
    scenes = list(map(build_scene, survey.views, survey.labels))
    masked = [view.frame.mask is not None for view in survey.views]
    scene = scenes[0] if len(scenes) == 1 else merge_scenes(scenes, masked)
    for view in survey.views:
        if view.undrawn.size:
            T_support_camera = scene.T_support_common @ view.T_common_camera
            scene = add_points(scene, moved_points(T_support_camera, view.undrawn), Kind.NOISE)
    if workspace is not None:
        scene = keep_inside(scene, workspace)
    if workcell is not None:
        scene = _in_workcell(scene, workcell)
    if any(masked):
        require_target(scene, "the mask covers no loose object")
    if workspace is not None:
        require_target(scene, "no object is inside the workspace")
    if workcell is not None and workcell.bin:
        require_target(scene, "no object is inside the bin")
    require_target(
        scene, "nothing loose stands on the support" if scene.kinds.size else "nothing stands on the support"
    )
    return scene


def _in_workcell(scene: Scene, workcell: Workcell) -> Scene:
    if inside := workcell.inside:
        scene = keep_inside(scene, inside.grown(workcell.tolerance))
    if solids := workcell.solids:
        scene = add_solids(scene, solids)
    return scene


def build_scene(view: View, labels: Labels, small_parts: bool | None = None) -> Scene:
    """The view's raised pixels as labelled points. Its mask, if it has one, has been applied.

    It is in detail if the depth is good enough and there are `small_parts`, which by default the labels tell.
    """
    is_fine = labels.support.noise <= FINE_NOISE and _pixel_size(view.frame) <= FINE_SPACING
    detailed = is_fine and (_has_small_parts(labels) if small_parts is None else small_parts)
    stride = _stride(view.frame, FINE_SPACING if detailed else MAX_SPACING)
    sight, flagged = _sight(view.frame, labels, stride, detailed)
    pixels = np.flatnonzero((sight.heights > sight.least_height) & ~sight.holes & (sight.depths < MAX_RANGE))
    thumbnail = labels.thumbnail
    cells = _nearest_cells(
        pixels, sight.depths, thumbnail.k @ inverse_intrinsics(sight.k), thumbnail.depth, labels.kinds == Kind.FIXED
    )
    kinds = np.where(cells == _NO_CELL, np.uint8(Kind.FIXED), labels.kinds.take(cells))
    kinds[kinds == Kind.SUPPORT] = Kind.NOISE
    objects = np.where(cells == _NO_CELL, np.int32(NO_OBJECT), labels.objects.take(cells))
    if view.frame.mask is not None:
        kinds = keep_masked(kinds, objects, pixels, view.frame.mask[::stride, ::stride] > 0)
    return Scene(
        T_common_support=view.T_common_camera @ inverse_pose(sight.T_support_camera),
        points=_points(pixels, sight.depths, sight.pixel_to_ray, np.array(sight.viewpoint)),
        kinds=kinds,
        objects=objects,
        open_ended=beyond_the_view(flagged, reach=2).take(pixels),
        noise=labels.support.noise,
        least_height=sight.least_height,
        sights=(sight,),
        spacing=stride * _pixel_size(view.frame) if detailed else np.inf,
    )


def unlabelled_scene(view: View, support: np.ndarray, small_parts: bool = False) -> Scene:
    """For training: a scene in which everything over `support`, a plane in the optical frame, is loose."""
    return build_scene(view, label_all_loose(view, support), small_parts)


def _has_small_parts(labels: Labels) -> bool:
    loose = labels.kinds == Kind.LOOSE
    areas = np.bincount(labels.objects[loose], labels.thumbnail.cell_size[loose] ** 2)
    return bool(((areas > 0) & (areas <= SMALL_AREA)).any())


def _stride(frame: Frame, spacing: float) -> int:
    pixel = _pixel_size(frame)
    if not 0 < pixel <= COARSEST_PIXEL:
        raise NoGraspError(f"a pixel spans {pixel * 1000:.0f} mm; the limit is {COARSEST_PIXEL * 1000:.0f} mm")
    stride = max(1, int(spacing / pixel))
    if min(frame.shape) < _MIN_SIDE * stride:  # all of it is edge, and OpenCV takes so small an image for a scalar
        raise NoGraspError("the view is too narrow to hold an object")
    return stride


def _pixel_size(frame: Frame) -> float:
    return float(frame.median_depth / min(frame.k[0, 0], frame.k[1, 1]))


def _sight(frame: Frame, labels: Labels, stride: int, detailed: bool) -> tuple[ImageSight, np.ndarray]:
    """The thinned image with its holes filled, and which of those holes may hide something."""
    support = labels.support
    depth = thin(frame.depth, stride, max(_LEAST_STEP, _STEP_DEVIATIONS * support.noise))
    rows, columns = depth.shape
    k = frame.k / [[stride], [stride], [1]]
    by_column, by_row, constant = (-support.plane[:3] @ inverse_intrinsics(k)).tolist()
    descent = (
        by_column * np.arange(columns, dtype=np.float32)
        + (by_row * np.arange(rows, dtype=np.float32) + constant)[:, None]
    )

    holes = depth == 0
    near_flag = cv2.dilate(labels.hides.view(np.uint8), square(3))  # the network does not flag the rim of such a hole
    flagged = holes & cv2.resize(near_flag, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
    camera_height = float(support.plane[3])
    depths = fill_holes(depth, flagged, descent, camera_height, stride * _pixel_size(frame))
    least_height = max(LEAST_HEIGHT, LEAST_DEVIATIONS * support.noise)
    if detailed:
        least_height = max(FINE_LEAST_HEIGHT, FINE_DEVIATIONS * support.noise)
    heights = camera_height - depths * descent
    return ImageSight(support_frame(support.plane), k, depths, heights, holes, least_height), flagged


@compiled
def _points(pixels: np.ndarray, depths: np.ndarray, pixel_to_ray: np.ndarray, viewpoint: np.ndarray) -> np.ndarray:
    points = np.empty((3, len(pixels)), np.float32)
    for index, pixel in enumerate(pixels):
        row, column = divmod(pixel, depths.shape[1])
        for axis in range(3):
            ray = pixel_to_ray[axis, 0] * column + pixel_to_ray[axis, 1] * row + pixel_to_ray[axis, 2]
            points[axis, index] = viewpoint[axis] + ray * depths[row, column]
    return points


@compiled
def _nearest_cells(
    pixels: np.ndarray, depths: np.ndarray, to_cell: np.ndarray, cell_depths: np.ndarray, fixed: np.ndarray
) -> np.ndarray:
    """For each pixel, the thumbnail cell nearby that shows its surface, or _NO_CELL."""
    rows, columns = cell_depths.shape
    cells = np.full(len(pixels), _NO_CELL)
    for index, pixel in enumerate(pixels):
        row, column = divmod(pixel, depths.shape[1])
        depth = depths[row, column]
        left = int(to_cell[0, 0] * column + to_cell[0, 2])
        top = int(to_cell[1, 1] * row + to_cell[1, 2])
        for more in range(3):  # the four cells around the pixel, and failing those, the rings beyond
            least_misfit, nearest, best = np.inf, np.inf, _NO_CELL
            for y in range(max(top - more, 0), min(top + 2 + more, rows)):
                for x in range(max(left - more, 0), min(left + 2 + more, columns)):
                    if cell_depths[y, x] > 0:
                        nearest = min(nearest, cell_depths[y, x])
                        misfit = abs(cell_depths[y, x] - depth) - _FIXED_WINS * fixed[y, x]
                        if misfit < least_misfit:
                            least_misfit, best = misfit, y * columns + x
            if depth > nearest - _UNLABELLED:
                cells[index] = best
                break
    return cells
