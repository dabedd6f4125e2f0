"""The node's results: grasps at once, and pictures when there is time."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from ebm_grasp_ros.ros import markers
from ebm_grasp_ros.ros.artist import Artist
from ebm_grasp_ros.ros.messages import grasp_messages
from ebm_grasp_ros.ros.pipeline import Result
from ebm_grasp_ros.ros.scene_frame import SceneFrame
from ebm_grasp_ros.ros.settings import NodeSettings
from ebm_grasp_ros.ros.topics import advertise

_WORKSPACE_PERIOD = 1.0  # s


class Outputs:
    """Call `close` when done, to stop the thread that draws."""

    def __init__(self, node: Node, log: Callable[[str], Any]) -> None:
        self._context = node.context
        self._poses = advertise(node, PoseArray, "grasp_candidates", 10)
        self._details = advertise(node, PointCloud2, "grasp_candidates/details", 10)
        self._workspace = advertise(node, MarkerArray, "workspace_markers", 1)
        self._workspace_due = 0.0
        self._shown: Header | None = None  # of the grasps that markers may be showing
        self._picture_rate = NodeSettings.picture_rate
        self._scene_frame = SceneFrame(node)
        self.artist = Artist(node, log)

    def publish(self, result: Result) -> None:
        """Publish the grasps, or that there are none."""
        poses, details = grasp_messages(result.header, result.grasps)
        self._poses.publish(poses)
        self._details.publish(details)

    def draw(self, result: Result, settings: NodeSettings) -> None:
        """Hand a result to the artist."""
        self._shown, self._picture_rate = result.header, settings.picture_rate
        if settings.scene_frame:
            self._scene_frame.follow(result, settings.scene_frame)
        self.artist.show(result, self._picture_rate)

    def draw_workspace(self, settings: NodeSettings) -> None:
        """Publish the edges of the workspace and the known boxes, if it is time and anyone listens."""
        if time.monotonic() >= self._workspace_due and self._workspace.get_subscription_count():
            self._workspace_due = time.monotonic() + _WORKSPACE_PERIOD
            edges = markers.places(settings.box(np.eye(4)), settings.workcell(np.eye(4)))
            self._workspace.publish(markers.marker_array(Header(frame_id=settings.target_frame), edges))

    def wipe(self, reason: str) -> None:
        """Remove the markers of the last result."""
        if self._shown:
            self.artist.show(Result(self._shown, reason), self._picture_rate)
            self._shown = None

    def close(self) -> None:
        """Leave no marker behind."""
        if self._context.ok():
            self.wipe("the planner has stopped")
        self.artist.close()
