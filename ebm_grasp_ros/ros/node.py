"""The node: depth images in, ranked grasps out.

`Inputs` hears a message, the `Inbox` pairs it with what it needs, the `Pipeline` plans, and the result goes to
`Outputs`, `Health` and any waiting `Requests`.
"""

from __future__ import annotations

import contextlib
import importlib.util
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Header

from ebm_grasp_ros.core.errors import SettingsError
from ebm_grasp_ros.core.presets import describe_hand, describe_tool_link
from ebm_grasp_ros.core.yaml_files import NODE_NAME
from ebm_grasp_ros.planning.planner import Planner
from ebm_grasp_ros.planning.threads import limited_threads
from ebm_grasp_ros.ros.health import ERROR, Health
from ebm_grasp_ros.ros.inbox import Arrival, Inbox, Job
from ebm_grasp_ros.ros.inputs import Inputs
from ebm_grasp_ros.ros.kept_views import KeptViews
from ebm_grasp_ros.ros.missing import Missing
from ebm_grasp_ros.ros.outcomes import Outcomes
from ebm_grasp_ros.ros.outputs import Outputs
from ebm_grasp_ros.ros.parameters import Parameters
from ebm_grasp_ros.ros.pipeline import Pipeline, Result
from ebm_grasp_ros.ros.requests import Requests
from ebm_grasp_ros.ros.services import Services
from ebm_grasp_ros.ros.settings import NodeSettings
from ebm_grasp_ros.ros.snapshots import Snapshots
from ebm_grasp_ros.ros.transforms import BufferFactory, Transforms, tf2_buffer

_TICK = 0.1  # s between looks at the ROS graph and at timeouts
_TRANSFORM_POLL = 0.005  # s, while a frame waits and a target frame is set


class PlannerNode(Node):
    """Every callback runs on one thread, so spin it with a single-threaded executor."""

    def __init__(self, transform_buffer: BufferFactory = tf2_buffer, **node_options: Any) -> None:
        self._cleanup = contextlib.ExitStack()
        super().__init__(NODE_NAME, **node_options)
        self._cleanup.callback(super().destroy_node)
        self._transform_buffer = transform_buffer
        try:
            self._start()
        except BaseException:
            self.destroy_node()
            raise

    @property
    def settings(self) -> NodeSettings:
        """The settings in force."""
        return self._pipeline.settings

    def destroy_node(self) -> None:
        """Undo as much as was started. From Kilted on, rclpy calls this too, as it shuts down."""
        self._cleanup.close()

    def _start(self) -> None:
        self._inbox = Inbox()
        self._health = Health(self)
        self._requests = Requests(self)
        self._outcomes = Outcomes()
        self._keywords: dict[str, Any] | None = None
        self.parameters = Parameters(self, self._configure)
        self._outputs = self._cleanup.enter_context(contextlib.closing(Outputs(self, self._health.log)))
        self._inputs = Inputs(self, self._on_image, self._on_info, self._on_mask)
        for topic in self.settings.other_topics:
            self._inputs.add_camera(topic, self._on_other_image)
        self._kept_views = KeptViews(lambda: self.settings)
        Services(self, self._requests, self._outcomes.note_answer, self._on_report, self._kept_views)
        self._snapshots = Snapshots(self, lambda: self.settings, self._health.log)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # timeouts must run while simulated time stands still
        self.create_timer(_TICK, self._tick, clock=steady)
        self._poll = self.create_timer(_TRANSFORM_POLL, self._advance, clock=steady)
        planner, topic = self._pipeline.planner, self._inputs.depth.name
        self.get_logger().info(f"ready on {planner.device}, for depth images on {topic}")
        self.get_logger().info(f"device {planner.device}: {planner.device_reason}")

    def _configure(self, settings: NodeSettings, keywords: dict[str, Any]) -> None:
        """Apply the parameters, at the start and on each change."""
        if (settings.target_frame or settings.sensor_frame) and self._inbox.transforms is None:
            self._inbox.transforms = Transforms(self, self._transform_buffer)
        if settings.scene_frame and not importlib.util.find_spec("tf2_msgs"):
            raise SettingsError("scene_frame needs tf2; install ros-$ROS_DISTRO-tf2-ros-py")
        if self._keywords is None:
            planner = Planner(**keywords)
            self._cleanup.enter_context(limited_threads(planner.settings.threads))  # for decoding and drawing too
        elif keywords == self._keywords:
            planner = self._pipeline.planner
        else:
            planner = self._pipeline.planner.with_settings(**keywords)
        self._pipeline: Pipeline = Pipeline(planner, settings, self._inbox.calibrations)
        self._keywords = keywords
        preset, hand = keywords.get("gripper", "default"), planner.settings.gripper
        self._health.describe(str(planner.device), describe_hand(preset, hand), describe_tool_link(preset, hand))

    def _on_info(self, message: CameraInfo) -> None:
        self._inbox.calibrations.add(message)
        self._advance()

    def _on_mask(self, message: Image) -> None:
        if self.settings.use_mask:
            self._inbox.add_mask(Arrival.now(message, self))
            self._advance()
        else:
            self._health.log(f"ignoring the masks on {self._inputs.mask.name}; set use_mask to plan on them")

    def _on_image(self, message: Image | CompressedImage | PointCloud2) -> None:
        image = Arrival.now(message, self)
        self._inbox.follow_clock(image)
        if self._requests.wants(image, self.settings) or self.settings.continuous:
            self._inbox.add_image(image)
            self._advance()

    def _on_other_image(self, topic: str, message: Image | CompressedImage | PointCloud2) -> None:
        self._inbox.add_other(topic, Arrival.now(message, self))
        self._advance()

    def _on_report(self, grasp_id: str, held: bool | None) -> None:
        self._outcomes.report(grasp_id, held, self.settings)

    def _advance(self) -> None:
        """Plan, if a frame is ready."""
        if not (self.settings.continuous or self._requests):
            self._inbox.images.clear()
        if job := self._inbox.take(self.settings):
            with self._outputs.artist.turn:
                result = self._plan(job)
                self._outputs.publish(result)
            self._health.record(result, job.image.received)
            self._outputs.draw(result, self.settings)
            was_asked_for = self._requests.answer(job.image, result, self.settings)
            self._snapshots.note(result, was_asked_for)
        if not (self._inbox.images and self._inbox.transforms):
            self._poll.cancel()
        elif self._poll.is_canceled():
            self._poll.reset()

    def _plan(self, job: Job) -> Result:
        try:
            target, failed = self._requests.target(job.image, self.settings), self._outcomes.failed_places(job.frame_id)
            kept = self._kept_views.views() if self._requests else []
            return self._pipeline.run(job, self._inputs.explain, target, failed, kept)
        except Exception as error:  # a fault of ours, or of the GPU: the arm gets no grasp, and the next frame a try
            header = Header(stamp=job.image.message.header.stamp, frame_id=job.frame_id)
            return Result(header, f"planning failed: {error!r}")

    def _tick(self) -> None:
        self._inputs.follow()
        self._inbox.calibrations.publishers = self._inputs.info.publishers
        self.parameters.refresh()
        self._advance()
        if self._requests.overdue(self.settings):
            self._time_out()
        self._watch_camera()
        self._health.tick()
        self._outputs.draw_workspace(self.settings)

    def _time_out(self) -> None:
        if self._inbox.missing:
            cause = self._inputs.explain(self._inbox.missing)
        else:
            cause = self._requests.too_old or self._inputs.explain_silence()
        result = Result(Header(), f"timed out: {cause}")
        self._health.conclude(result)
        self._requests.give_up(result, self.settings)

    def _watch_camera(self) -> None:
        """Keep the diagnostics true while no frame is planned on."""
        if self._inbox.images:
            return
        if self._inputs.silence > self.settings.camera_timeout:
            cause = self._inputs.explain_silence()
            self._health.report(ERROR, cause)
            if self.settings.continuous:
                self._outputs.wipe(cause)
        elif not (self.settings.continuous or self._requests):
            try:
                if not self._inputs.has_clouds:
                    self._inbox.calibrations.find(self._inputs.frame_id, self.settings)
            except Missing as missing:
                self._health.report(ERROR, self._inputs.explain(missing))
            else:
                self._health.await_request()
