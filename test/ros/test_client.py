"""The Python client, the reports that it sends, and the preferences among the node's parameters."""

import concurrent.futures

import numpy as np
import pytest
from ros_rig import DEPTH, image
from ros_scenes import HALF, LEFT, RIGHT, TABLE, millimetres, on_block, render
from std_srvs.srv import Trigger

from ebm_grasp_ros import GraspError, Status
from ebm_grasp_ros.cli.main import main
from ebm_grasp_ros.core.presets import PRESETS
from ebm_grasp_ros.ros.client import GraspClient
from ebm_grasp_ros.ros.messages import DETAILS, pose_from_message

BOTH = millimetres(render([LEFT, RIGHT]))
ON_DEMAND = {"continuous": False, "camera_latency": 0.001, "service_timeout": 60.0}


@pytest.fixture
def client(rig):
    with GraspClient(rig.get_namespace(), timeout=15) as client:
        yield client


def call(rig, function, *arguments, depth=DEPTH):
    """The client blocks, so it gets a thread while this one runs the camera and the node."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        future = pool.submit(function, *arguments)
        rig.play_until(future.done, depth)
    return future.result()


def test_one_call_gives_typed_grasps_that_match_the_topic(rig, client):
    rig.start(gripper="robotiq_hand_e", optical_frame=False, **ON_DEMAND).connect()
    answer = call(rig, client.plan, depth=BOTH)
    assert (answer.status, answer.reason) == (Status.GRASPS_FOUND, "")
    rows = [dict(zip(DETAILS, row, strict=True)) for row in rig.answer(answer.grasps[0].header).rows]
    for grasp, row in zip(answer.grasps, rows, strict=True):
        ahead, left, up = grasp.object_centre
        assert on_block([-left, -up, ahead + 0.001], RIGHT if grasp.pose[1, 3] < 0 else LEFT)
        assert grasp.object_extent[:2] == pytest.approx(2 * HALF[::-1], abs=0.008)
        assert (grasp.open_command.position, grasp.close_command.position) == pytest.approx((grasp.width / 2, 0))
        typed = [grasp.object_id, *grasp.object_centre, *grasp.object_extent, grasp.open_command.position, 0]
        assert list(row.values())[10:] == pytest.approx(typed, abs=1e-6)
    best = answer.grasps[0]
    assert len({(grasp.object_id, grasp.pose[1, 3] < 0) for grasp in answer.grasps}) == 2
    assert best.object_id != answer.grasps[1].object_id
    assert pose_from_message(best.goal(0.1).pose)[:3, 3] == pytest.approx((best.pose @ [0, 0, -0.1, 1])[:3])


def test_failed_grasps_are_avoided_until_the_loop_ends(rig, client):
    rig.start(failure_radius=0.1, **ON_DEMAND).connect()
    first = call(rig, client.plan, depth=BOTH).grasps[0]
    call(rig, client.report, first, False)
    second = call(rig, client.plan, depth=BOTH).grasps
    assert second and all(grasp.pose[0, 3] * first.pose[0, 3] < 0 for grasp in second)
    call(rig, client.avoid, second[0])
    assert call(rig, client.plan, depth=BOTH).status is Status.CANNOT_GRASP
    assert call(rig, client.plan, depth=BOTH).status is Status.GRASPS_FOUND
    for depth, status in ((millimetres(render([])), Status.NOTHING_LEFT), (BOTH * 0, Status.NOT_UNDERSTOOD)):
        answer = call(rig, client.plan, depth=depth)
        assert (answer.status, answer.grasps) == (status, []) and answer.reason
        rig.status(status.value, "status")


def test_a_kept_view_without_a_grasp_does_not_end_the_failures(rig, client):
    rig.start(failure_radius=0.3, **ON_DEMAND).connect()
    call(rig, client.avoid, call(rig, client.plan).grasps[0])
    kept = rig.request(Trigger, "keep_view")
    rig.play_until(kept.done, DEPTH)
    assert call(rig, client.plan).status is Status.CANNOT_GRASP


def test_reported_attempts_become_training_data(rig, client, tmp_path, capsys):
    store = pytest.importorskip("ebm_grasp_training.data.store", exc_type=ImportError)
    rig.start(gripper="franka_hand", optical_frame=False, attempts_folder=str(tmp_path / "log"), **ON_DEMAND).connect()
    held, failed, untried, *_ = call(rig, client.plan, depth=BOTH).grasps
    call(rig, client.report, held, True)
    call(rig, client.report, failed, False)
    call(rig, client.avoid, untried)
    for added in (2, 0):
        assert main(["import-attempts", str(tmp_path / "log"), "--out", str(tmp_path / "data")]) == 0
        assert f"added {added} attempts" in capsys.readouterr().out
    records = [store.read_shard(path)[0][0] for path in store.shard_paths(tmp_path / "data")]
    assert [record.outcomes[0] == 0 for record in records] == [True, False]
    for record in records:
        tips = (np.linalg.inv(record.views[0].T_world_camera) @ record.T_world_tips[0])[:3, 3]
        assert record.gripper == PRESETS["franka_hand"] and (on_block(tips, LEFT) or on_block(tips, RIGHT))

    assert not rig.set(attempts_folder=str(tmp_path / "log" / f"{held.id}.npz"))  # a file
    with pytest.raises(GraspError, match=held.id):
        call(rig, client.report, held, True)
    object.__setattr__(held, "id", "stale")
    with pytest.raises(GraspError, match="there is no grasp 'stale'"):
        call(rig, client.report, held, True)


def test_without_a_planner_the_client_says_so(rig):
    with GraspClient(rig.get_namespace(), timeout=0.1) as client, pytest.raises(TimeoutError, match="no planner"):
        client.plan()


def test_preferences_are_in_the_grasps_frame(rig):
    rig.start(optical_frame=False).connect()  # x is ahead, y left and z up
    for side in (-1.0, 1.0):
        assert not rig.set(preferred_closing=[0.0, side, 0.0])
        assert rig.plan().best[1, 1] * side > 0.9
    assert not rig.set(preferred_approach=[1.0, 0.0, 0.4])
    assert rig.plan().best[2, 2] > 0.2
    assert not rig.set(avoid=[0.0, 0.0, 0.0, 0.01, TABLE, -RIGHT[0], -RIGHT[1], 0.1])
    rows = rig.plan(image(BOTH)).rows
    assert len(rows) and (rows[:, 1] > 0).all()
    assert "4 numbers" in rig.set(avoid=[0.1, 0.2, 0.3]) and "radius" in rig.set(avoid=[0.1, 0.2, 0.3, 0.0])
