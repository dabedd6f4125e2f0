"""Small scenes with a known rule for success, drawn without a simulator."""

import sys

import numpy as np

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_training.data import store
from ebm_grasp_training.records import Outcome, SceneRecord, View

COMMAND = [sys.executable, "-c", "import sys; from ebm_grasp_ros.cli.main import main; sys.exit(main())"]
K = np.array([[160.0, 0, 39.5], [0, 160.0, 31.5], [0, 0, 1]])
T_WORLD_CAMERA = np.array([[1.0, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 0.6], [0, 0, 0, 1]])


def box_scene(rng, attempts=40):
    """A bar along x under a camera; a grasp holds if it closes across the bar and reaches below its top."""
    height, half_width = rng.uniform(0.03, 0.05), rng.uniform(0.01, 0.018)
    rows, columns = np.mgrid[:64, :80]
    x, y = (columns - K[0, 2]) / 160 * (0.6 - height), (rows - K[1, 2]) / 160 * (0.6 - height)
    depth = np.where((abs(x) < 0.06) & (abs(y) < half_width), 0.6 - height, 0.6).astype(np.float32)
    across, deep = rng.random(attempts) < 0.6, rng.random(attempts) < 0.7
    angles = np.where(across, 0, np.pi / 2) + rng.normal(0, 0.05, attempts)
    poses = np.tile(np.diag([1.0, 1, -1, 1]), (attempts, 1, 1))
    poses[:, 0, 0], poses[:, 1, 1] = np.cos(angles), -np.cos(angles)
    poses[:, 0, 1] = poses[:, 1, 0] = np.sin(angles)
    poses[:, :2, 3] = rng.normal(0, 0.003, (attempts, 2))
    poses[:, 2, 3] = height + np.where(deep, -0.02, 0.01)
    outcomes = np.where(across & deep, Outcome.HELD, Outcome.FAILED).astype(np.uint8)
    views = [View(depth, K, T_WORLD_CAMERA)]
    return SceneRecord(views, Gripper(), poses, np.full(attempts, 0.06), outcomes, rng.random(attempts) < 0.5)


def write_scenes(folder, shards, scenes=10, attempts=40):
    """Write the shards whose numbers are given."""
    for shard in shards:
        rng = np.random.default_rng(shard)
        keys = [store.split_key(f"{shard} {index}") for index in range(scenes)]
        store.write_shard(folder / f"bars-{shard:03d}.h5", [box_scene(rng, attempts) for _ in keys], keys, {})
    return folder
