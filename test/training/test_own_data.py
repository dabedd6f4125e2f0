"""Dex-Net downloads and a real robot's attempts."""

import dataclasses

import numpy as np
import pytest
from training_scenes import T_WORLD_CAMERA, K, box_scene

from ebm_grasp_ros.cli.main import main
from ebm_grasp_ros.core.errors import GraspError
from ebm_grasp_ros.core.grasp import Grasp
from ebm_grasp_ros.core.presets import PRESETS
from ebm_grasp_training.data import store
from ebm_grasp_training.data.dexnet import import_dexnet
from ebm_grasp_training.data.robot import add_attempt
from ebm_grasp_training.records import Outcome


def write_dexnet(folder, labels=True):
    """A bar 40 mm high across the middle row, on a table that is 0.7 m away and tilted by 4 degrees."""
    folder.mkdir(parents=True)
    table = 0.7 / (1 - np.tan(np.radians(4)) * (np.arange(32)[:, None] - 15.5) / 175) + np.zeros(32)
    image = table - 0.04 * (abs(np.arange(32) - 15.5) < 4) * (abs(np.arange(32)[:, None] - 15.5) < 9)
    for number, rows in enumerate((30, 30, 11)):
        deep = np.arange(rows) % 3 == 0
        poses = np.random.default_rng(number).uniform(0, 3, (rows, 7))
        poses[:, 2] = np.where(deep, 0.68, 0.65) + 1e-4 * number
        fields = {"depth_ims_tf_table": np.tile(image[..., None], (rows, 1, 1, 1)), "hand_poses": poses}
        fields["robust_ferrari_canny"] = np.where(deep, 0.0021, 0.002)
        if labels:
            fields["obj_labels"] = (30 * number + np.arange(rows)) // 20
        for name, array in fields.items():
            np.savez_compressed(folder / f"{name}_{number:05d}.npz", array)
    return folder


@pytest.mark.parametrize(("layout", "labels", "groups"), [("download", True, 4), ("download/tensors", False, 3)])
def test_both_layouts_import_and_train(tmp_path, layout, labels, groups):
    write_dexnet(tmp_path / layout, labels)
    assert main(["import-dexnet", str(tmp_path / "download"), "--out", str(tmp_path / "data")]) == 0
    shards = [store.read_shard(path) for path in store.shard_paths(tmp_path / "data")]
    assert [len(records) for records, _ in shards] == [30, 30, 11]
    assert len({key for _, keys in shards for key in keys}) == groups
    held, failed = shards[0][0][:2]
    assert (held.outcomes[0], failed.outcomes[0], held.widths[0]) == (Outcome.HELD, Outcome.FAILED, pytest.approx(0.05))
    T_world_camera = held.views[0].T_world_camera
    assert np.degrees(np.arccos(-T_world_camera[2, 2])) == pytest.approx(4, abs=0.1)
    assert held.T_world_tips[0, 2, 3] == pytest.approx(0.02, abs=5e-4)
    T_camera_tips = np.linalg.inv(T_world_camera) @ held.T_world_tips[0]
    np.testing.assert_allclose(T_camera_tips[:3, [1, 3]].T, [[1, 0, 0], [0, 0, 0.68]], atol=1e-4)
    network = "gripper" if labels else "reference"
    assert (
        main(["train", str(tmp_path / "data"), "--out", str(tmp_path / "run"), "--epochs=1", "--network", network]) == 0
    )


def test_an_import_resumes_and_refuses_another_download(tmp_path):
    source = write_dexnet(tmp_path / "download")
    headers = import_dexnet(source, tmp_path / "data")
    first, second, _ = store.shard_paths(tmp_path / "data")
    second.unlink()
    written = first.stat().st_mtime_ns
    assert import_dexnet(source, tmp_path / "data") == headers and first.stat().st_mtime_ns == written
    np.savez(source / "robust_ferrari_canny_00000.npz", np.zeros(30))
    with pytest.raises(GraspError, match="another --out"):
        import_dexnet(source, tmp_path / "data")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "truncated"),
        (lambda path: path.write_text("<html>Not found</html>"), "not an .npz"),
        (lambda path: np.savez(path, np.array([{}])), "not an .npz file of numbers"),
        (lambda path: np.savez(path, np.ones((29, 32, 32, 1))), "expected 30 x 32 x 32"),
        (lambda path: np.savez(path, np.full((30, 32, 32, 1), 700.0)), "expected metres"),
    ],
)
def test_a_bad_dexnet_file_is_named(tmp_path, spoil, cause):
    spoil(write_dexnet(tmp_path / "download") / "depth_ims_tf_table_00001.npz")
    with pytest.raises(GraspError, match=rf"depth_ims_tf_table_00001\.npz.*{cause}"):
        import_dexnet(tmp_path / "download", tmp_path / "data")


def robot_attempt(hand="default"):
    record = box_scene(np.random.default_rng(0))
    pose = np.linalg.inv(T_WORLD_CAMERA) @ record.T_world_tips[0] @ PRESETS[hand].T_tips_tool
    return record, {"depth": record.views[0].depth, "k": K, "grasp": Grasp(pose, 0.06, 0.9, -2.0), "outcome": True}


@pytest.mark.parametrize("support", [None, [0, 0, 2, -1.2]])
def test_a_robots_attempt_is_stored_over_the_support(tmp_path, support):
    record, attempt = robot_attempt("robotiq_2f_85")
    attempt["depth"] = np.rint(attempt["depth"] * 1000).astype(np.uint16)
    first = add_attempt(tmp_path, **attempt, gripper="robotiq_2f_85", support=support)
    second = add_attempt(str(tmp_path), **attempt | {"outcome": Outcome.DROPPED}, gripper="robotiq_2f_85")
    ((stored,), key), ((again,), same_key) = store.read_shard(first), store.read_shard(second)
    np.testing.assert_allclose(stored.T_world_tips[0], record.T_world_tips[0], atol=1e-3)
    assert stored.gripper == PRESETS["robotiq_2f_85"] and stored.planned[0] and key == same_key
    assert (stored.outcomes[0], again.outcomes[0]) == (Outcome.HELD, Outcome.DROPPED)


def test_a_doubtful_attempt_is_refused(tmp_path):
    _, attempt = robot_attempt()
    grasp, millimetres = attempt["grasp"], attempt["grasp"].pose.copy()
    millimetres[:3, 3] *= 1000
    for change, cause in (
        ({"outcome": 0}, "outcome"),
        ({"grasp": dataclasses.replace(grasp, width=60)}, "width"),
        ({"grasp": dataclasses.replace(grasp, pose=millimetres)}, "out of view"),
        ({"grasp": dataclasses.replace(grasp, pose=grasp.pose.T)}, "4x4"),
        ({"depth": attempt["depth"] * 1000}, "units"),
        ({"depth": attempt["depth"] * 0}, "support"),
        ({"support": [0, 0, 0, 1]}, "support"),
    ):
        with pytest.raises(GraspError, match=cause):
            add_attempt(tmp_path, **attempt | change)
    assert not list(tmp_path.iterdir())
