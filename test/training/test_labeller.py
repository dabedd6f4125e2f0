"""The labelling network's examples, its training command and its file."""

import numpy as np
import pytest
import trimesh

from ebm_grasp_ros import Planner
from ebm_grasp_ros.cli.main import main
from ebm_grasp_ros.core.errors import ModelError
from ebm_grasp_ros.model.files import SHIPPED, load_labeller
from ebm_grasp_ros.model.labeller import FEATURES, Role
from ebm_grasp_ros.perception.features import RISE_RIGHTWARDS
from ebm_grasp_training.labels.examples import SHAPES, Example, make_example, mirrored, scene_examples
from ebm_grasp_training.labels.items import make_stock
from ebm_grasp_training.labels.replay import Replay
from ebm_grasp_training.labels.scenes import shoot
from ebm_grasp_training.labels.sensor import Reading
from ebm_grasp_training.labels.solids import block, standing_block
from ebm_grasp_training.labels.stage import Body
from ebm_grasp_training.sim.camera import intrinsics, look_at


def test_random_scenes_give_finite_examples_of_every_role():
    stock = make_stock(np.random.default_rng(0), 30)
    examples = [e for seed in range(25) for e in scene_examples(np.random.default_rng(seed), stock, SHAPES[seed % 2])]
    for example in examples:
        assert example.features.shape == (*example.roles.shape, FEATURES) and np.abs(example.features).max() < 4
    assert set(np.concatenate([example.roles[example.role_weights > 0] for example in examples])) == set(Role)


def test_an_example_parts_two_touching_blocks_and_flags_a_black_one():
    bodies = [Body(block((9, 9, 0.1), (0, 0, -0.05)), Role.SUPPORT, "table")]
    bodies += [Body(standing_block((0.06, 0.06, 0.05), (x, 0, 0)), Role.LOOSE, "object") for x in (-0.03, 0.03, 0.2)]
    shot = shoot(bodies, intrinsics(1, (352, 256)), look_at(np.zeros(3), 0.7, 0), (352, 256))
    example = make_example(shot, Reading(shot.depth * (shot.owners != 3), np.zeros(shot.depth.shape, bool)))
    assert example.roles[64, [40, 80, 95]].tolist() == [Role.SUPPORT, Role.LOOSE, Role.LOOSE]
    assert np.flatnonzero(~example.joins[0, 64] & (example.join_weights[0, 64] > 0)).tolist() == [87]
    assert example.hides[64, 142] and not example.hides[:, :130].any()


def test_a_mirrored_example_is_that_of_the_mirrored_scene():
    def example(side):
        bodies = [Body(block((9, 9, 0.1), (0, 0, -0.05)), Role.SUPPORT, "table")]
        for x, height in ((0.052, 0.05), (0.112, 0.03)):
            bodies.append(Body(standing_block((0.06, 0.06, height), (side * x, 0, 0)), Role.LOOSE, "object"))
        shot = shoot(bodies, intrinsics(1, (352, 256)), look_at(np.zeros(3), 0.7, 0), (352, 256))
        return make_example(shot, Reading(shot.depth, np.zeros(shot.depth.shape, bool)))

    found, expected = mirrored(example(1)), example(-1)
    assert np.abs(expected.features[..., RISE_RIGHTWARDS]).max() > 0.5
    assert np.allclose(found.features, expected.features, atol=0.01)
    assert np.array_equal(found.roles, expected.roles) and np.array_equal(found.join_weights, expected.join_weights)


@pytest.mark.parametrize(("focus", "least", "most"), [(1.0, 3.0, 20.0), (0.0, 0.7, 1.4)])
def test_hard_examples_come_up_more_often_only_under_focus(focus, least, most):
    rng, replay, uses = np.random.default_rng(0), Replay(400), np.zeros(2)
    cells, joins = np.zeros((2, 2)), np.zeros((2, 2, 2))
    for is_hard in [0, 1] * 200:
        replay.add([Example(np.zeros((2, 2, FEATURES)), cells + is_hard, cells, joins, joins, cells, cells)])
    for step in range(80):
        is_hard = replay.deal(rng, (2, 2), focus).roles[:, 0, 0].astype(int)
        replay.report(5.0 * is_hard)
        uses += np.bincount(is_hard, minlength=2) * (step >= 40)
    assert least < uses[1] / uses[0] < most


def test_training_on_own_meshes_moves_the_weights_and_gives_a_labeller_that_plans(tmp_path, capsys):
    (tmp_path / "parts").mkdir()
    trimesh.creation.box((50, 30, 20)).export(tmp_path / "parts" / "part.stl")
    command = ["train-labeller", "--out", str(tmp_path / "run"), "--init", "shipped", "--steps", "2"]
    command += ["--meshes", str(tmp_path / "parts"), "--mesh-unit", "mm"]
    assert main(command) == 0
    path = tmp_path / "run" / "labeller.safetensors"
    before, after = (next(load_labeller(source).parameters()) for source in ("", path))
    assert 0 < (after - before).abs().max() < 0.01

    depth = np.full((240, 320), 0.6, np.float32)
    depth[100:140, 152:168] = 0.57
    assert Planner(labeller=str(path)).plan(depth, intrinsics(1, (320, 240))).grasps

    written = path.read_bytes()
    assert main([*command, "--seed", "1"]) == 1
    assert "holds a run with seed 0" in capsys.readouterr().err and path.read_bytes() == written


def test_an_energy_is_no_labeller():
    with pytest.raises(ModelError, match="is not an ebm_grasp_ros labeller"):
        load_labeller(SHIPPED)
