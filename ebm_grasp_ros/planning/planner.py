"""The planner: a depth frame in, ranked grasps out."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from ebm_grasp_ros.core.errors import NoGraspError
from ebm_grasp_ros.core.frame import Frame
from ebm_grasp_ros.core.grasp import Explanation, Grasp, Plan
from ebm_grasp_ros.core.settings import Settings
from ebm_grasp_ros.core.workspace import Workspace
from ebm_grasp_ros.model.device import choose_device
from ebm_grasp_ros.model.files import load_model
from ebm_grasp_ros.model.maps import CELL, OPENING, Z
from ebm_grasp_ros.planning.approaches import approach_axes, hand_in_view
from ebm_grasp_ros.planning.cloud import lift
from ebm_grasp_ros.planning.collisions import MIN_GRIP, clearance
from ebm_grasp_ros.planning.explain import Trace, explain
from ebm_grasp_ros.planning.heightmap import project
from ebm_grasp_ros.planning.scene import Scene, check_support, choose_targets
from ebm_grasp_ros.planning.search import Chains, Starts, search
from ebm_grasp_ros.planning.selection import distinct, first_faults
from ebm_grasp_ros.planning.starts import find_starts
from ebm_grasp_ros.planning.support import find_support
from ebm_grasp_ros.planning.targets import TARGET

# Handicaps, in units of energy (about log-odds).
TILT_HANDICAP = 1.0  # per radian
LEADER_BONUS = 1.5  # a rival must be this much better than last frame's best grasp to replace it
STAY_BONUS = 0.7  # and that grasp moves only to gain this much
_SECOND_LOOK = 4  # times the starts, when the first search finds nothing


class Planner:
    """Keywords are the settings of `Settings.declared`. A planner keeps nothing from one frame to the next."""

    def __init__(self, **keywords: Any) -> None:
        self._keywords = keywords
        self.settings = Settings.from_keywords(**keywords)
        self.device = choose_device(self.settings.device)
        self.energy = load_model(self.settings.model).to(self.device)
        block = np.full((120, 160), 0.5, np.float32)
        block[50:70, 75:85] = 0.47
        self.plan(block, np.array([[200.0, 0, 80], [0, 200, 60], [0, 0, 1]]))  # pay for lazy start-up now

    def with_settings(self, **keywords: Any) -> Planner:
        """A new planner with these keywords changed."""
        return type(self)(**{**self._keywords, **keywords})

    def plan(
        self,
        depth: np.ndarray,
        k: np.ndarray,
        mask: np.ndarray | None = None,
        *,
        previous: Sequence[Grasp] = (),
        support: np.ndarray | None = None,
        workspace: Workspace | None = None,
    ) -> Plan:
        """Plan on `depth` (H, W; float metres or uint16 millimetres) with the intrinsics `k` (3, 3).

        `mask` (H, W) and `workspace` limit the targets; the whole scene still counts for collisions. `support` is the
        plane (a, b, c, d) in the optical frame, if it is known. `previous` is last frame's grasps, best first, in this
        frame's optical frame: they start this descent, so that the best one stays put or follows its object.
        """
        seconds: dict[str, float] = {}
        last = time.perf_counter()

        def lap(stage: str) -> None:
            nonlocal last
            before, last = last, time.perf_counter()
            seconds[stage] = seconds.get(stage, 0) + last - before

        frame, settings = Frame(depth, k, mask), self.settings
        grasps: list[Grasp] = []
        removed: dict[str, int] = {}
        plane, trace, reason = None, None, ""
        try:
            if frame.valid_share == 0:
                raise NoGraspError("the depth image has no valid pixel")
            plane = find_support(frame) if support is None else check_support(support)
            lap("support")
            cloud = lift(frame, plane)
            lap("points")
            kinds = choose_targets(cloud, frame.mask, workspace)
            lap("targets")
            focus = cloud.points.take(np.flatnonzero(kinds == TARGET), 1)
            axes = approach_axes(settings.max_tilt_deg, focus)
            scene = Scene(cloud, project(cloud, kinds, axes, focus, settings.gripper))
            trace, tensors = Trace(scene), scene.maps.tensors(self.device)
            lap("maps")
            effort = 1 if len(axes) == 1 else 3
            for look in (effort, effort + _SECOND_LOOK):
                removed.clear()
                count = max(settings.chains, settings.max_grasps * 3 // 2)
                starts = self._prepare(scene, max(settings.starts, 2 * count) * look, previous, removed)
                lap("starts")
                if len(starts.maps):
                    chains = search(self.energy, tensors, starts, count * min(look, 2), settings)
                    trace = Trace(scene, chains, starts.maps[chains.starts])
                    lap("descent")
                    grasps = self._select(scene, starts, chains, removed)
                    lap("selection")
                if grasps:
                    break
            else:
                counts = ", ".join(f"{name}: {count}" for name, count in removed.items())
                raise NoGraspError(f"no candidate passed every check ({counts})")
        except NoGraspError as error:
            reason = str(error)
        return Plan(grasps, reason, removed, seconds, frame.valid_share, plane, trace)

    def explain(self, plan: Plan) -> Explanation:
        """The energy over the scene and the paths of descent, for a plan of this planner."""
        return explain(plan.trace, self.energy, self.settings, self.device)

    def _starts(self, scene: Scene, count: int) -> tuple[np.ndarray, np.ndarray]:
        return find_starts(scene.maps, self.settings.gripper, self.settings.margin, count)

    def _prepare(self, scene: Scene, count: int, previous: Sequence[Grasp], removed: dict[str, int]) -> Starts:
        """Up to `count` starts that descent could make good, after those from the previous grasps."""
        maps, settings = scene.maps, self.settings
        grasps, index = self._starts(scene, 2 * count)
        removed["no room for both fingers within the opening"] = 2 * count - len(grasps)
        grasps, index, bonus = grasps[: count * 5 // 4], index[: count * 5 // 4], 0.0
        if previous:
            T_tool_tips = np.linalg.inv(settings.gripper.T_tips_tool)
            poses = scene.cloud.T_support_camera @ np.array([grasp.pose for grasp in previous]) @ T_tool_tips
            nearest = (poses[:, :3, 2] @ maps.T_support_map[:, :3, 2].T).argmin(1)
            widths = np.minimum([grasp.width for grasp in previous], settings.gripper.max_opening)
            old = maps.grasps(poses, widths, nearest)
            on_map = ((old[:, :2] > 0.08) & (old[:, :2] < np.array(maps.padded.shape[:0:-1]) * CELL - 0.08)).all(1)
            grasps, index = np.concatenate([old[on_map], grasps]), np.concatenate([nearest[on_map], index])
            bonus = LEADER_BONUS * on_map[0]
        if not len(grasps):
            return Starts(grasps, index, np.empty(0), np.empty(0))

        room = clearance(maps, settings.gripper, settings.margin, grasps, index)
        lowest = np.maximum(room.body, room.foreign) + 0.001
        grasps[:, Z] = np.maximum(grasps[:, Z], lowest)
        handicap = TILT_HANDICAP * np.arccos(maps.T_support_map[:, 2, 2].clip(0, 1))[index]
        handicap[0] -= bonus
        deepest = room.target - MIN_GRIP
        hopeless = {name: failed for name, failed in room.faults(np.c_[grasps[:, :2], deepest - 1e-4]).items()}
        del hopeless["fingers blocked"]
        keep = np.flatnonzero(first_faults(hopeless, removed))[:count]
        return Starts(grasps[keep], index[keep], lowest[keep], handicap[keep])

    def _select(self, scene: Scene, starts: Starts, chains: Chains, removed: dict[str, int]) -> list[Grasp]:
        """Each chain's best sound point, without near twins, best first."""
        maps, settings = scene.maps, self.settings
        count, length = chains.energies.shape
        points, index = chains.paths.reshape(-1, 5), starts.maps[chains.starts].repeat(length)
        faults = clearance(maps, settings.gripper, settings.margin, points, index).faults(points)
        if index.any():
            faults["hand outside the view"] = (index > 0) & ~hand_in_view(
                scene.cloud, settings.gripper, maps.poses(points, index)
            )
        faults[f"score under {settings.min_score:g}"] = chains.scores.ravel() < settings.min_score
        sound = first_faults(faults, removed).reshape(count, length)

        handicap = starts.handicap[chains.starts]
        cost = np.where(sound, chains.energies + handicap[:, None], np.inf)
        cost[handicap < 0, 0] -= STAY_BONUS
        best = cost.argmin(1) + length * np.arange(count)
        best = best[cost.take(best).argsort(kind="stable")[: np.count_nonzero(sound.any(1))]]
        poses = maps.poses(points[best], index[best])
        kept = distinct(poses, settings.max_grasps)
        best, poses = best[kept], scene.T_camera_support @ poses[kept] @ settings.gripper.T_tips_tool
        # A handicap can rank a grasp under one with a higher energy. It then claims no more than that one.
        scores, energies = (
            np.minimum.accumulate(chains.scores.take(best)),
            np.maximum.accumulate(chains.energies.take(best)),
        )
        widths = np.minimum(points[best, OPENING].astype(float), settings.gripper.max_opening)
        return [Grasp(*row) for row in zip(poses, widths.tolist(), scores.tolist(), energies.tolist(), strict=True)]
