"""The node: depth images in, ranked grasps out."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from typing import Any

from geometry_msgs.msg import PoseArray
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from ebm_grasp_ros.core.errors import SettingsError
from ebm_grasp_ros.planning.planner import Planner
from ebm_grasp_ros.planning.threads import limited_threads
from ebm_grasp_ros.ros import markers
from ebm_grasp_ros.ros.artist import Artist
from ebm_grasp_ros.ros.health import ERROR, OK, Health
from ebm_grasp_ros.ros.inbox import Inbox, Job
from ebm_grasp_ros.ros.messages import grasp_messages
from ebm_grasp_ros.ros.parameters import Parameters
from ebm_grasp_ros.ros.pipeline import Pipeline, Result
from ebm_grasp_ros.ros.settings import NodeSettings
from ebm_grasp_ros.ros.topics import MatchedSubscription, advertise

_TICK = 0.1  # s between looks at the ROS graph and at timeouts
_TRANSFORM_POLL = 0.005  # s, while a frame waits and a target frame is set


@dataclasses.dataclass(frozen=True)
class _Request:
    received: float
    answer: Future


class PlannerNode(Node):
    """Every callback runs on one thread, so spin it with a single-threaded executor."""

    def __init__(self, **node_options: Any) -> None:
        super().__init__("grasp_planner", **node_options)
        if (topic := self.resolve_topic_name("depth/image")) == self.resolve_topic_name("depth/camera_info"):
            raise SettingsError(f"{topic} is given for both the depth images and their camera info")
        self._inbox, self._health = Inbox(), Health(self)
        self._limits = contextlib.ExitStack()
        self._keywords: dict[str, Any] | None = None
        self.parameters = Parameters(self, self._configure)
        self._requests: list[_Request] = []
        self._heard = time.monotonic()  # when the last image came
        self._shown: Header | None = None  # of the grasps that markers may be showing
        self._box_due = 0.0

        self._poses = advertise(self, PoseArray, "grasp_candidates", 10)
        self._details = advertise(self, PointCloud2, "grasp_candidates/details", 10)
        self._box = advertise(self, MarkerArray, "workspace_markers", 1)
        self._artist = Artist(self, self._health.log)
        self._info = MatchedSubscription(self, "depth/camera_info", [CameraInfo], self._on_info, latched=True)
        self._mask = MatchedSubscription(self, "target_mask", [Image], self._on_mask)
        self._depth = MatchedSubscription(self, "depth/image", [Image, CompressedImage], self._on_image)
        self.create_service(Trigger, "plan_grasps", self._on_request, callback_group=ReentrantCallbackGroup())
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # timeouts must run while simulated time stands still
        self.create_timer(_TICK, self._tick, clock=steady)
        self._poll = self.create_timer(_TRANSFORM_POLL, self._advance, clock=steady)
        self.get_logger().info(f"ready on {self._pipeline.planner.device}, for depth images on {self._depth.name}")

    @property
    def settings(self) -> NodeSettings:
        """The settings in force."""
        return self._pipeline.settings

    def destroy_node(self) -> None:
        """Leave no marker behind."""
        if self.context.ok():
            self._wipe("the planner has stopped")
        self._artist.close()
        self._limits.close()
        super().destroy_node()

    def _configure(self, settings: NodeSettings, keywords: dict[str, Any]) -> None:
        if settings.target_frame and self._inbox.transforms is None:
            try:
                from ebm_grasp_ros.ros.transforms import Transforms
            except ImportError as error:
                raise SettingsError(f"target_frame needs tf2 ({error}); install ros-$ROS_DISTRO-tf2-ros-py") from None
            self._inbox.transforms = Transforms(self)
        if self._keywords is None:
            planner = Planner(**keywords)
            self._limits.enter_context(limited_threads(planner.settings.threads))  # for decoding and drawing too
        else:
            planner = self._pipeline.planner
            planner = planner if keywords == self._keywords else planner.with_settings(**keywords)
        self._pipeline: Pipeline = Pipeline(planner, settings)
        self._keywords = keywords
        self._health.values["device"] = str(planner.device)

    def _on_info(self, message: CameraInfo) -> None:
        self._inbox.info = message
        self._advance()

    def _on_mask(self, message: Image) -> None:
        if self.settings.use_mask:
            self._inbox.add_mask(message)
            self._advance()
        else:
            self._health.log(f"ignoring the masks on {self._mask.name}; set use_mask to plan on them")

    def _on_image(self, message: Image | CompressedImage) -> None:
        self._heard = time.monotonic()
        if self.settings.continuous or self._requests:
            self._inbox.add_image(message)
            self._advance()

    async def _on_request(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        request = _Request(time.monotonic(), Future(executor=self.executor))
        self._requests.append(request)
        response.success, response.message = await request.answer
        return response

    def _advance(self) -> None:
        """Plan, if a frame is ready."""
        if not (self.settings.continuous or self._requests):
            self._inbox.images.clear()
        if job := self._inbox.take(self.settings):
            with self._artist.turn:
                result = self._plan(job)
                poses, details = grasp_messages(result.header, result.grasps)
                self._poses.publish(poses)
                self._details.publish(details)
            self._health.record(result, job.image.received)
            self._shown = result.header
            self._artist.show(result, self.settings.picture_rate)
            stamp = result.header.stamp
            found = f"{len(result.grasps)} grasps for the image stamped {stamp.sec}.{stamp.nanosec:09d}"
            self._answer(job.image.received, bool(result.grasps), found if result.grasps else result.reason)
        if not (self._inbox.images and self.settings.target_frame):
            self._poll.cancel()
        elif self._poll.is_canceled():
            self._poll.reset()

    def _plan(self, job: Job) -> Result:
        try:
            return self._pipeline.run(dataclasses.replace(job, missing=self._locate(job.missing)))
        except Exception as error:  # a fault of ours, or of the GPU: the arm gets no grasp, and the next frame a try
            header = Header(stamp=job.image.message.header.stamp, frame_id=job.frame_id)
            return Result(header, f"planning failed: {error!r}")

    def _answer(self, before: float, success: bool, message: str) -> None:
        """Answer the requests that came before a time."""
        while self._requests and self._requests[0].received <= before:
            self._requests.pop(0).answer.set_result((success, message))

    def _tick(self) -> None:
        for subscription in (self._info, self._mask, self._depth):
            subscription.follow()
        self.parameters.refresh()
        self._advance()
        now, settings = time.monotonic(), self.settings
        if self._requests and self._requests[0].received <= now - settings.service_timeout:
            cause = self._locate(self._inbox.lacking) or self._no_image()
            self._answer(now - settings.service_timeout, False, f"timed out: {cause}")
        if now - self._heard > settings.camera_timeout and not self._inbox.images:
            self._health.report(ERROR, cause := self._no_image())
            if settings.continuous:
                self._wipe(cause)
        elif not settings.continuous and not self._requests and now - self._heard < settings.camera_timeout:
            uncalibrated = self._inbox.info is None and not any(settings.intrinsics)
            self._health.report(*(ERROR, self._locate("no camera info")) if uncalibrated else (OK, "on demand"))
        self._health.tick()
        if now >= self._box_due and self._box.get_subscription_count():
            self._box_due = now + 1.0
            box = markers.workspace(settings.workspace)
            self._box.publish(markers.marker_array(Header(frame_id=settings.target_frame), box))

    def _wipe(self, reason: str) -> None:
        if self._shown:
            self._artist.show(Result(self._shown, reason), self.settings.picture_rate)
            self._shown = None

    def _no_image(self) -> str:
        return f"no depth image on {self._depth.why_silent()}; other depth topics: {self._depth.alternatives('depth')}"

    def _locate(self, missing: str) -> str:
        """Add what the ROS graph knows to the name of a missing input."""
        if missing == "no camera info":
            return f"{missing} on {self._info.why_silent()}; other info topics: {self._info.alternatives()}"
        return f"{missing} on {self._mask.why_silent()}" if missing == "no mask" else missing
