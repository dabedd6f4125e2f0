"""The planner's settings."""

from __future__ import annotations

import dataclasses
from typing import Any

from ebm_grasp_ros.core.drivers import JOINT, POSITIONS, Driver, choose_driver
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.core.options import Option, check_names, check_options, option, options
from ebm_grasp_ros.core.presets import PRESETS

_PRESET = Option("gripper", "default", "The hand; any dimension given too replaces its own", choices=tuple(PRESETS))


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything that shapes a plan besides the frame."""

    model: str = option("", "Path of a model file; empty for the shipped weights", live=False)
    labeller: str = option("", "Path of a labelling network's file; empty for the shipped one", live=False)
    device: str = option("auto", "Where the networks run: auto, cpu, cuda or cuda:N", live=False)
    threads: int = option(1, "CPU threads for torch, OpenCV and BLAS while planning", (1, 64), live=False)
    max_grasps: int = option(10, "Most grasps to return", (1, 256))
    min_score: float = option(0.7, "Grasps less likely than this to hold are dropped", (0.0, 1.0))
    margin: float = option(0.003, "Room that the hand keeps from everything, for calibration error (m)", (0.0, 0.02))
    support_relief: float = option(
        0.002, "How much of margin the fingertips may give up over the support, to take a low part (m)", (0.0, 0.02)
    )
    max_tilt_deg: float = option(45.0, "Largest angle between the approach and the support's normal", (0.0, 90.0))
    starts: int = option(48, "Geometric guesses that the energy ranks", (1, 4096))
    chains: int = option(10, "Best starts that descend; at least max_grasps do", (1, 1024))
    steps: int = option(4, "Steps of descent", (0, 100))
    gripper: Gripper = dataclasses.field(default_factory=Gripper)
    driver: Driver = dataclasses.field(default_factory=Driver, repr=False)

    def __post_init__(self) -> None:
        check_options(self)

    @classmethod
    def declared(cls) -> list[Option]:
        """Every keyword that `from_keywords` takes. A dimension's default is that of the default hand."""
        return [*options(cls), _PRESET, JOINT, POSITIONS, *options(Gripper)]

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Settings:
        """Settings from flat keywords: `gripper` is a preset's name or a `Gripper`, and dimensions amend it."""
        check_names(keywords, (entry.name for entry in cls.declared()))
        hand = keywords.pop(_PRESET.name, _PRESET.default)
        if not isinstance(hand, Gripper):
            hand = PRESETS[_PRESET.check(hand)]
        dimensions = {entry.name: keywords.pop(entry.name) for entry in options(Gripper) if entry.name in keywords}
        gripper = dataclasses.replace(hand, **dimensions)
        joint, positions = (entry.check(keywords.pop(entry.name, "")) for entry in (JOINT, POSITIONS))
        return cls(gripper=gripper, driver=choose_driver(hand, gripper.max_opening, joint, positions), **keywords)
