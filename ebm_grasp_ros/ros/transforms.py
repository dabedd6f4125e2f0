"""The camera's pose from tf2. This module is imported only when a target frame is asked for."""

from __future__ import annotations

import numpy as np
import tf2_ros
from geometry_msgs.msg import TransformStamped
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time

from ebm_grasp_ros.core.rotations import rotation_matrix
from ebm_grasp_ros.ros.inbox import JUMP_BACK, Missing
from ebm_grasp_ros.ros.messages import nanoseconds

_HISTORY = Duration(seconds=40)  # more than a frame may wait


class Transforms(tf2_ros.Buffer):
    """A buffer that starts afresh when time goes backwards, where tf2's own would refuse or mix in the new data."""

    def __init__(self, node: Node) -> None:
        super().__init__(_HISTORY)
        self._newest: dict[str, int] = {}
        self._listener = tf2_ros.TransformListener(self, node)

    def rewind(self, stamp: int) -> None:
        """Time has gone back to `stamp` (ns). Unless tf has already followed, drop all but the static transforms."""
        if max(self._newest.values(), default=stamp) > stamp + JUMP_BACK:
            self._newest.clear()
            self.clear()

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        """Called by the listener."""
        stamp = nanoseconds(transform.header.stamp)
        if stamp < self._newest.get(transform.child_frame_id, stamp) - JUMP_BACK:
            self.rewind(stamp)
        self._newest[transform.child_frame_id] = stamp
        super().set_transform(transform, authority)

    def look_up(self, target: str, source: str, stamp: int) -> np.ndarray:
        """T_target_source (4x4) at exactly `stamp` (ns), or Missing."""
        missing = f"no transform from {source!r} to {target!r} at the image's stamp"
        try:
            found = self.lookup_transform_core(target.lstrip("/"), source.lstrip("/"), Time(nanoseconds=max(stamp, 0)))
        except tf2_ros.TransformException as error:
            raise Missing(f"{missing}: {str(error).strip()}") from None
        if stamp <= 0 and nanoseconds(found.header.stamp):  # tf2 reads 0 as "the latest"
            raise Missing(f"{missing}: the stamp is zero, and the camera can move")
        shift, turn = found.transform.translation, found.transform.rotation
        T_target_source = np.eye(4)
        T_target_source[:3, :3] = rotation_matrix([turn.x, turn.y, turn.z, turn.w])
        T_target_source[:3, 3] = shift.x, shift.y, shift.z
        return T_target_source
