"""The executable `planner`."""

from __future__ import annotations

import ctypes
import os
import platform
import signal
import sys
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ebm_grasp_ros.core.errors import GraspError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run(make_node: Callable[[], Node]) -> int:
    """Spin a node until SIGINT or SIGTERM, and return the exit status. The node must keep a timer running.

    A signal only sets a flag. rclpy's own handlers would shut the context down under a running callback.
    """
    signals: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        print(f"cannot use the ROS arguments or a parameter file: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    try:
        node = make_node()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not signals:
            executor.spin_once()
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # Ctrl-C under `ros2 launch` comes twice
        node.destroy_node()
    except (GraspError, OSError) as error:
        print(f"cannot start: {error}", file=sys.stderr)
        return 1
    finally:
        rclpy.shutdown()
    return 0


def _planner_node() -> Node:
    get_logger("grasp_planner").info("loading torch and the model")
    from ebm_grasp_ros.ros.node import PlannerNode  # that takes seconds, and a signal may come meanwhile

    node = PlannerNode()
    node.parameters.check_files(sys.argv)
    return node


def keep_freed_memory() -> None:
    """Else glibc hands each frame's arrays back to the system, and the next frame pays hundreds of page faults."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-1, 64 * 2**20)  # M_TRIM_THRESHOLD
        mallopt(-3, 32 * 2**20)  # M_MMAP_THRESHOLD


def main() -> int:
    """Run the node."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # idle threads sleep instead of spinning; read as torch loads
    sys.setswitchinterval(0.0002)  # the planner gets the interpreter back from the artist this soon, not in 5 ms
    keep_freed_memory()
    return run(_planner_node)


if __name__ == "__main__":
    sys.exit(main())
