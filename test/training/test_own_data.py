"""Dex-Net downloads and a real robot's attempts."""

import dataclasses
import shutil
from pathlib import Path

import h5py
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
    assert held.T_world_tips[0, 2, 3] == pytest.approx(0.02 - 0.012, abs=5e-4)
    T_camera_tips = np.linalg.inv(T_world_camera) @ held.T_world_tips[0]
    np.testing.assert_allclose(T_camera_tips[:3, 1], [1, 0, 0], atol=1e-4)
    np.testing.assert_allclose(T_camera_tips @ [0, 0, -0.012, 1], [0, 0, 0.68, 1], atol=1e-4)
    network = "gripper" if labels else "reference"
    assert (
        main(["train", str(tmp_path / "data"), "--out", str(tmp_path / "run"), "--epochs=1", "--network", network]) == 0
    )


def test_a_split_by_row_gives_each_row_its_own_key(tmp_path):
    write_dexnet(tmp_path / "download")
    import_dexnet(tmp_path / "download", tmp_path / "data", workers=1, by_row=True)
    assert len({key for path in store.shard_paths(tmp_path / "data") for key in store.read_shard(path)[1]}) == 71
    with pytest.raises(GraspError, match="made with by_row True"):
        import_dexnet(tmp_path / "download", tmp_path / "data", workers=1)


def test_an_import_by_the_first_release_reads_like_a_new_one(tmp_path):
    """format-1/dexnet-00002.h5 is what that release made of the last file of `write_dexnet`."""
    source, old = write_dexnet(tmp_path / "download"), tmp_path / "old" / "dexnet-00002.h5"
    old.parent.mkdir()
    shutil.copy(Path(__file__).with_name("format-1") / old.name, old)
    content = old.read_bytes()
    import_dexnet(source, tmp_path / "new")
    (migrated, keys), (new, new_keys) = store.read_shard(old), store.read_shard(tmp_path / "new" / old.name)
    assert keys == new_keys and len(keys) == 11
    for before, now in zip(migrated, new, strict=True):
        np.testing.assert_allclose(before.T_world_tips, now.T_world_tips, atol=1e-6)
    with h5py.File(old, locking=False) as file:
        assert store.read_header(old).digest != file.attrs["digest"]  # so its cached examples are made again
    assert len(import_dexnet(source, old.parent)) == 3 and old.read_bytes() == content
    store.write_shard(old, migrated, keys, store.read_header(old).source)
    np.testing.assert_allclose(store.read_shard(old)[0][0].T_world_tips, new[0].T_world_tips, atol=1e-6)


def write_raw_dexnet(folder, grasps):
    """Each (row, column, angle) pinches the end of a bar that is 40 mm high, on a level table 0.7 m away."""

    def bar(row, column, angle):
        down, across = np.mgrid[:32, :32] + 0.5 - np.reshape([row, column], (2, 1, 1))
        closing, along = across * np.cos(angle) + down * np.sin(angle), down * np.cos(angle) - across * np.sin(angle)
        return 0.7 - 0.04 * (abs(closing) < 3) * (abs(along - 3) < 6)

    fields = {
        "depth_ims_raw_table": [bar(*grasp)[..., None] for grasp in grasps],
        "depth_ims_tf_table": [bar(16, 16, 0)[..., None] for _ in grasps],
        "hand_poses": [(row, column, 0.68, angle, 0, 0, 13) for row, column, angle in grasps],
        "robust_ferrari_canny": np.ones(len(grasps)),
    }
    for name, array in fields.items():
        np.savez(folder / f"{name}_00000.npz", np.array(array))


def test_raw_patches_keep_the_grasps_place_and_angle(tmp_path):
    grasps = np.random.default_rng(0).uniform((12, 12, -3), (20, 20, 3), (20, 3))
    write_raw_dexnet(tmp_path, grasps)
    assert main(["import-dexnet", str(tmp_path), "--raw", "--out", str(tmp_path / "data")]) == 0
    for record, (row, column, angle) in zip(
        store.read_shard(tmp_path / "data/dexnet-00000.h5")[0], grasps, strict=True
    ):
        (view,) = record.views
        T_camera_tips = np.linalg.inv(view.T_world_camera) @ record.T_world_tips[0]
        u, v, z = view.k @ (T_camera_tips @ [0, 0, -0.012, 1])[:3]
        assert (v / z + 0.5, u / z + 0.5, z) == pytest.approx((row, column, 0.68), abs=1e-3)
        assert T_camera_tips[:2, 1] == pytest.approx([np.cos(angle), np.sin(angle)], abs=1e-3)
        assert np.linalg.det(T_camera_tips) == pytest.approx(1, abs=1e-4)
    with pytest.raises(GraspError, match="made with raw True"):
        import_dexnet(tmp_path, tmp_path / "data")


@pytest.mark.parametrize(("scale", "shift"), [([1, 1, 1, -1, 1, 1, 1], 0), (1, [284, 284, 0, 0, 0, 0, 0])])
def test_raw_patches_under_another_convention_are_refused(tmp_path, scale, shift):
    write_raw_dexnet(tmp_path, np.random.default_rng(0).uniform((12, 12, -3), (20, 20, 3), (20, 3)))
    np.savez(tmp_path / "hand_poses_00000.npz", np.load(tmp_path / "hand_poses_00000.npz")["arr_0"] * scale + shift)
    with pytest.raises(GraspError, match="do not carry"):
        import_dexnet(tmp_path, tmp_path / "data", raw=True)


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
        ({"depth": attempt["depth"] * 0}, "no valid pixel"),
        ({"support": [0, 0, 0, 1]}, "support"),
    ):
        with pytest.raises(GraspError, match=cause):
            add_attempt(tmp_path, **attempt | change)
    assert not list(tmp_path.iterdir())
