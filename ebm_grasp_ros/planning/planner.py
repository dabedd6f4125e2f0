"""The planner: a depth frame in, ranked grasps out."""

from __future__ import annotations

import dataclasses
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
from ebm_grasp_ros.planning.approaches import approach_axes
from ebm_grasp_ros.planning.candidates import prepare_starts
from ebm_grasp_ros.planning.cloud import lift
from ebm_grasp_ros.planning.explain import Trace, explain
from ebm_grasp_ros.planning.heightmap import project
from ebm_grasp_ros.planning.scene import Scene, check_support, choose_targets
from ebm_grasp_ros.planning.search import search
from ebm_grasp_ros.planning.selection import select
from ebm_grasp_ros.planning.starts import find_starts
from ebm_grasp_ros.planning.support import find_support
from ebm_grasp_ros.planning.targets import TARGET
from ebm_grasp_ros.planning.threads import limited_threads

_SEEDS_A_START = 2  # the hand fits around about half of the seeds
_TILTED_EFFORT, _SECOND_LOOK = 3, 4  # times the starts: for many approaches, and more when a search finds nothing


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        before, self._last = self._last, time.perf_counter()
        self.seconds[stage] = self.seconds.get(stage, 0) + self._last - before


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
        with limited_threads(self.settings.threads):
            watch = _Stopwatch()
            return self._plan(Frame(depth, k, mask), previous, support, workspace, watch)

    def explain(self, plan: Plan) -> Explanation:
        """The energy over the scene and the paths of descent, for a plan of this planner."""
        with limited_threads(self.settings.threads):
            return explain(plan.trace, self.energy, self.settings, self.device)

    def _plan(
        self,
        frame: Frame,
        previous: Sequence[Grasp],
        support: np.ndarray | None,
        workspace: Workspace | None,
        watch: _Stopwatch,
    ) -> Plan:
        settings, plane = self.settings, None
        try:
            if frame.valid_share == 0:
                raise NoGraspError("the depth image has no valid pixel")
            plane = find_support(frame) if support is None else check_support(support)
            watch.lap("support")
            cloud = lift(frame, plane)
            watch.lap("points")
            kinds = choose_targets(cloud, frame.mask, workspace)
            watch.lap("targets")
        except NoGraspError as error:
            return Plan([], str(error), {}, watch.seconds, frame.valid_share, plane)
        focus = cloud.points.take(np.flatnonzero(kinds == TARGET), 1)
        axes = approach_axes(settings.max_tilt_deg, focus)
        scene = Scene(cloud, project(cloud, kinds, axes, focus, settings.gripper))
        watch.lap("maps")
        grasps, removed, trace = self._search(scene, previous, watch)
        counts = ", ".join(f"{name}: {count}" for name, count in removed.items())
        reason = "" if grasps else f"no candidate passed every check ({counts})"
        return Plan(grasps, reason, removed, watch.seconds, frame.valid_share, plane, trace)

    def _search(
        self, scene: Scene, previous: Sequence[Grasp], watch: _Stopwatch
    ) -> tuple[list[Grasp], dict[str, int], Trace]:
        settings, tensors, trace = self.settings, scene.maps.tensors(self.device), Trace(scene)
        descents = max(settings.chains, settings.max_grasps)
        effort = 1 if settings.max_tilt_deg == 0 else _TILTED_EFFORT
        for look in (effort, effort + _SECOND_LOOK):
            count = max(settings.starts, descents, 2 * settings.max_grasps) * look
            guesses, index = self._starts(scene, _SEEDS_A_START * count)
            removed = {"no room for both fingers within the opening": _SEEDS_A_START * count - len(index)}
            starts = prepare_starts(scene, settings, (guesses[:count], index[:count]), previous, removed)
            watch.lap("starts")
            if starts is not None:
                longer = settings if look == effort else dataclasses.replace(settings, steps=2 * settings.steps)
                chains = search(self.energy, tensors, starts, descents * min(look, 2), longer)
                trace = Trace(scene, chains, starts.maps[chains.starts])
                watch.lap("descent")
                grasps = select(scene, settings, starts, chains, removed)
                watch.lap("selection")
                if grasps:
                    return grasps, removed, trace
        return [], removed, trace

    def _starts(self, scene: Scene, count: int) -> tuple[np.ndarray, np.ndarray]:
        return find_starts(scene.maps, self.settings.gripper, self.settings.margin, count)
