"""What RViz shows. Every array begins by deleting the one before it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ebm_grasp_ros.core.grasp import Explanation, Grasp
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.core.workcell import Workcell
from ebm_grasp_ros.core.workspace import Workspace
from ebm_grasp_ros.ros.messages import pose_rows, poses
from ebm_grasp_ros.viz.colours import energy_colour, score_colour
from ebm_grasp_ros.viz.contours import contour_lines
from ebm_grasp_ros.viz.paint import WORKSPACE, box_edges

_MAX_PATHS = 32
_KNOWN = (0.85, 0.85, 0.85)


def marker_array(header: Header, markers: Sequence[Marker] = ()) -> MarkerArray:
    """`markers` in place of whatever the topic showed."""
    for number, marker in enumerate(markers):
        marker.header, marker.id = header, number
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *markers])


def hands(grasps: Sequence[Grasp], gripper: Gripper) -> list[Marker]:
    """The whole hand at the best grasp, which can be shown alone, and the fingers at the others."""
    markers, fingers = [], len(gripper.finger_boxes)
    for rank, grasp in enumerate(grasps):
        T_output_tips, colour = grasp.pose @ gripper.T_tool_tips, score_colour(grasp.score)
        centres, sizes = gripper.boxes(grasp.width)
        if rank == 0:
            markers += boxes("best", T_output_tips, centres[:fingers], sizes[:fingers], (*colour, 1.0))
            markers += boxes("best", T_output_tips, centres[fingers:], sizes[fingers:], (*colour, 0.25))
        else:
            markers += boxes("others", T_output_tips, centres[:fingers], sizes[:fingers], (*colour, 0.4))
    return markers


def boxes(name: str, pose: np.ndarray, centres: np.ndarray, sizes: np.ndarray, rgba: Sequence[float]) -> list[Marker]:
    """Boxes along the axes of `pose` (4x4). RViz warns of one without volume, so those are left out."""
    T_pose_boxes = np.tile(np.eye(4), (len(centres), 1, 1))
    T_pose_boxes[:, :3, 3] = centres
    placed = zip(poses(pose_rows(pose @ T_pose_boxes)), sizes, strict=True)
    return [_marker(name, Marker.CUBE, place, size, rgba) for place, size in placed if size.all()]


def energy(explanation: Explanation, T_output_camera: np.ndarray, gripper: Gripper) -> list[Marker]:
    """One marker for each level of energy, and one for each path that the fingertips took in descent."""
    pose = poses(pose_rows(T_output_camera[None]))[0]
    markers = []
    lines = sorted(contour_lines(explanation), key=lambda line: line.shade)
    for shade, level in itertools.groupby(lines, lambda line: line.shade):
        ends = [point for line in level for pair in itertools.pairwise(_points(line.points)) for point in pair]
        markers.append(_marker("contours", Marker.LINE_LIST, pose, (0.0015, 0, 0), (*energy_colour(shade), 1), ends))
    paths = (explanation.path_poses @ gripper.T_tool_tips)[:_MAX_PATHS, :, :3, 3]
    for path, scores in zip(paths, explanation.path_scores, strict=False):
        if len(path) > 1:
            colour = (*score_colour(scores.max()), 1)
            markers.append(_marker("descent", Marker.LINE_STRIP, pose, (0.0015, 0, 0), colour, _points(path)))
    return markers


def places(workspace: Workspace | None, workcell: Workcell | None) -> list[Marker]:
    """The edges of the workspace, and of the known walls and obstacles as the hand keeps clear of them."""
    edges = [_edges("workspace", workspace, WORKSPACE)] if workspace else []
    return edges + [_edges("workcell", solid, _KNOWN) for solid in (workcell.solids if workcell else ())]


def _edges(name: str, box: Workspace, colour: Sequence[float]) -> Marker:
    (pose,) = poses(pose_rows(box.T_camera_box[None]))
    ends = _points(box_edges(box.lower, box.upper).reshape(-1, 3))
    return _marker(name, Marker.LINE_LIST, pose, (0.003, 0, 0), (*colour, 1), ends)


def _points(rows: np.ndarray) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in rows.tolist()]


def _marker(
    name: str, kind: int, pose: Pose, size: Sequence[float], rgba: Sequence[float], points: Sequence[Point] = ()
) -> Marker:
    (x, y, z), (r, g, b, a) = map(float, size), map(float, rgba)
    scale, colour = Vector3(x=x, y=y, z=z), ColorRGBA(r=r, g=g, b=b, a=a)
    return Marker(ns=name, type=kind, pose=pose, scale=scale, color=colour, points=list(points))
