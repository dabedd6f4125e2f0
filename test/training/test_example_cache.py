"""Examples are cut as the model that will read them says."""

import dataclasses

import numpy as np
import pytest
from training_scenes import box_scene, write_scenes

from ebm_grasp_ros.core.errors import DataError
from ebm_grasp_ros.model.features import FEATURES
from ebm_grasp_ros.model.gripper_energy import GripperEnergy
from ebm_grasp_ros.planning.schedule import ZOOM
from ebm_grasp_training.data.cache import cached_examples, find_shards, open_columns
from ebm_grasp_training.data.examples import derive_examples
from ebm_grasp_training.records import Outcome
from ebm_grasp_training.settings import Machine


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return find_shards([write_scenes(tmp_path_factory.mktemp("data"), range(1), scenes=2)])


def test_another_geometry_gets_its_own_examples(shards):
    softer = GripperEnergy()
    softer.geometry = dataclasses.replace(softer.geometry, squash=2 * softer.geometry.squash)
    energies = GripperEnergy(), GripperEnergy(hidden=(8, 4)), softer
    (usual,), (smaller,), (soft,) = (cached_examples(shards, energy, Machine(workers=1)) for energy in energies)
    assert usual == smaller != soft

    # A height h reads as h / (|h| + squash), so one patch follows from the other.
    patch = open_columns(usual)["patch"].astype(float)
    assert np.abs(patch).max() > 0.5
    assert np.allclose(open_columns(soft)["patch"], patch / (2 - np.abs(patch)), atol=0.002)


@pytest.mark.parametrize("outcome", [Outcome.HELD, Outcome.FAILED])
@pytest.mark.parametrize(("scale", "zoom"), [(1.0, 1.0), (0.4, ZOOM)])
def test_small_parts_in_a_fine_view_are_magnified_whatever_the_outcome(scale, zoom, outcome):
    scene = box_scene(np.random.default_rng(0))
    scene.outcomes[:] = outcome
    (view,), poses, pose = scene.views, scene.T_world_tips.copy(), scene.views[0].T_world_camera.copy()
    poses[:, :3, 3] *= scale
    pose[:3, 3] *= scale
    views = [dataclasses.replace(view, depth=view.depth * scale, T_world_camera=pose)]
    scene = dataclasses.replace(scene, views=views, T_world_tips=poses, widths=scene.widths * scale)
    examples = derive_examples(GripperEnergy(), scene, np.random.default_rng(0))
    opening = FEATURES[1]
    assert examples.vector[:, 1] * opening.scale + opening.centre == pytest.approx(0.06 * scale * zoom, abs=1e-5)


def test_a_hand_outside_the_models_range_is_refused(shards):
    energy = GripperEnergy()
    energy.hand_ranges["max_opening"] = (0.05, 0.06)
    with pytest.raises(DataError, match=r"\.h5 .*max_opening is 0.085.*0.05 to 0.06"):
        cached_examples(shards, energy, Machine(workers=1))
