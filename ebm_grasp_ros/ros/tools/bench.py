"""Measure the node as a process: latency, rate and memory, a soak with broken frames, and exits on signals."""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseArray
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ebm_grasp_ros.planning.planner import Planner
from ebm_grasp_ros.ros.artist import PICTURES
from ebm_grasp_ros.ros.images import as_bytes, image_message
from ebm_grasp_ros.ros.main import keep_freed_memory
from ebm_grasp_ros.ros.messages import nanoseconds
from ebm_grasp_ros.ros.tools.camera import CAMERA_FRAME, demo_frame, info_message
from ebm_grasp_ros.ros.tools.session import PACKAGE, Probe, Process, installed, local_ros, planner_command

RATE = 30.0  # Hz
_RESTART_PERIOD = 20.0  # s between camera restarts in the soak
_BREAKAGES: list[Callable[[Image], None]] = [
    lambda image: setattr(image, "encoding", "rgb8"),
    lambda image: setattr(image, "data", image.data[:1000]),
    lambda image: setattr(image, "width", 0),
    lambda image: setattr(image, "height", 10**6),
    lambda image: setattr(image, "data", as_bytes(np.zeros(len(image.data), np.uint8))),
]


@dataclasses.dataclass
class Tally:
    """What came back for the frames that were sent."""

    sent: int = 0
    wrong: int = 0  # grasps for a broken frame, or none for a good one
    latencies: list[float] = dataclasses.field(default_factory=list)


class Camera(Probe):
    """Plays the bundled frame with fresh noise, and times each frame from its publication to its grasps."""

    def __init__(self) -> None:
        super().__init__()
        depth, self.k, _ = demo_frame()
        self.rng = np.random.default_rng(0)
        noisy = (np.where(depth > 0, depth + self.rng.integers(-1, 2, depth.shape), 0) for _ in range(16))
        self.frames = [frame.astype(np.uint16) for frame in noisy]
        self.tally = Tally()
        self._waiting: dict[int, tuple[float, bool]] = {}
        self._outputs: list = []
        self.create_subscription(PoseArray, "grasp_candidates", self._on_grasps, 10)
        self.restart(0.0)

    def restart(self, pause: float) -> None:
        """Vanish for a while, and come back with a clock that starts again."""
        for publisher in self._outputs:
            self.destroy_publisher(publisher)
        self.spin(pause)
        self._outputs = [self.create_publisher(Image, "depth/image", 1)]
        self._outputs.append(self.create_publisher(CameraInfo, "depth/camera_info", 1))
        self._waiting.clear()
        self._count = itertools.count(1)

    def play(self, seconds: float, broken_share: float = 0.0) -> None:
        """Publish at `RATE`."""
        start = time.monotonic()
        for step in range(1, round(seconds * RATE) + 1):
            number = next(self._count)
            header = Header(stamp=Time(seconds=number / RATE).to_msg(), frame_id=CAMERA_FRAME)
            depth = self.frames[number % len(self.frames)]
            image, broken = image_message(header, depth), self.rng.random() < broken_share
            if broken:
                _BREAKAGES[self.rng.integers(len(_BREAKAGES))](image)
            info = info_message(header, depth.shape, self.k)
            self._waiting[nanoseconds(header.stamp)] = time.monotonic(), broken
            self._outputs[0].publish(image)
            self._outputs[1].publish(info)
            self.tally.sent += 1
            self.spin(max(start + step / RATE - time.monotonic(), 0.001))

    def connect(self) -> None:
        """Play until grasps come."""
        self.tally = Tally()
        self.wait(lambda: self.play(0.2) or self.tally.latencies)  # type: ignore[func-returns-value]

    def _on_grasps(self, message: PoseArray) -> None:
        if sent := self._waiting.pop(nanoseconds(message.header.stamp), None):
            self.tally.latencies.append(time.monotonic() - sent[0])
            self.tally.wrong += bool(message.poses) == sent[1]


def measure(label: str, camera: Camera, node: Process, action: Callable[[], None]) -> None:
    """Print one row of figures for what happens during `action`."""
    camera.spin(0.2)  # for answers to earlier frames
    camera.tally = tally = Tally()
    start, (cpu_before, _) = time.monotonic(), _usage(node)
    action()
    seconds, (cpu, megabytes) = time.monotonic() - start, _usage(node)
    camera.spin(0.2)
    answered = len(tally.latencies)
    print(
        f"{label:14} {answered}/{tally.sent} frames answered, {answered / seconds:.1f} Hz, {tally.wrong} wrongly; "
        f"latency {_spread(tally.latencies)}; "
        f"CPU {(cpu - cpu_before) / max(answered, 1) * 1e3:.1f} ms a frame; {megabytes:.0f} MB",
        flush=True,
    )


def _spread(seconds: list[float]) -> str:
    return "{:.1f} ms (99%: {:.1f})".format(*np.percentile(seconds or [np.nan], [50, 99]) * 1e3)


def _usage(node: Process) -> tuple[float, float]:
    """CPU seconds so far, and resident megabytes."""
    if node.child.poll() is not None:
        raise RuntimeError(f"the node ended:\n{node.output}")
    fields = Path(f"/proc/{node.child.pid}/stat").read_text().rpartition(")")[2].split()
    cpu = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return cpu, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def time_planner(camera: Camera, seconds: float, threads: int) -> None:
    """The planner alone on the same frames, warm-started and at the same pace, so with caches as cold."""
    keep_freed_memory()
    planner, grasps, times = Planner(threads=threads), [], []  # type: ignore[var-annotated]
    cpu = time.process_time()
    for depth in itertools.islice(itertools.cycle(camera.frames), round(seconds * RATE)):
        start = time.monotonic()
        grasps = planner.plan(depth, camera.k, previous=grasps).grasps
        times.append(time.monotonic() - start)
        time.sleep(max(1 / RATE - times[-1], 0))
    cpu = (time.process_time() - cpu) / len(times)
    print(f"{'planner alone':14} {_spread(times)}; CPU {cpu * 1e3:.1f} ms a frame")


def soak(camera: Camera, node: Process, minutes: float) -> None:
    """One row for each tenth of the time."""

    def tenth() -> None:
        spells = max(round(6 * minutes / _RESTART_PERIOD), 1)
        for _ in range(spells):
            pause = min(float(camera.rng.choice([0.2, 3.0])), minutes)
            camera.restart(pause)
            camera.play(6 * minutes / spells - pause, broken_share=0.01)

    for part in range(1, 11):
        measure(f"soak {minutes * part / 10:4.1f} min", camera, node, tenth)


def count_clean_exits(camera: Camera, command: list[str], count: int) -> int:
    """Signal the node while it plans and draws, and just after it has started, with both signals in turn."""
    clean = 0
    for attempt in range(count):
        with Process(command) as node:
            node.wait_for("ready")
            if attempt % 4 < 2:
                camera.connect()
                camera.play(camera.rng.uniform(0, 0.3))
            status = node.stop(signal.SIGTERM if attempt % 2 else signal.SIGINT)
            if status == 0 and "Traceback" not in node.output:
                clean += 1
            else:
                print(f"exit status {status} after:\n{node.output}")
    return clean


def main() -> int:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10.0, help="length of each latency measurement")
    parser.add_argument("--minutes", type=float, default=0.0, help="length of the soak, with every picture subscribed")
    parser.add_argument("--exits", type=int, default=0, help="how many times to start the node and signal it")
    parser.add_argument("--threads", type=int, default=1, help="the node's parameter of that name")
    parser.add_argument("--no-profile", action="store_true", help="leave out the large-image Fast DDS profile")
    args = parser.parse_args()
    name = "config/fastdds_large_images.xml"
    profile = installed(f"share/{PACKAGE}/{name}") or Path(__file__).parents[3] / name
    if not args.no_profile and not profile.is_file():
        parser.error(f"{name} is not found; source the colcon build, or give --no-profile")
    command = [*planner_command(), "--ros-args", "-p", f"threads:={args.threads}"]
    with local_ros(None if args.no_profile else profile):
        camera = Camera()
        time_planner(camera, args.seconds, args.threads)
        start = time.monotonic()
        with Process(command) as node:
            node.wait_for("ready")
            camera.connect()
            print(f"{'first grasps':14} {time.monotonic() - start:.1f} s after the start")
            measure("no pictures", camera, node, lambda: camera.play(args.seconds))
            drawn: list[str] = []
            for topic, kind in PICTURES.items():  # raw, since unpacking them here would delay our own clock
                camera.create_subscription(kind, topic, lambda _: drawn.append(""), 1, raw=True)
            camera.play(1.0)
            drawn.clear()
            measure("all pictures", camera, node, lambda: camera.play(args.seconds))
            print(f"{'':14} each drawn at {len(drawn) / len(PICTURES) / args.seconds:.1f} Hz")
            if args.minutes:
                soak(camera, node, args.minutes)
        clean = count_clean_exits(camera, command, args.exits)
        if args.exits:
            print(f"{clean} of {args.exits} exits were clean")
        camera.destroy_node()
    return int(clean < args.exits)


if __name__ == "__main__":
    sys.exit(main())
