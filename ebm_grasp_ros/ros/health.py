"""Diagnostics and the log."""

from __future__ import annotations

import collections
import re
import statistics
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ebm_grasp_ros.ros.messages import nanoseconds
from ebm_grasp_ros.ros.pipeline import Result
from ebm_grasp_ros.ros.topics import advertise

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_PERIOD = 1.0  # s between diagnostics while nothing changes
_LOG_PERIOD = 10.0  # s before the same cause is logged again
_WINDOW = 2.0  # s that rates and medians cover


class Health:
    """Holds the node's present state. A new cause is logged and published at once, a repeated one seldom."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = advertise(node, DiagnosticArray, "/diagnostics", 10)
        self._level, self._message = WARN, "waiting for the first frame"
        self._published, self._published_level = 0.0, WARN
        self._logged: dict[str, float] = {}
        self._recent: collections.deque[tuple[float, float, float]] = collections.deque(maxlen=512)
        self._counts = {"frames": 0, "refused_frames": 0}
        self.values = {"device": "", "grasps": "0", "valid_share": "", "reason": "", "last_fault": ""}

    def record(self, result: Result, received: float) -> None:
        """Take note of a result that has just been published."""
        now = time.monotonic()
        age = (self._node.get_clock().now().nanoseconds - nanoseconds(result.header.stamp)) / 1e6
        self._recent.append((now, (now - received) * 1e3, age))
        self._counts["frames"] += 1
        self._counts["refused_frames"] += result.scene is None
        share = f"{result.scene.plan.valid_share:.3f}" if result.scene else ""
        self.values.update(grasps=str(len(result.grasps)), valid_share=share)
        if result.grasps:
            self.report(OK, "planning")
        else:
            self.report(WARN if result.scene else ERROR, result.reason)

    def report(self, level: bytes, message: str) -> None:
        """Set the state."""
        self._level, self._message = level, message
        self.values["reason"] = "" if level == OK else message
        if level == ERROR:
            self.values["last_fault"] = message
        if level != OK and self.log(message, error=level == ERROR):
            self._publish()

    def log(self, message: str, error: bool = False) -> bool:
        """Log one line, unless its cause was logged lately. Causes are told apart by their opening words."""
        now, cause = time.monotonic(), re.sub(r"(?<![\w'])[-\d.x]+", "", message)[:48]
        self._logged = {known: when for known, when in self._logged.copy().items() if now - when < _LOG_PERIOD}
        if cause in self._logged:
            return False
        self._logged[cause] = now
        if error:  # rclpy ties a severity to each line that logs
            self._node.get_logger().error(" ".join(message.split()))
        else:
            self._node.get_logger().warning(" ".join(message.split()))
        return True

    def tick(self) -> None:
        """Publish if it is time, or if the level has changed."""
        if self._level != self._published_level or time.monotonic() - self._published >= _PERIOD:
            self._publish()

    def _publish(self) -> None:
        self._published, self._published_level = time.monotonic(), self._level
        recent = [entry for entry in self._recent if self._published - entry[0] < _WINDOW]
        figures = {"rate_hz": f"{len(recent) / _WINDOW:.1f}"}
        for column, name in ((1, "latency_ms"), (2, "age_ms")):
            figures[name] = f"{statistics.median(entry[column] for entry in recent):.1f}" if recent else ""
        status = DiagnosticStatus(level=self._level, name=self._node.get_fully_qualified_name(), message=self._message)
        status.hardware_id = self.values["device"]
        status.values = [KeyValue(key=k, value=str(v)) for k, v in {**figures, **self._counts, **self.values}.items()]
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
