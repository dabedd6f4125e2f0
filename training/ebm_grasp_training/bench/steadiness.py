"""How the best grasp behaves from frame to frame, when each plan starts from the last."""

from __future__ import annotations

from typing import Any

import numpy as np

from ebm_grasp_ros.core.grasp import Grasp
from ebm_grasp_ros.planning.planner import Planner
from ebm_grasp_training.bench.clearing import Contest
from ebm_grasp_training.bench.suites import SUITES, Stage, procedural_pool
from ebm_grasp_training.records import Outcome
from ebm_grasp_training.sim.meshes import fit_shapes

FRAMES, RATE, STILL = 31, 30.0, 0.003


def measure(contest: Contest, scenes: int) -> list[dict[str, Any]]:
    """A second of piles with fresh noise in each frame: at rest, and sliding past the camera at 10 cm/s."""
    planner = Planner(**contest.keywords)
    gripper = planner.settings.gripper
    shapes = fit_shapes(contest.shapes or procedural_pool(contest.seed), gripper.max_opening)
    rows = []
    for speed in (0.0, 0.1):
        stages = (Stage(SUITES["piles"], contest.seed, index, gripper, shapes) for index in range(scenes))
        pairs = np.concatenate([_follow(planner, stage, speed) for stage in stages])
        shares = zip(("moved under 3 mm", "on the same object", "would hold"), pairs.mean(0), strict=True)
        rows.append({"m/s": speed, "frames": len(pairs)} | {name: f"{share:.1%}" for name, share in shares})
    return rows


def _follow(planner: Planner, stage: Stage, speed: float) -> np.ndarray:
    """(FRAMES - 1, 3): each frame's best grasp against that of the frame before. A frame without one fails all."""
    T_tool_tips = planner.settings.gripper.T_tool_tips
    grasps: list[Grasp] = []
    before, rows = None, []
    for _ in range(FRAMES):
        stage.T_world_camera[0, 3] += speed / RATE  # the planner is not told, so it sees the objects move
        grasps = planner.plan(stage.look()[0], stage.k, previous=grasps).grasps
        now, row = None, (False, False, False)
        if grasps:
            pose, width = stage.T_world_camera @ grasps[0].pose @ T_tool_tips, grasps[0].width
            now = grasps[0].pose[:3, 3], set(stage.world.between(pose, width).tolist())
            if before:
                still = bool(np.linalg.norm(now[0] - before[0]) < STILL)
                row = still, bool(now[1] & before[1]), stage.world.attempt(pose, width) == Outcome.HELD
        before = now
        rows.append(row)
    return np.array(rows[1:])
