"""Import Dex-Net 2.0, one file of rows at a time. A row becomes a scene with one tiny view and one attempt."""

from __future__ import annotations

import functools
import hashlib
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ebm_grasp_ros.core.errors import DataError
from ebm_grasp_ros.core.frame import PLAUSIBLE_DEPTH, metres
from ebm_grasp_ros.core.gripper import Gripper
from ebm_grasp_training import parallel
from ebm_grasp_training.data import store
from ebm_grasp_training.data.dexnet_geometry import CENTRE, SIZE, K, camera_poses, grasp_pose, raw_patches_agree
from ebm_grasp_training.data.migrations import dexnet_fingertips
from ebm_grasp_training.locks import locked
from ebm_grasp_training.records import Outcome, SceneRecord, View

ALIGNED, RAW = "depth_ims_tf_table", "depth_ims_raw_table"  # patches centred on the grasp and turned to it, or not
POSES, QUALITY, OBJECTS = "hand_poses", "robust_ferrari_canny", "obj_labels"
THRESHOLD = 0.002  # of the quality, above which a grasp held
GRIPPER = Gripper(max_opening=0.05)
HALF_PIXEL = 0.5  # Dex-Net puts a patch's centre at pixel 16, and K at 15.5
GROUPS = 300  # without object labels, runs of consecutive files stand in for objects


def import_dexnet(
    source: Path, out: Path, workers: int = 0, raw: bool = False, by_row: bool = False
) -> list[store.Header]:
    """Write a shard for each file of rows that has none yet; the headers of all.

    `raw` takes the unturned patches, and `by_row` gives each row a split key of its own.
    """
    folder = source / "tensors" if (source / "tensors").is_dir() else source
    numbers = sorted(
        {path.stem.rpartition("_")[2] for name in (ALIGNED, POSES, QUALITY) for path in _files(folder, name)}
    )
    if not numbers:
        raise DataError(f"{source} has no {ALIGNED}_00000.npz, nor has its folder tensors; expected Dex-Net 2.0")
    if raw and not _files(folder, RAW):
        raise DataError(f"{folder} has no {RAW}_00000.npz; only some downloads have it, so leave out --raw")
    labelled = bool(_files(folder, OBJECTS))
    job = functools.partial(_import_file, folder, out, raw, by_row, labelled, max(1, len(numbers) // GROUPS))
    headers = []
    with parallel.progress("import", len(numbers), "file") as bar:
        for header in parallel.map_if_worthwhile(job, numbers, workers):
            headers.append(header)
            bar.update()
    return headers


def _files(folder: Path, field: str) -> list[Path]:
    return [path for path in folder.glob(f"{field}_*.npz") if path.stem[len(field) + 1 :].isdecimal()]


def _read(folder: Path, field: str, number: str, shape: tuple[int, ...], rows: int | None = None) -> np.ndarray:
    path = folder / f"{field}_{number}.npz"
    if not path.is_file():
        raise DataError(f"{path} is missing, though other fields have a file {number}; the download is incomplete")
    try:
        with path.open("rb") as file:
            array = np.load(file)["arr_0"].astype(np.float64)
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} is truncated, or not an .npz file of numbers under the key arr_0") from error
    if array.ndim == 0 or array.shape[1:] not in (shape, (*shape, 1)) or not 0 < len(array) == (rows or len(array)):
        raise DataError(f"{path} has shape {array.shape}; expected {' x '.join(map(str, (rows or 'N', *shape)))}")
    return array.reshape(-1, *shape)


def _import_file(
    folder: Path, out: Path, raw: bool, by_row: bool, labelled: bool, group: int, number: str
) -> store.Header:
    poses = _read(folder, POSES, number, (7,))
    quality = _read(folder, QUALITY, number, (), len(poses))
    path = out / f"dexnet-{number}.h5"
    digest = hashlib.sha256(poses[:, 2].tobytes() + quality.tobytes()).hexdigest()[:16]
    source: dict[str, object] = {"command": "import-dexnet", "rows": digest}
    source |= {"raw": raw or None, "by_row": by_row or None}  # None, as where a shard does not say
    if not path.exists():
        images, grasps = _patches_and_grasps(folder, number, poses, raw)
        records = list(map(_record, images, camera_poses(images), grasps, quality > THRESHOLD))
        names = [f"dexnet files {int(number) // group}"] * len(poses)
        if by_row:
            names = [f"dexnet file {number} row {row}" for row in range(len(poses))]
        elif labelled:
            names = [f"dexnet object {label:.0f}" for label in _read(folder, OBJECTS, number, (), len(poses))]
        with locked(out):
            if not path.exists():  # another run may have come first
                store.write_shard(path, records, [store.split_key(name) for name in names], source)
    header = store.read_header(path)
    store.check_source(path, header, source)
    return header


def _patches_and_grasps(folder: Path, number: str, poses: np.ndarray, raw: bool) -> tuple[np.ndarray, np.ndarray]:
    """The patches, and (N, 4) each grasp's row, column, depth and angle in its patch."""
    rows, columns, depths, angles = poses[:, :4].T
    _check_metres(depths, folder / f"{POSES}_{number}.npz")
    aligned = _read_patches(folder, ALIGNED, number, len(poses))
    if not raw:
        return aligned, np.array([(CENTRE, CENTRE, depth, 0.0) for depth in depths])
    images = _read_patches(folder, RAW, number, len(poses))
    rows, columns = rows - HALF_PIXEL, columns - HALF_PIXEL
    if not raw_patches_agree(images, aligned, rows, columns, angles):
        raise DataError(
            f"the rows, columns and angles in {folder / POSES}_{number}.npz do not carry {RAW} onto {ALIGNED}; "
            "expected them in the raw patches' own pixels. Leave out --raw"
        )
    return images, np.column_stack([rows, columns, depths, angles])


def _read_patches(folder: Path, field: str, number: str, rows: int) -> np.ndarray:
    images = metres(_read(folder, field, number, (SIZE, SIZE), rows))
    _check_metres(images.max((1, 2)), folder / f"{field}_{number}.npz")
    return images


def _check_metres(depths: np.ndarray, path: Path) -> None:
    if not ((depths > PLAUSIBLE_DEPTH[0]) & (depths < PLAUSIBLE_DEPTH[1])).all():
        raise DataError(f"{path} has implausible depths; expected metres")


def _record(image: np.ndarray, T_world_camera: np.ndarray, grasp: np.ndarray, held: bool) -> SceneRecord:
    T_world_tips = dexnet_fingertips(grasp_pose(T_world_camera, *grasp))
    outcome = np.array([Outcome.HELD if held else Outcome.FAILED], np.uint8)
    views, widths = [View(image, K, T_world_camera)], np.array([GRIPPER.max_opening])
    return SceneRecord(views, GRIPPER, T_world_tips[None], widths, outcome, np.zeros(1, bool))
