"""A parallel-jaw hand as boxes.

The *tips* frame has its origin midway between the closed fingertips' ends; +z approaches and y closes.
The *tool* frame is the one that the hand's description uses, and the one that grasps are given in.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

import numpy as np

from ebm_grasp_ros.core.hand_shape import Box, Slice, Taper, extra_boxes_text, parse_extra_boxes, slices_of
from ebm_grasp_ros.core.options import check_options, option, options
from ebm_grasp_ros.core.rotations import inverse_pose

WRIST_LENGTH = 0.10
# The share of `tip_advance` by which the tips are drawn back, in powers of the share of the opening. They swing on
# links, so most of it comes near full opening. Both Robotiq 2F descriptions follow this to a millimetre.
LINKAGE = (0.0, 0.0, 0.5, 0.5)


@dataclass(frozen=True)
class Gripper:
    """Lengths are metres. The bounds on the opening and the fingers are the range that the energy is trained on."""

    max_opening: float = option(0.085, "Widest gap between the fingers (m)", (0.05, 0.14))
    finger_thickness: float = option(0.010, "A finger's size along the closing direction (m)", (0.005, 0.035))
    finger_width: float = option(0.020, "A finger's size across the closing direction (m)", (0.01, 0.04))
    finger_length: float = option(0.050, "From the closed fingertips' ends to the palm (m)", (0.03, 0.12))
    tip_advance: float = option(0.0, "How far the fingertips move forward from open to closed (m)", (0.0, 0.025))
    palm_length: float = option(0.110, "The palm's size along the closing direction (m)", (0.03, 0.3))
    palm_width: float = option(0.060, "The palm's size across the closing direction (m)", (0.02, 0.2))
    palm_height: float = option(0.050, "The palm's size along the approach (m)", (0.02, 0.3))
    wrist_width: float = option(0.080, "Side of the square that encloses the wrist behind the palm (m)", (0.02, 0.3))
    tool_offset: float = option(0.0, "How far the tool point lies behind the closed fingertips' ends (m)", (-0.1, 0.5))
    tool_yaw_deg: float = option(0.0, "Turn of the tool frame about z: 0 closes along y, 90 along x", (-180.0, 180.0))
    grip_force: float = option(40.0, "The force that you command, with which each finger presses (N)", (10.0, 250.0))
    extra_boxes: str = option("", "More boxes in the tips frame, such as a camera: centre x y z, size x y z; ... (m)")
    finger_taper: Taper | None = field(default=None, repr=False)
    palm_taper: Taper | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "extra_boxes", extra_boxes_text(self.extra_boxes))
        check_options(self)
        parse_extra_boxes(self.extra_boxes)

    @classmethod
    def from_dict(cls, fields: dict) -> Gripper:
        """From what `dataclasses.asdict` and JSON make of one."""
        tapers = {name: Taper.from_lists(*fields[name]) for name in ("finger_taper", "palm_taper") if fields.get(name)}
        fields = fields | tapers
        return cls(**fields)

    @property
    def T_tips_tool(self) -> np.ndarray:
        """4x4 pose of the tool frame in the tips frame."""
        cos, sin = np.cos(np.radians(self.tool_yaw_deg)), np.sin(np.radians(self.tool_yaw_deg))
        return np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, -self.tool_offset], [0, 0, 0, 1]])

    @property
    def T_tool_tips(self) -> np.ndarray:
        """Its inverse: a grasp's pose times this is that of the fingertips."""
        return inverse_pose(self.T_tips_tool)

    def retreat(self, width: float) -> float:
        """How far the fingertips' ends lie behind the closed ones, at an opening."""
        return self.tip_advance * sum(c * (width / self.max_opening) ** power for power, c in enumerate(LINKAGE))

    @property
    def is_symmetric(self) -> bool:
        """Whether a grasp is as safe after half a turn about the approach."""
        return not parse_extra_boxes(self.extra_boxes)

    @property
    def pad_thickness(self) -> float:
        """A finger's size along the closing direction at its tip, which is the part that the energy judges."""
        return self._finger_slices[0].along

    @property
    def pad_width(self) -> float:
        """The same across the closing direction."""
        return self._finger_slices[0].across

    @functools.cached_property
    def finger_boxes(self) -> tuple[Box, ...]:
        """Of the closed fingers, from the tips back. The finger on the side of -y comes first in each pair."""
        boxes, front = [], 0.0
        for end, along, across, _ in self._finger_slices:
            for side in (-1, 1):
                centre = (0.0, side * along / 2, -(front + end) / 2)
                boxes.append(Box(centre, (across, along, end - front), shift=side / 2))
            front = end
        return tuple(boxes)

    @functools.cached_property
    def palm_boxes(self) -> tuple[Box, ...]:
        """From the front back."""
        boxes, front = [], 0.0
        whole = Slice(self.palm_height, self.palm_length, self.palm_width)
        for end, along, across, spread in slices_of(self.max_opening, whole, self.palm_taper):
            centre = (0.0, 0.0, -self.finger_length - (front + end) / 2)
            boxes.append(Box(centre, (across, along, end - front), spread=spread))
            front = end
        return tuple(boxes)

    @functools.cached_property
    def body_boxes(self) -> tuple[Box, ...]:
        """All but the fingers: the palm, the wrist and the extra boxes."""
        centre = (0.0, 0.0, -self.finger_length - self.palm_height - WRIST_LENGTH / 2)
        wrist = Box(centre, (self.wrist_width, self.wrist_width, WRIST_LENGTH))
        return (*self.palm_boxes, wrist, *parse_extra_boxes(self.extra_boxes))

    def boxes(self, width: float) -> tuple[np.ndarray, np.ndarray]:
        """Centres (B, 3) and sizes (B, 3) in the tips frame of `finger_boxes`, then `body_boxes`, at an opening."""
        centres, sizes, shifts, spreads = map(np.array, zip(*self.finger_boxes, *self.body_boxes, strict=True))
        centres[:, 1] += shifts * width
        sizes[:, 1] += spreads * width

        # The fingers draw back into the palm.
        fingers = slice(len(self.finger_boxes))
        middles = centres[fingers, 2] - self.retreat(width)
        fronts = middles + sizes[fingers, 2] / 2
        backs = np.maximum(middles - sizes[fingers, 2] / 2, -self.finger_length)
        fronts = np.maximum(fronts, backs)
        centres[fingers, 2], sizes[fingers, 2] = (fronts + backs) / 2, fronts - backs
        return centres, sizes

    @property
    def _finger_slices(self) -> tuple[Slice, ...]:
        whole = Slice(self.finger_length, self.finger_thickness, self.finger_width)
        return slices_of(self.max_opening, whole, self.finger_taper)


TRAINED_RANGES = {
    entry.name: entry.bounds
    for entry in options(Gripper)
    if entry.bounds and entry.name.startswith(("max_opening", "finger_", "tip_"))
}
