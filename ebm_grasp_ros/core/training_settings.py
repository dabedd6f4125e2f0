"""The settings of the training commands. They live here so that `--help` need not import training."""

from __future__ import annotations

from dataclasses import dataclass

from ebm_grasp_ros.core.options import check_options, option

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class Generation:
    scenes: int = option(1000, "Scenes that the data set should hold; a larger number extends it", (1, 10**8))
    seed: int = option(0, "Equal seeds give equal scenes", (0, MAX_SEED))
    model: str = option("", "Label the grasps that this model plans: a model file, or 'shipped'")
    meshes: str = option("", "Folder of your own STL or OBJ meshes to drop")
    workers: int = option(0, "Processes; 0 for one a core", (0, 1024))

    def __post_init__(self) -> None:
        check_options(self)
