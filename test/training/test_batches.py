import tracemalloc

import numpy as np
import pytest
import torch

from ebm_grasp_ros.core.errors import DataError
from ebm_grasp_training.data import batches, store


def cache_files(folder, count, scenes=20, rows=300):
    """Files in which an example's vector is its own number and its scene's."""
    paths = [folder / f"{number}.npy" for number in range(count)]
    for number, path in enumerate(paths):
        scene = number * scenes + np.random.default_rng(number).integers(scenes, size=rows)
        fields = [("key", "i8", (rows,)), ("patch", "f2", (rows, 32, 32)), ("vector", "f4", (rows, 2))]
        table = np.zeros((), [*fields, ("held", "?", (rows,)), ("planned", "?", (rows,))])
        table["key"] = [store.split_key(str(one)) for one in scene]
        table["vector"] = np.column_stack([number * rows + np.arange(rows), scene])
        table["patch"][:, 0, 0] = scene
        np.save(path, table)
    return paths


def column(stream, index):
    return [int(value) for batch in stream for value in batch.vector[:, index]]


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(batches, "BLOCK_EXAMPLES", 64)
    monkeypatch.setattr(batches, "WINDOW_BLOCKS", 8)


def test_the_split_is_by_scene_and_stays_as_data_grows(tmp_path):
    paths = cache_files(tmp_path, 20)
    training, validation = (set(column(side.in_order(), 1)) for side in batches.split(paths, 0.1))
    assert not training & validation and len(training | validation) == 400 and 25 < len(validation) < 55
    assert set(column(batches.split(paths[:10], 0.1)[1].in_order(), 1)) == {one for one in validation if one < 200}
    assert [len(side) for side in batches.split(paths, 0.1, 2200)] == [1980, 220]
    assert [len(side) for side in batches.split(paths, 1.0)] == [0, 6000]


def test_two_scenes_can_be_split_and_one_cannot(tmp_path):
    for share in (0.001, 0.9):
        assert all(len(side) for side in batches.split(cache_files(tmp_path, 1, scenes=2), share))
    with pytest.raises(DataError, match="only one scene"):
        batches.split(cache_files(tmp_path, 1, scenes=1), 0.1)


@pytest.mark.parametrize("size", [7, 100, 1100])
def test_an_epoch_repeats_nothing_and_can_be_entered_anywhere(tmp_path, size):
    training, _ = batches.split(cache_files(tmp_path, 10), 0.1)
    epoch = list(training.shuffled(size, (0, 1)))
    numbers = column(epoch, 0)
    assert len(set(numbers)) == len(numbers) == len(training) // size * size
    assert set(numbers) <= set(column(training.in_order(), 0))
    assert all(
        len(batch.held) == size and torch.equal(batch.patch[:, 0, 0].float(), batch.vector[:, 1]) for batch in epoch
    )
    assert numbers != column(training.shuffled(size, (0, 2)), 0)
    for skip in (1, len(epoch) // 2, len(epoch) - 1, len(epoch)):
        assert column(training.shuffled(size, (0, 1), skip), 0) == numbers[skip * size :]


def test_memory_is_flat_at_ten_times_the_data(tmp_path):
    paths, peaks = cache_files(tmp_path, 60), []
    for count in (6, 60):
        tracemalloc.start()
        assert sum(1 for _ in batches.split(paths[:count], 0.1)[0].shuffled(100, (0,))) > count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]
