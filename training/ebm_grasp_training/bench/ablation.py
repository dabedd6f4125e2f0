"""The planner with one of its parts taken away, and the time that this saves spent on more of the other."""

from __future__ import annotations

from typing import Any

import numpy as np

from ebm_grasp_ros.core.settings import Settings
from ebm_grasp_ros.model.maps import CELL
from ebm_grasp_ros.planning.planner import Planner
from ebm_grasp_ros.planning.scene import Scene
from ebm_grasp_ros.planning.starts import seeds, spread
from ebm_grasp_training.bench.contenders import Contender


class StartsAlone(Planner):
    """No descent: the energy ranks many more geometric starts, and every one is checked."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords | {"steps": 0, "starts": 160, "chains": 160})


class RandomStarts(Planner):
    """No walk: starts lie on the targets at any angle, depth and opening, and descend for one step more."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords | {"steps": Settings.from_keywords(**keywords).steps + 1})

    def _starts(self, scene: Scene, count: int) -> tuple[np.ndarray, np.ndarray]:
        index, row, column = seeds(scene.maps, count)
        _, turn, deep = spread(count)[:, : len(index)]
        z = scene.maps.target[index, row, column] - 0.008 - 0.03 * deep
        width = self.settings.gripper.max_opening * (1 - 0.5 * (7 * deep % 1))
        return np.stack([column * CELL, row * CELL, z, turn * np.pi, width], 1).astype(np.float32), index


ABLATIONS = [Contender("starts alone", StartsAlone), Contender("random starts", RandomStarts)]
