"""A real hand among walls: room against brute force, tilt, extra boxes, and the user's preferences."""

import dataclasses

import numpy as np
import pytest
import torch
from planning_scenes import BAR, TABLE, K, block, camera, collides, grips, inside, render, solid_scene, tips, turn

from ebm_grasp_ros import Gripper, Planner, Preferences
from ebm_grasp_ros.core.errors import SettingsError
from ebm_grasp_ros.core.presets import PRESETS
from ebm_grasp_ros.model.maps import linear_in_grasp
from ebm_grasp_ros.perception.scene import Kind
from ebm_grasp_ros.planning import checks, terms
from ebm_grasp_ros.planning.approaches import VERTICAL
from ebm_grasp_ros.planning.candidates import Candidates
from ebm_grasp_ros.planning.hands import hands_at
from ebm_grasp_ros.planning.maps import build_maps
from ebm_grasp_ros.planning.problem import Problem
from ebm_grasp_ros.planning.room import LOOK_DOWN, measure_room
from ebm_grasp_ros.planning.schedule import ZOOM

WORLD = np.eye(4)
LOOSE, FIXED = Kind.LOOSE, Kind.FIXED
CAMERA = [(0.07, 0.01, -0.075, 0.06, 0.08, 0.04)]
POST = [block(0, 0, (0.03, 0.03, 0.04), yaw) for yaw in range(0, 90, 10)]


@pytest.fixture(scope="module")
def planner():
    return Planner(device="cpu")


def tilt_deg(grasp):
    return np.degrees(np.arccos(np.clip(-grasp.pose[2, 2], -1, 1)))


@pytest.mark.parametrize("name", PRESETS)
def test_room_equals_a_test_of_every_cell(planner, name):
    rng, margin = np.random.default_rng(0), 0.003
    hand = dataclasses.replace(PRESETS[name], extra_boxes=CAMERA)
    blocks = [block(*rng.uniform(-0.12, 0.12, 2), rng.uniform(0.004, (0.02, 0.03, 0.15)), yaw) for yaw in range(9)]
    scene = solid_scene(blocks, [LOOSE] * 9)
    maps = build_maps(scene, VERTICAL, scene.targets, hand, planner.energy.geometry)
    x, y = np.array(maps.shape[::-1]) * maps.cell / 2
    coordinates = rng.uniform((x - 0.06, y - 0.06, 0, -7, 0.012), (x + 0.06, y + 0.06, 0.08, 7, 0.05), (30, 5))
    grasps = Candidates.at(coordinates, np.zeros(30, int))
    room = measure_room(maps, hand, margin, grasps)

    cell_y, cell_x = np.indices(maps.shape) * maps.cell
    for (x, y, z, angle, opening), found in zip(grasps.coordinates, np.maximum(room.fingers, room.body), strict=True):
        across = (cell_y - y) * np.cos(angle) - (cell_x - x) * np.sin(angle)
        along = (cell_x - x) * np.cos(angle) + (cell_y - y) * np.sin(angle)
        fronts = hand.boxes(0.0)[0][:, 2] + hand.boxes(0.0)[1][:, 2] / 2
        lowest = z - LOOK_DOWN
        for centre, size, front in zip(*hand.boxes(opening), fronts, strict=True):
            under = (abs(across - centre[0]) <= size[0] / 2 + margin) & (abs(along - centre[1]) <= size[1] / 2 + margin)
            lowest = max(lowest, maps.upper[0][under].max() + margin + front)
        assert found == pytest.approx(lowest, abs=1e-6)


def test_clearance_pushes_the_hand_off_a_wall_but_not_along_it(planner):
    wall = block(0.04, 0, (0.01, 0.3, 0.1))
    scene = solid_scene([block(0, 0, (0.05, 0.03, 0.03)), wall], [LOOSE, FIXED])
    maps = build_maps(scene, VERTICAL, scene.targets, Gripper(), planner.energy.geometry)
    x, y = -maps.T_support_map[0, :2, 3]
    grasps = Candidates.at(np.array([[x + shift, y, 0.01, np.pi / 2, 0.08] for shift in (-0.03, 0.0018)]), np.zeros(2))
    hands = hands_at(Problem(scene, maps, planner.settings, planner.energy), grasps)
    hands.coordinates.requires_grad_()
    far, near = terms.keep_clear(terms.Context(planner.settings, maps.tensors("cpu")), hands)
    towards, sideways = torch.autograd.grad(near, hands.coordinates)[0][1, :2]
    assert far < 0.01 < 0.1 < near and towards > 100 and abs(sideways) < 0.01 * towards


@pytest.mark.parametrize("seed", range(6))
def test_the_gaps_to_walls_are_exact_for_a_shift_or_a_turn(planner, seed):
    """One post of one cell stands near a finger."""
    rng, hand = np.random.default_rng(seed), Gripper()
    scene = solid_scene([block(0, 0, (1e-4, 1e-4, 0.04))], [LOOSE])
    maps = build_maps(scene, VERTICAL, scene.targets, hand, planner.energy.geometry)
    post = np.array(np.unravel_index(maps.upper[0].argmax(), maps.shape))[::-1] * maps.cell
    angle, side = rng.uniform(-4, 4), rng.choice([-1, 1])
    across, along = [(0.016 * side, 0.035), (0.002, 0.046 * side), (0.002, 0.024 * side)][seed % 3]
    start = np.array([*post - turn(2, np.degrees(angle))[:2, :2] @ (along, across), 0.01, angle, 0.06])
    walls = hands_at(
        Problem(scene, maps, planner.settings, planner.energy), Candidates.at(start[None], np.zeros(1))
    ).walls

    for move in (np.zeros(5), rng.uniform(-0.002, 0.002, 5) * [1, 1, 1, 0, 1], [0, 0, 0, 0.04, 0]):
        x, y, _, angle, opening = start + move
        along, across = (post - (x, y)) @ turn(2, np.degrees(angle))[:2, :2]
        beside = abs(across) - hand.finger_width / 2
        beyond = abs(abs(along) - (opening + hand.finger_thickness) / 2) - hand.finger_thickness / 2
        gaps = linear_in_grasp(walls, torch.tensor(start + move).float()[None])
        assert float(gaps.min()) == pytest.approx(max(beside, beyond), abs=1e-5)


def test_a_grasp_costs_more_near_what_lies_on_its_object(planner):
    blocks = [block(0, 0, (0.14, 0.04, 0.035)), block(0.03, 0, (0.025, 0.03, 0.03), base=0.035)]
    scene = solid_scene(blocks, [LOOSE, LOOSE])
    maps = build_maps(scene, VERTICAL, scene.targets, Gripper(), planner.energy.geometry)
    x, y = -maps.T_support_map[0, :2, 3]
    places = np.array([[x + shift, y, 0.01, 0, 0.06] for shift in (0.03, -0.03, -0.09)])
    starts = Candidates.at(places, np.zeros(3), top=np.array([0.065, 0.035, 0.035]))
    hands = hands_at(Problem(scene, maps, planner.settings, planner.energy), starts)
    costs = terms.prefer_uppermost(terms.Context(planner.settings, maps.tensors("cpu")), hands)
    assert costs.tolist() == pytest.approx([0, terms.COVER_COST, 0], abs=0.01)


@pytest.mark.parametrize("noise", [0.0, 0.003])
def test_the_palm_keeps_its_margin_from_a_top_that_was_measured_too_far(planner, noise):
    scene = dataclasses.replace(solid_scene([block(0, 0, (0.03, 0.03, 0.12))], [LOOSE]), noise=noise)
    grasps = planner.with_settings(max_tilt_deg=0).plan_scene(scene).grasps
    palm_gaps = [grasp.pose[2, 3] + Gripper().finger_length - 0.12 for grasp in grasps]
    assert min(palm_gaps) >= planner.settings.margin + 1.5 * noise
    maps = build_maps(scene, VERTICAL, scene.targets, Gripper(), planner.energy.geometry)
    deep = Candidates.at(np.array([[*-maps.T_support_map[0, :2, 3], 0.07, 0, 0.06]]), np.zeros(1))
    assert measure_room(maps, Gripper(), 0.003, deep).body == pytest.approx(0.073 + 1.5 * noise, abs=1e-6)


@pytest.mark.parametrize("yaw", [0, 25])
def test_the_hand_tilts_off_a_wall_by_no_more_than_it_must(planner, yaw):
    franka, away = PRESETS["franka_hand"], np.array([np.cos(np.radians(yaw)), np.sin(np.radians(yaw))])
    blocks = [block(0, 0, (0.025, 0.03, 0.04), yaw), block(*-0.02 * away, (0.01, 0.4, 0.2), yaw)]
    scene, planner = solid_scene(blocks, [LOOSE, FIXED]), planner.with_settings(gripper=franka)
    assert not planner.with_settings(max_tilt_deg=0).plan_scene(scene).grasps
    grasps = planner.plan_scene(scene).grasps
    assert tilt_deg(grasps[0]) == pytest.approx(15) and grasps[0].pose[:2, 2] @ away < -0.17
    assert all(
        grips(grasp, blocks[0], franka, WORLD) and not collides(grasp, blocks, franka, WORLD) for grasp in grasps
    )


def test_a_sure_vertical_grasp_costs_nothing_for_being_allowed_to_tilt(planner):
    scene = solid_scene([BAR], [LOOSE])
    plans = [planner.with_settings(max_tilt_deg=limit).plan_scene(scene) for limit in (0, 45)]
    assert plans[0].removed == plans[1].removed
    assert np.array_equal(*([grasp.pose for grasp in plan.grasps] for plan in plans))


@pytest.mark.parametrize(("seen_to", "fails"), [(0.38, False), (0.28, True)])
def test_the_last_of_a_tilted_approach_must_have_been_looked_at(planner, seen_to, fails):
    """The hand is 20 cm long, so both limits hold all of it at the grasp."""
    scene = solid_scene([BAR], [LOOSE])

    class ShortSight(type(scene.sights[0])):
        def has_looked_at(self, points):
            return np.linalg.norm(points - BAR[0], axis=-1) < seen_to

    scene = dataclasses.replace(scene, sights=(ShortSight(),))
    plan = planner.plan_scene(scene, preferences=Preferences(approach=(0, 0.5, -1)))
    assert all(tilt_deg(grasp) < 1 for grasp in plan.grasps) == fails
    assert (checks.Fault.OUT_OF_VIEW.value in plan.removed) or not fails


@pytest.mark.parametrize("side", [-1, 1])
def test_a_camera_on_one_side_is_turned_away_from_the_wall(planner, side):
    hand = Gripper(extra_boxes=CAMERA)
    blocks = [block(0, 0, (0.05, 0.03, 0.03)), block(side * 0.06, 0, (0.01, 0.4, 0.15))]
    grasps = planner.with_settings(gripper=hand, max_tilt_deg=0).plan_scene(solid_scene(blocks, [LOOSE, FIXED])).grasps
    assert grasps and not any(collides(grasp, blocks, hand, WORLD) for grasp in grasps)
    assert grasps[0].pose[0, 0] * side < 0


@pytest.mark.parametrize(
    "boxes", ["1 2 3", "0 0 -100 30 30 30", "0 0 0 0 .1 .1", "0 0 nan .1 .1 .1", [["a"]], CAMERA * 9]
)
def test_bad_extra_boxes_are_refused(boxes):
    with pytest.raises(SettingsError, match="extra_boxes"):
        Gripper(extra_boxes=boxes)


def test_the_list_covers_every_object_before_it_repeats_one(planner):
    blocks = [block(x, 0, (0.025, 0.12, height)) for x, height in ((-0.1, 0.05), (0, 0.03), (0.1, 0.04))]
    grasps = planner.plan_scene(solid_scene(blocks, [LOOSE] * 3)).grasps
    objects = [round(grasp.pose[0, 3] * 10) for grasp in grasps]
    assert len(objects) > 3 and set(objects[:3]) == {-1, 0, 1}


def test_two_objects_are_never_between_the_fingers(planner):
    blocks = [block(x, 0, (0.02, 0.06, 0.03)) for x in (-0.012, 0.012)]
    grasps = planner.with_settings(min_score=0.0).plan_scene(solid_scene(blocks, [LOOSE] * 2)).grasps
    assert not any(all(grips(grasp, box, Gripper(), WORLD) for box in blocks) for grasp in grasps)


@pytest.mark.parametrize(("gap", "step", "is_one"), [(0, 0, True), (0.009, 0, False), (0, 0.006, False)])
def test_halves_too_long_to_take_alone_are_taken_together_only_if_no_seam_shows(planner, gap, step, is_one):
    halves = [block(side * (0.01 + gap / 2), 0, (0.02, 0.14, 0.04 + side * step / 2)) for side in (-1, 1)]
    grasps = planner.plan_scene(solid_scene(halves, [LOOSE] * 2)).grasps
    assert any(all(grips(grasp, half, Gripper(), WORLD) for half in halves) for grasp in grasps) == is_one


@pytest.mark.parametrize("closing", [(1, 0, 0), (-1, 0, 0), (0.6, -0.8, 0)])
def test_the_preferred_wrist_angle_is_taken(planner, closing):
    scene = solid_scene(POST, [LOOSE] * 9, objects=[1] * 9)
    assert planner.plan_scene(scene, preferences=Preferences(closing=closing)).grasps[0].pose[:3, 1] @ closing > 0.95


@pytest.mark.parametrize(("limit", "expected"), [(45, 26.57), (10, 10), (0, 0)])
def test_the_preferred_approach_is_taken_within_the_limit(planner, limit, expected):
    scene, wish = solid_scene([block(0, 0, (0.03, 0.1, 0.05))], [LOOSE]), Preferences(approach=(0, 1, -2))
    best = planner.with_settings(max_tilt_deg=limit).plan_scene(scene, preferences=wish).grasps[0]
    assert tilt_deg(best) == pytest.approx(expected, abs=0.1) and best.pose[1, 2] >= -1e-6


def test_a_place_to_avoid_is_never_offered(planner):
    scene = solid_scene([BAR], [LOOSE])
    failed = planner.plan_scene(scene).grasps[0].pose[:3, 3]
    grasps = planner.plan_scene(scene, preferences=Preferences(avoid=[(*failed, 0.02)])).grasps
    assert grasps and all(np.linalg.norm(grasp.pose[:3, 3] - failed) >= 0.02 for grasp in grasps)
    plan = planner.plan_scene(scene, preferences=Preferences(avoid=[(*failed, 0.2)]))
    assert not plan.grasps and "at a place to avoid" in plan.reason


def test_a_users_term_sees_tool_poses_in_the_common_frame_and_is_descended(planner):
    hand, T_common_support = PRESETS["robotiq_2f_85"], np.eye(4)[[1, 2, 0, 3]]
    bar = block(0, 0, (0.03, 0.12, 0.04))
    scene = dataclasses.replace(solid_scene([bar], [LOOSE]), T_common_support=T_common_support)
    wanted = T_common_support[:3, :3] @ (0, 0.02, 0.015 + hand.tool_offset)

    def near_wanted(poses, openings):
        return 1000 * torch.linalg.vector_norm(poses[:, :3, 3] - torch.tensor(wanted), dim=1)

    best = planner.with_settings(gripper=hand).plan_scene(scene, preferences=Preferences(terms=[near_wanted])).grasps[0]
    assert np.linalg.norm(best.pose[:3, 3] - wanted) < 0.003
    assert inside(tips(best, hand, T_common_support.T)[:3, 3], bar) and best.score > 0.8


@pytest.mark.parametrize(
    "keywords",
    [
        {"approach": (0, 0, 0)},
        {"closing": "x"},
        {"avoid": (0, 0, 0, 0.1)},
        {"avoid": [(0, 0, 0, -1)]},
        {"terms": print},
        {"terms": [lambda poses, openings: 0.0]},
        {"terms": [lambda poses, openings: openings * np.nan]},
    ],
)
def test_bad_preferences_are_refused(planner, keywords):
    with pytest.raises(SettingsError, match="expected"):
        planner.plan_scene(solid_scene([BAR], [LOOSE]), preferences=Preferences(**keywords))


def low_part(height, noise, spacing=0.0015):
    scene = solid_scene([block(0, 0, (0.012, 0.03, height))], [LOOSE])
    return dataclasses.replace(scene, noise=noise, least_height=0.0015, spacing=spacing)


@pytest.mark.parametrize("height", [0.003, 0.006])
def test_a_low_part_is_taken_on_finer_maps(planner, height):
    plan = planner.plan_scene(low_part(height, noise=0.0002))
    assert plan.grasps and plan.trace.maps.cell == planner.energy.geometry.cell / ZOOM
    assert all(0.001 <= grasp.pose[2, 3] < 0.6 * height for grasp in plan.grasps)


@pytest.mark.parametrize(("noise", "relief"), [(0.001, 0.002), (0.0002, 0.0)])
def test_the_margin_over_the_support_stays_if_depth_is_noisy_or_the_user_says_so(planner, noise, relief):
    planner = planner.with_settings(support_relief=relief, min_score=0.0)
    assert not planner.plan_scene(low_part(0.003, noise)).grasps
    assert min(grasp.pose[2, 3] for grasp in planner.plan_scene(low_part(0.008, noise)).grasps) >= 0.003


def test_a_pin_in_a_sharp_image_gets_a_grasp(planner):
    pin, pose, k = block(0, 0, (0.035, 0.006, 0.005), 30), camera(0, 0.45), K * [[1.5], [1.5], [1]]
    k[:2, 2] = K[:2, 2]
    plan = planner.plan(render([TABLE, pin], pose, k)[0], k)
    assert plan.grasps and plan.trace.scene.least_height < 0.002
    assert all(grips(g, pin, Gripper(), pose) and not collides(g, [TABLE, pin], Gripper(), pose) for g in plan.grasps)
