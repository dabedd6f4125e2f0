"""The few rules that overrule the network, where geometry is surer than learning.

Each takes the `Evidence` and says which objects it applies to, as a bool for each object id.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ebm_grasp_ros.model.labeller import Role
from ebm_grasp_ros.perception.evidence import MIN_HEIGHT, Evidence
from ebm_grasp_ros.perception.features import MAX_RANGE
from ebm_grasp_ros.perception.pieces import edge_of_view
from ebm_grasp_ros.perception.scene import Kind

MIN_CELLS = 4  # of an object
MIN_DEVIATIONS = 4.0  # of the support's noise, by which an object stands out
FLOATING_CELLS = 40  # a piece of at most so many cells floats if it is
FLOATING_SIZES = 2.5  # this many times its own size over the support
HOVERING_HEIGHT = 0.03  # m

# How sure the network must be that an object is loose depends on its company.
SURE_ALONE = 0.82
SURE_ON_STRUCTURE = 0.9
SURE_NEAR_A_LIMB = 0.97

_BARE_SHARE = 0.8  # of a hovering piece
_FIXED_SHARE = 0.3  # of a piece, from which it is structure
_SURE_LIMB = 0.7  # a cell's probability
_LIMB_CELLS = 6  # sure ones in a piece, from which it holds a limb
_IN_PIECE = 0.2  # the share of an object's cells from which it is of one piece with something


def out_of_range(evidence: Evidence) -> np.ndarray:
    return evidence.objects.mean(evidence.thumbnail.depth) > MAX_RANGE


def doubtful(evidence: Evidence) -> np.ndarray:
    return evidence.confidence < SURE_ALONE


def lost_in_noise(evidence: Evidence) -> np.ndarray:
    """Too few of its cells stand clear of the noise of the support around it."""
    least = np.maximum(MIN_DEVIATIONS * evidence.support.local_noise, MIN_HEIGHT)
    return evidence.objects.total(evidence.heights > least) < MIN_CELLS


def floats(evidence: Evidence) -> np.ndarray:
    """A speck that touches nothing and is far over the support is a stereo mismatch."""
    pieces = evidence.pieces
    size = np.sqrt(pieces.areas) * pieces.mean(evidence.thumbnail.cell_size)
    floating = (pieces.areas <= FLOATING_CELLS) & (pieces.mean(evidence.heights) > FLOATING_SIZES * size)
    return evidence.objects.share_in(pieces, floating) > 1 - _IN_PIECE


def hovers(evidence: Evidence) -> np.ndarray:
    """Its piece is off the support, which is seen bare beneath it. So something that the image misses holds it up."""
    pieces = evidence.pieces
    hovering = pieces.total(evidence.heights < HOVERING_HEIGHT) == 0
    if (hovering & (pieces.total(evidence.objects.ids) > 0)).any():  # else spare the look beneath
        hovering &= pieces.mean(evidence.over_bare_support) > _BARE_SHARE
    return evidence.objects.share_in(pieces, hovering & (pieces.areas > 0)) > 1 - _IN_PIECE


def part_of_structure(evidence: Evidence) -> np.ndarray:
    """It is of one piece with much that is fixed, as a rib is with its bin, and the network is not sure of it."""
    is_structure = evidence.pieces.mean(1 - evidence.looseness) > _FIXED_SHARE
    on_structure = evidence.objects.share_in(evidence.pieces, is_structure) > _IN_PIECE
    return on_structure & (evidence.confidence < SURE_ON_STRUCTURE)


def end_of_a_limb(evidence: Evidence) -> np.ndarray:
    """It is of one piece with a limb that reaches in from outside the view. Close up, a finger looks like an object.

    If its piece only holds a limb, or only leaves the view, a very sure network is believed.
    """
    pieces = evidence.pieces_between_walls
    has_limb = pieces.total(evidence.opinion.roles[Role.LIMB] > _SURE_LIMB) >= _LIMB_CELLS
    limb_at_edge = evidence.opinion.says(Role.LIMB) & edge_of_view(evidence.thumbnail.depth)
    reaches_in = has_limb & (pieces.total(limb_at_edge) > 0)
    is_suspect = has_limb | (pieces.total(evidence.edge) > 0)
    on_limb = evidence.objects.share_in(pieces, reaches_in) > _IN_PIECE
    on_suspect = evidence.objects.share_in(pieces, is_suspect) > _IN_PIECE
    return on_limb | (on_suspect & (evidence.confidence < SURE_NEAR_A_LIMB))


def cut_by_the_view(evidence: Evidence) -> np.ndarray:
    """What the image's edge cuts may be anything."""
    return evidence.objects.total(evidence.edge) > 0


# An object takes the kind of the first rule that applies to it, and is loose if none does.
RULES: list[tuple[Callable[[Evidence], np.ndarray], Kind]] = [
    (out_of_range, Kind.FIXED),
    (lost_in_noise, Kind.NOISE),
    (floats, Kind.NOISE),
    (hovers, Kind.FIXED),
    (doubtful, Kind.REFUSED),
    (part_of_structure, Kind.REFUSED),
    (end_of_a_limb, Kind.REFUSED),
    (cut_by_the_view, Kind.REFUSED),
]


def object_kinds(evidence: Evidence) -> np.ndarray:
    """The `Kind` of each object id."""
    applies, kinds = zip(*((rule(evidence), kind) for rule, kind in RULES), strict=True)
    return np.select(applies, kinds, Kind.LOOSE).astype(np.uint8)
