"""Each rule alone, on an opinion written by hand: a table with a block on it, and the block's company."""

import numpy as np
import pytest

from ebm_grasp_ros.core.errors import NoGraspError
from ebm_grasp_ros.model.labeller import Role
from ebm_grasp_ros.perception import labels, rules
from ebm_grasp_ros.perception.evidence import Evidence
from ebm_grasp_ros.perception.opinion import Opinion
from ebm_grasp_ros.perception.scene import Kind
from ebm_grasp_ros.perception.support import Support
from ebm_grasp_ros.perception.thumbnail import shrink

K = np.array([[350.0, 0, 175.5], [0, 350, 127.5], [0, 0, 1]])
BLOCK, LEFT_OF_IT, BAR_TO_THE_EDGE = np.s_[60:70, 80:90], np.s_[40:90, 70:80], np.s_[60:70, :80]
FAR_WALL, FORK = np.s_[20:100, 20:23], np.s_[40:100, 80:85]


def evidence(confidence=0.99, block=BLOCK, height=0.03, noise=0.001, table=0.7, company=()):
    """`company` is rows of cells, height, role."""
    depth, joins = np.full((128, 176), table, np.float32), np.ones((2, 128, 176), np.float32)
    joins[0, :, 79] = 0  # between the block and its company
    roles = np.zeros((len(Role), 128, 176), np.float32)
    for cells, own_height, role in company:
        depth[cells], roles[role][cells] = table - own_height, 1
    depth[block] = table - height
    roles[Role.LOOSE][block], roles[Role.FIXED][block] = confidence, 1 - confidence
    roles[Role.SUPPORT] = roles.sum(0) == 0
    opinion = Opinion(roles, joins, np.zeros_like(depth))
    support = Support(np.array([0, 0, -1, table]), noise, np.full_like(depth, noise))
    return Evidence(shrink(np.kron(depth, np.ones((2, 2), np.float32)), K), opinion, support)


BETWEEN = (rules.SURE_ON_STRUCTURE + rules.SURE_NEAR_A_LIMB) / 2
DOUBTFUL = (rules.SURE_ALONE + rules.SURE_ON_STRUCTURE) / 2


@pytest.mark.parametrize(
    ("rule", "scene"),
    [
        (rules.out_of_range, {"table": 3.0}),
        (rules.doubtful, {"confidence": rules.SURE_ALONE - 0.01, "company": [(FAR_WALL, 0.1, Role.FIXED)]}),
        (rules.lost_in_noise, {"height": 0.006, "noise": 0.002}),
        (rules.part_of_structure, {"confidence": DOUBTFUL, "company": [(LEFT_OF_IT, 0.03, Role.FIXED)]}),
        (rules.end_of_a_limb, {"confidence": BETWEEN, "company": [(LEFT_OF_IT, 0.03, Role.LIMB)]}),
        (rules.end_of_a_limb, {"confidence": BETWEEN, "company": [(BAR_TO_THE_EDGE, 0.03, Role.LOOSE)]}),
        (rules.end_of_a_limb, {"confidence": 1.0, "company": [(BAR_TO_THE_EDGE, 0.03, Role.LIMB)]}),
        (rules.floats, {"block": np.s_[60:64, 80:84], "height": 0.1}),
        (rules.hovers, {"block": np.s_[60:70, 150:160], "height": 0.15}),
        (rules.cut_by_the_view, {"block": np.s_[:10, 80:90]}),
    ],
)
def test_a_rule_applies_to_its_own_case_and_no_earlier_rule_does(rule, scene):
    seen = evidence(**scene)
    assert next(each for each, _ in rules.RULES if each(seen)[-1]) is rule
    assert rules.object_kinds(seen)[-1] == dict(rules.RULES)[rule]


@pytest.mark.parametrize(
    "scene",
    [
        {"confidence": DOUBTFUL},
        {"height": 0.15},
        {"block": np.s_[60:64, 80:84], "height": 0.02},
        {"height": 0.006, "noise": 0.0005},
        {"confidence": BETWEEN, "company": [(BAR_TO_THE_EDGE, 0.03, Role.FIXED)]},
        {"confidence": BETWEEN, "company": [(BAR_TO_THE_EDGE, 0.15, Role.LIMB)]},
    ],
    ids=[
        "doubtful but alone",
        "tall and seen from above",
        "a small cube",
        "low but clear",
        "leaning on a wall",
        "far under an arm",
    ],
)
def test_an_object_stays_loose(scene):
    assert rules.object_kinds(evidence(**scene))[-1] == Kind.LOOSE


@pytest.mark.parametrize(("company", "cells"), [((), 100), ([(LEFT_OF_IT, 0.03, Role.FIXED)], 90)])
def test_a_doubtful_rim_belongs_to_an_object_unless_something_fixed_adjoins(company, cells):
    seen = evidence(company=company)
    seen.opinion.roles[[Role.LOOSE, Role.FIXED], 60, 80:90] = 0.5
    assert seen.objects.areas[-1] == cells


@pytest.mark.parametrize(("company", "kind"), [((), Kind.LOOSE), ([(FAR_WALL, 0.03, Role.FIXED)], Kind.REFUSED)])
def test_a_doubtful_rod_is_loose_if_nothing_fixed_is_in_view(company, kind):
    assert rules.object_kinds(evidence(0.72, FORK, company=company))[-1] == kind


@pytest.mark.parametrize(("role", "reason"), [(Role.LIMB, "a robot or a person"), (Role.FIXED, "hardly any support")])
def test_a_blocked_view_is_not_called_empty(role, reason):
    labels._require_clear_view(evidence(company=[(FAR_WALL, 0.1, role)]).opinion, support_is_known=False)
    with pytest.raises(NoGraspError, match=reason):
        labels._require_clear_view(evidence(company=[(np.s_[:125], 0.3, role)]).opinion, support_is_known=False)


def test_only_thin_limbs_are_stray_readings():
    thin = np.s_[10:12, 20:60]
    opinion = evidence(company=[(thin, 0.1, Role.LIMB), (BAR_TO_THE_EDGE, 0.1, Role.LIMB)]).opinion
    stray = labels._stray_readings(opinion)
    assert stray[thin].all() and stray.sum() == stray[thin].size
