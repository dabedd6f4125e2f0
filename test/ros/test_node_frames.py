"""Poses in the robot's frame, with and without tf2."""

import numpy as np
import pytest
from rclpy.time import Time
from ros_rig import image
from ros_scenes import HEIGHT, LEFT, RIGHT, TABLE, millimetres, on_block, render
from ros_transforms import OverTf2, Table
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from ebm_grasp_ros.planning.planner import Planner


def overhead(x=0.5):
    """T_base_camera for a camera that looks down on a table at z = 0."""
    return np.array([[1, 0, 0, x], [0, -1, 0, 0.1], [0, 0, -1, TABLE], [0, 0, 0, 1]])


@pytest.fixture(params=[Table, OverTf2])
def arm(rig, request):
    """A rig whose camera `move` places at a time, or `fix` for all time."""
    source = request.param(rig)
    rig.move, rig.fix, rig.node_options = source.move, source.fix, {"transform_buffer": source.buffer}
    return rig


def test_a_fixed_camera(arm, shared):
    arm.fix(overhead())
    arm.start(target_frame="base", max_wait=30.0).connect()
    for seconds in (100, 0):  # a static transform outlives time going back, and needs no stamp
        answer = arm.plan(seconds=seconds)
        assert answer.poses.header.frame_id == "base"
        np.testing.assert_allclose(answer.best, overhead() @ shared.plan().best, atol=1e-4)


def test_a_wrist_cameras_pose_is_that_at_the_stamp_even_if_it_comes_late(arm):
    arm.start(target_frame="base", max_wait=30.0).connect().move(10, overhead(0.3))
    header = arm.send(seconds=10.25)
    arm.send(seconds=12)
    arm.spin(0.1)
    assert not arm.poses
    arm.move(11, overhead(0.7))
    assert on_block((np.linalg.inv(overhead(0.4)) @ arm.answer(header).best)[:, 3])


def test_last_grasps_stay_on_their_object_while_the_camera_moves(arm, monkeypatch):
    starts, plan = [], Planner.plan_views
    arm.start(target_frame="base", max_wait=30.0).connect()
    monkeypatch.setattr(Planner, "plan_views", lambda *a, **k: starts.append(k["previous"]) or plan(*a, **k))
    for step in range(4):
        block = (RIGHT[0] - 0.05 * step, RIGHT[1])
        arm.move(1 + step / 8, overhead(0.5 + 0.05 * step))
        best = arm.plan(image(millimetres(render([block]))), seconds=1 + step / 8).best
        assert on_block((np.linalg.inv(overhead()) @ best)[:, 3])
        assert step == 0 or on_block(starts[-1][0].pose[:, 3], block)


@pytest.mark.parametrize(("seconds", "cause"), [(20, "extrapolation"), (0, "the stamp is zero")])
def test_nothing_without_a_transform_at_the_stamp(arm, seconds, cause):
    answer = arm.start(target_frame="base", max_wait=0.05).connect().plan()
    assert not answer.poses.poses and answer.poses.header.frame_id == "base"
    arm.status("no transform from 'camera' to 'base'")
    arm.send(seconds=0)
    arm.spin(0.1)
    arm.move(10, overhead())
    arm.move(11, overhead())
    arm.spin(0.1)
    arm.forget()
    assert not arm.plan(seconds=seconds).poses.poses
    arm.status(cause)


def test_an_image_without_a_frame_gets_no_grasp_until_one_is_given(arm):
    arm.start(target_frame="/base", max_wait=0.05).connect().move(1, overhead())
    frame = image(header=Header(stamp=arm.header(1).stamp))
    arm.plan(seconds=1)
    for expected in (False, True):
        arm.forget()
        arm.images.publish(frame)
        assert bool(arm.answer(frame.header).poses.poses) == expected
        assert not arm.set(camera_frame="camera")


def test_a_simulator_that_restarts(arm):
    clock = arm.create_publisher(Clock, "/clock", 1)
    arm.start(target_frame="base", use_sim_time=True, max_wait=30.0).connect()
    for seconds, x in ((500, 0.5), (3, 0.9), (2, 0.1)):
        arm.forget()
        now = Clock(clock=Time(seconds=seconds).to_msg())
        arm.wait(lambda n=now: clock.publish(n) or any(m.header.stamp == n.clock for m in arm.diagnostics))
        arm.move(seconds - 0.1, overhead(x))
        arm.move(seconds + 0.1, overhead(x))
        assert on_block((np.linalg.inv(overhead(x)) @ arm.plan(seconds=seconds).best)[:, 3])


def test_transforms_from_before_a_reset_are_not_used_for_images_from_after_it(arm):
    arm.start(target_frame="base", max_wait=30.0).connect().move(1, overhead())
    arm.move(9, overhead())
    assert arm.plan(seconds=8).poses.poses
    assert not arm.set(max_wait=0.05)
    assert not arm.plan(seconds=2).poses.poses


def test_a_workspace_limits_the_targets_and_is_drawn(arm):
    boxes, both = arm.listen(MarkerArray, "workspace_markers"), image(millimetres(render([LEFT, RIGHT])))
    arm.start(max_wait=30.0).connect()
    for seconds, (block, low) in enumerate([(LEFT, 0.2), (RIGHT, 0.5)], 1):
        assert not arm.set(target_frame="base", workspace=[low, -0.2, 0.0, low + 0.3, 0.4, 0.3])
        arm.spin(0.1)
        arm.move(seconds, overhead())
        rows = arm.plan(both, seconds=seconds).rows
        assert len(rows) and all(on_block(np.linalg.solve(overhead(), [*row[:3], 1]), block) for row in rows)
    edges = arm.wait(lambda: [m for box in boxes for m in box.markers if m.points and m.points[0].x == 0.5])[0]
    assert edges.header.frame_id == "base" and len(edges.points) == 24
    assert len({(point.x, point.y, point.z) for point in edges.points}) == 8


def test_the_known_bin_and_obstacles_are_drawn_with_their_tolerance(arm):
    boxes = arm.listen(MarkerArray, "workspace_markers")
    arm.start(
        target_frame="base", bin=[0.5, 0.0, 0.0, 0.4, 0.3, 0.1, 0.0], obstacles=[0.0, 1.0, 0.2, 0.2, 0.2, 0.2, 0.0]
    )
    _, shelf, *walls = arm.wait(lambda: boxes)[0].markers
    assert len(walls) == 4 and {wall.pose.position.x for wall in walls} == {0.5}
    assert (shelf.pose.position.y, max(point.z for point in shelf.points)) == pytest.approx((1.0, 0.21))


def test_the_workspaces_floor_serves_as_the_support(arm):
    arm.start(target_frame="base", workspace=[0.0, -1.0, 0.0, 1.0, 1.0, 0.3], workspace_floor=True, max_wait=30.0)
    arm.connect().move(1, overhead())
    assert 0 < arm.plan(seconds=1).rows[0, 2] < HEIGHT
    assert arm.node._pipeline._last.scene.plan.support == pytest.approx([0, 0, -1, TABLE])
    assert not arm.set(workspace=[0.0, -1.0, HEIGHT, 1.0, 1.0, 0.3])  # the block's top is now the table
    arm.move(2, overhead())
    assert not arm.plan(seconds=2).poses.poses
