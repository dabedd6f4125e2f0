"""Measure the room for a hand on a map, and what lies between its fingers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_ros.planning import footprints
from ebm_grasp_ros.planning.candidates import Candidates
from ebm_grasp_ros.planning.maps import HeightMaps

LOOK_DOWN = 0.012  # how far under a candidate's own z the room is measured
_STRAY_CELLS = 2  # an object's id may spill over its edge by this many cells


class Room(NamedTuple):
    """For N candidates, each (N,)."""

    fingers: np.ndarray  # the lowest z of the fingertips at which the fingers keep the margin
    body: np.ndarray  # the same for the palm, the wrist and the extra boxes
    highest: np.ndarray  # the highest z at which enough of a target is between the fingers
    target: np.ndarray  # the z of the target's top between the fingers
    foreign: np.ndarray  # the same for whatever must not be grasped
    object_id: np.ndarray  # the object that has most between the fingers
    holds_two: np.ndarray  # another object is there too

    def blocks_fingers(self, z: np.ndarray) -> np.ndarray:
        return ~(z >= self.fingers)  # NaN is blocked too

    def blocks_body(self, z: np.ndarray) -> np.ndarray:
        return ~(z >= self.body)

    def holds_foreign(self, z: np.ndarray) -> np.ndarray:
        return z < self.foreign

    def holds_nothing(self, z: np.ndarray) -> np.ndarray:
        return z > self.highest


def measure_room(maps: HeightMaps, gripper: Gripper, margin: float, candidates: Candidates) -> Room:
    """The room for candidates whose hand must keep `margin` from everything."""
    terrain, grasps, layers = maps.terrain, candidates.coordinates.astype(float), candidates.map_index
    found = footprints.scratch(terrain)
    target, foreign, objects = (layer.reshape(len(layer), -1) for layer in (maps.target, maps.foreign, maps.objects))
    widths = gripper.pad_width, gripper.finger_width
    tops, ids, areas = footprints.between_jaws(
        terrain, target, foreign, objects, grasps, layers, widths, LOOK_DOWN, found
    )

    top = tops[:, 0]
    boxes, fingers = footprints.box_table(gripper, maps.noise), len(gripper.finger_boxes)
    support_margins = maps.support_margin(margin, layers, top)
    lowest = footprints.lowest_tips(terrain, boxes, grasps, layers, margin, support_margins, LOOK_DOWN, found)
    return Room(
        fingers=lowest[:, :fingers].max(axis=1),
        body=lowest[:, fingers:].max(axis=1),
        highest=top - maps.least_grip(layers, top),
        target=top,
        foreign=tops[:, 1],
        object_id=ids[:, 0],
        holds_two=areas[:, 1] > _STRAY_CELLS,
    )
