"""Holds depth images until their calibration, mask and transform have come, and hands out the newest complete one."""

from __future__ import annotations

import collections
import dataclasses
import time
from typing import TYPE_CHECKING, Any

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ebm_grasp_ros.core.camera import Calibration
from ebm_grasp_ros.ros.images import read_calibration
from ebm_grasp_ros.ros.messages import nanoseconds
from ebm_grasp_ros.ros.settings import NodeSettings

if TYPE_CHECKING:
    from ebm_grasp_ros.ros.transforms import Transforms

JUMP_BACK = 500_000_000  # ns; a stamp this far behind the last is a restarted clock, not jitter
_MAX_BYTES = 128 * 2**20  # of waiting images, and again of waiting masks
_T_BODY_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]], float)


class Missing(Exception):
    """Something that a frame needs has not come yet. The message names it."""


@dataclasses.dataclass(frozen=True, eq=False)
class Arrival:
    """A message, its stamp (ns) and when it came, on the monotonic clock."""

    message: Any
    stamp: int
    received: float


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    """A depth image with what is needed to plan on it, or with what was `missing` when its time ran out."""

    image: Arrival
    frame_id: str  # of the output
    missing: str = ""
    calibration: Calibration | None = None
    mask: Image | None = None
    T_output_camera: np.ndarray = dataclasses.field(default_factory=lambda: np.eye(4))


class Inbox:
    """Only an incomplete image waits, and it is dropped as soon as a newer one is complete."""

    def __init__(self) -> None:
        self.info: CameraInfo | None = None  # the newest, whatever its stamp, usable or not
        self.transforms: Transforms | None = None
        self.images: collections.deque[Arrival] = collections.deque()
        self.masks: collections.deque[Arrival] = collections.deque()
        self.lacking = ""  # what the oldest waiting image lacks
        self._stamp = 0
        self._completed = -np.inf

    def add_image(self, message: Image | CompressedImage) -> None:
        """Stamps that jump back mean a restarted camera, bag or simulator, and void all that came before."""
        stamp = nanoseconds(message.header.stamp)
        if stamp < self._stamp - JUMP_BACK:
            self.images.clear()
            self.masks.clear()
            if self.transforms:
                self.transforms.rewind(stamp)
        self._stamp = stamp
        _append(self.images, message)

    def add_mask(self, message: Image) -> None:
        """A mask may come before or after its depth image."""
        _append(self.masks, message)

    def take(self, settings: NodeSettings) -> Job | None:
        """The newest complete image; failing that, one that has waited too long; failing that, None."""
        now = time.monotonic()
        deadline = now - settings.max_wait
        while self.masks and self.masks[0].received < deadline:
            self.masks.popleft()
        self.lacking = ""
        for image in reversed(self.images):
            try:
                job = self._complete(image, settings)
            except Missing as missing:
                self.lacking = str(missing)
                continue
            while self.images.popleft() is not image:
                pass
            self.masks = collections.deque(mask for mask in self.masks if mask.message is not job.mask)
            self._completed = now
            return job
        overdue = None
        while self.images and self.images[0].received < deadline:
            overdue = self.images.popleft()
        if overdue is None or self._completed > deadline:  # a slow segmenter skips frames; that is no fault
            return None
        return Job(overdue, settings.target_frame or _camera_frame(overdue, settings), self.lacking)

    def _complete(self, image: Arrival, settings: NodeSettings) -> Job:
        calibration = self._calibration(settings)
        mask = self._mask(image, settings.mask_tolerance) if settings.use_mask else None
        frame_id = _camera_frame(image, settings)
        T_output_camera = np.eye(4) if settings.optical_frame else _T_BODY_OPTICAL
        if settings.target_frame:
            assert self.transforms is not None
            T_output_camera = self.transforms.look_up(settings.target_frame, frame_id, image.stamp) @ T_output_camera
        return Job(image, settings.target_frame or frame_id, "", calibration, mask, T_output_camera)

    def _calibration(self, settings: NodeSettings) -> Calibration:
        if any(settings.intrinsics):
            fx, fy, cx, cy = settings.intrinsics
            return Calibration(0, 0, [fx, 0, cx, 0, fy, cy, 0, 0, 1])
        if self.info is None:
            raise Missing("no camera info")
        return read_calibration(self.info, settings.rectified)

    def _mask(self, image: Arrival, tolerance: float) -> Image:
        """The mask nearest in time, unless it is nearer to another image."""
        mask = min(self.masks, key=lambda other: abs(other.stamp - image.stamp), default=None)
        if mask is None:
            raise Missing("no mask")
        gap = abs(mask.stamp - image.stamp)
        if gap > tolerance * 1e9 or any(abs(mask.stamp - other.stamp) < gap for other in self.images):
            raise Missing(f"no mask with the image's stamp: the nearest is {gap / 1e9:.3f} s off; see mask_tolerance")
        return mask.message


def _camera_frame(image: Arrival, settings: NodeSettings) -> str:
    return settings.camera_frame or str(image.message.header.frame_id)


def _append(waiting: collections.deque[Arrival], message: Any) -> None:
    """Past the memory limit the second oldest goes, so that the oldest can still time out and be reported."""
    waiting.append(Arrival(message, nanoseconds(message.header.stamp), time.monotonic()))
    while len(waiting) > 2 and sum(len(arrival.message.data) for arrival in waiting) > _MAX_BYTES:
        del waiting[1]
