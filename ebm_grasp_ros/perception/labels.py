"""What each part of a view shows."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ebm_grasp_ros.core.errors import NoGraspError
from ebm_grasp_ros.core.raster import square
from ebm_grasp_ros.core.timing import stage
from ebm_grasp_ros.model.labeller import Labeller, Role
from ebm_grasp_ros.perception.evidence import Evidence
from ebm_grasp_ros.perception.features import centrality
from ebm_grasp_ros.perception.floor import KnownFloor
from ebm_grasp_ros.perception.holes import dark_lines
from ebm_grasp_ros.perception.opinion import MAYBE_FIXED, Opinion, ask
from ebm_grasp_ros.perception.planes import plane_tolerance
from ebm_grasp_ros.perception.rules import object_kinds
from ebm_grasp_ros.perception.scene import NO_OBJECT, Kind
from ebm_grasp_ros.perception.support import Support, check_support, find_support
from ebm_grasp_ros.perception.thumbnail import Thumbnail, shrink
from ebm_grasp_ros.perception.view import View

_MAY_HIDE = 0.3  # the probability from which a hole is taken to hide something
_LEFT_CELLS = 16  # a smaller refused speck does not count as an object that is left,
_DOUBTFUL_SIDE = 5  # and nor does a doubtful patch that is fewer cells across
_BLOCKED_SHARE = 0.2  # of the view; behind so much, objects may be left
_LEAST_SUPPORT_SHARE = 0.01
_STRAY_SIDE = 3  # cells; anything as wide is no stray reading
_ANY_OBJECT = 1
_WIDE_HOLE = 7  # cells


@dataclass(frozen=True, eq=False)
class Labels:
    """Images of the cells of a view's thumbnail."""

    thumbnail: Thumbnail
    support: Support
    kinds: np.ndarray  # uint8 values of `Kind`; a hole counts as support
    objects: np.ndarray  # int32 object ids, for what is loose or refused; otherwise NO_OBJECT
    hides: np.ndarray  # bool: this hole may hide something that stands over its surroundings


@stage("labels")
def label(view: View, labeller: Labeller, plane: np.ndarray | KnownFloor | None = None) -> Labels:
    """Tell loose objects from each other and from what is fixed, and find the support unless its `plane` is given."""
    if view.frame.valid_share == 0:
        raise NoGraspError("the depth image has no valid pixel")
    thumbnail = shrink(view.frame.depth, view.frame.k)
    opinion = ask(labeller, thumbnail)
    support = find_support(thumbnail, opinion.says(Role.SUPPORT), opinion.loose, plane)
    evidence = Evidence(thumbnail, opinion, support)
    objects = evidence.objects
    verdicts = object_kinds(evidence)
    verdicts[(verdicts == Kind.REFUSED) & (objects.areas < _LEFT_CELLS)] = Kind.FIXED
    kinds = np.where(objects.ids > 0, verdicts.take(objects.ids), _kinds_outside_objects(opinion))
    if not (kinds == Kind.LOOSE).any():
        _require_clear_view(opinion, support_is_known=plane is not None)
    ids = np.where((kinds == Kind.LOOSE) | (kinds == Kind.REFUSED), objects.ids, NO_OBJECT)
    holes = thumbnail.depth == 0
    gaps = holes | _stray_readings(opinion)
    hides = (opinion.hides > _MAY_HIDE) | (holes & dark_lines(gaps, ~gaps & evidence.level))
    return Labels(thumbnail, support, kinds, ids, hides)


def label_all_loose(view: View, plane: np.ndarray) -> Labels:
    """For training the energy: one object covers the image, and every wide hole may hide something."""
    thumbnail = shrink(view.frame.depth, view.frame.k)
    shape, holes = thumbnail.depth.shape, thumbnail.depth == 0
    bare = ~holes & (np.abs(thumbnail.heights(check_support(plane))) < plane_tolerance(thumbnail.depth))
    support = find_support(thumbnail, bare, ~holes & ~bare, plane)
    wide_holes = cv2.morphologyEx(holes.view(np.uint8), cv2.MORPH_OPEN, square(_WIDE_HOLE)).view(bool)
    kinds, objects = np.full(shape, Kind.LOOSE, np.uint8), np.full(shape, _ANY_OBJECT, np.int32)
    return Labels(thumbnail, support, kinds, objects, wide_holes)


def _kinds_outside_objects(opinion: Opinion) -> np.ndarray:
    """What may be fixed is no target, but a patch of it that is likelier loose counts as left."""
    kinds = np.full(opinion.fixed.shape, Kind.SUPPORT, np.uint8)
    kinds[opinion.says(Role.NOISE)] = Kind.NOISE
    kinds[(opinion.fixed > MAYBE_FIXED) & ~opinion.says(Role.SUPPORT)] = Kind.FIXED
    doubtful = (kinds == Kind.FIXED) & opinion.says(Role.LOOSE)
    kinds[cv2.morphologyEx(doubtful.view(np.uint8), cv2.MORPH_OPEN, square(_DOUBTFUL_SIDE)) > 0] = Kind.REFUSED
    return kinds


def _stray_readings(opinion: Opinion) -> np.ndarray:
    """The few cells with depth that a black cable leaves along its hole. They are too thin to cast that as a shadow."""
    cells = (opinion.says(Role.LIMB) | opinion.says(Role.NOISE)).view(np.uint8)
    return np.asarray(cells > cv2.morphologyEx(cells, cv2.MORPH_OPEN, square(_STRAY_SIDE)))


def _require_clear_view(opinion: Opinion, support_is_known: bool) -> None:
    """Seeing no object means that none is left only if the place for them is in view. Its middle counts most."""
    weights = centrality(*opinion.hides.shape)
    if np.average(opinion.says(Role.LIMB), weights=weights) > _BLOCKED_SHARE:
        raise NoGraspError("a robot or a person blocks the view")
    if not support_is_known and np.average(opinion.says(Role.SUPPORT), weights=weights) < _LEAST_SUPPORT_SHARE:
        raise NoGraspError("something blocks the view: it shows no object, and hardly any support")
