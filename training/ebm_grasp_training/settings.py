"""The settings of the training commands. `--help` imports this file, so it imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ebm_grasp_ros.core.errors import SettingsError
from ebm_grasp_ros.core.options import check_options, option

PUBLISHED = {"loss": "nce", "batch_size": 512, "learning_rate": 1e-4, "weight_decay": 0.0, "schedule": "constant"}
FINE_TUNING_RATE = 2e-4
MAX_SEED = 2**31 - 1
MESH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}  # in metres


def _seed() -> Any:
    return option(0, "Equal seeds give equal results", (0, MAX_SEED))


def _mesh_unit() -> Any:
    return option("auto", "The meshes' unit; auto refuses a mesh that fits several", choices=("auto", *MESH_UNITS))


def _workers() -> Any:
    return option(0, "Processes that prepare data; 0 for one a core", (0, 1024))


@dataclass(frozen=True)
class _Checked:
    def __post_init__(self) -> None:
        check_options(self)


@dataclass(frozen=True)
class Generation(_Checked):
    """What `generate` makes."""

    scenes: int = option(1000, "Scenes that the data set should hold; a larger number extends it", (1, 10**8))
    seed: int = _seed()
    model: str = option("", "Label the grasps that this model plans: a model file, or 'shipped'")
    meshes: str = option("", "Folder of your own STL or OBJ meshes to drop")
    mesh_unit: str = _mesh_unit()
    workers: int = _workers()


@dataclass(frozen=True)
class Training(_Checked):
    """What decides the weights. A run is resumed only with the same."""

    network: str = option("gripper", "The energy; with --init, that model's", choices=("gripper", "reference"))
    init: str = option("", "Fine-tune this model: a model file, or 'shipped' (also meant by --init alone)")
    on_object: bool = option(False, "Centre the reference network's patches on a scene's one object, as published")
    loss: str = option("logistic", "The reference network defaults to nce", choices=("logistic", "nce"))
    temperature: float = option(100.0, "Of the nce loss", (1e-4, 1e6))
    epochs: int = option(18, "Passes over the training examples", (1, 10**5))
    batch_size: int = option(1024, "Over all ranks; the reference network defaults to 512", (2, 2**20))
    learning_rate: float = option(5e-3, "The reference network defaults to 1e-4, --init to 2e-4", (1e-9, 1e9))
    weight_decay: float = option(0.1, "AdamW's; the reference network defaults to 0", (0.0, 10.0))
    schedule: str = option("cosine", "The reference network defaults to constant", choices=("cosine", "constant"))
    validation: float = option(0.1, "Share of the scenes that is held out", (0.001, 0.9))
    examples: int = option(0, "Use only this many examples, held-out ones included; 0 for all", (0, 10**12))
    precision: str = option("auto", "auto is bf16 where the hardware has it", choices=("auto", "fp32", "bf16"))
    seed: int = _seed()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.on_object and (self.network != "reference" or self.init):
            raise SettingsError("--on-object is for a new reference network; give --network reference, and no --init")

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Training:
        """Settings in which whatever is not given takes the default of the chosen network."""
        defaults: dict[str, Any] = {"learning_rate": FINE_TUNING_RATE} if keywords.get("init") else {}
        if keywords.get("network") == "reference":
            defaults = PUBLISHED
        return cls(**{**defaults, **keywords})


@dataclass(frozen=True)
class Machine(_Checked):
    """How a run uses the machine. These may change when it is resumed."""

    device: str = option("auto", "auto, cpu, cuda or cuda:N")
    threads: int = option(0, "Torch's CPU threads; 0 leaves them as they are", (0, 1024))
    workers: int = _workers()
    cache: str = option("", "Folder for derived examples, in place of DIR/cache")
    checkpoint_seconds: float = option(30.0, "Longest time between checkpoints", (0.0, 86400.0))


@dataclass(frozen=True)
class Evaluation(_Checked):
    """What `evaluate` measures on."""

    validation: float = option(Training.validation, "Held-out share of the scenes to use; 1 for all", (0.001, 1.0))
    loss: str = option("auto", "auto is the network's default", choices=("auto", "logistic", "nce"))
    temperature: float = option(Training.temperature, "Of the nce loss", (1e-4, 1e6))
    batch_size: int = option(512, "Size of the batches that alignment and the nce loss compare within", (2, 2**20))


@dataclass(frozen=True)
class Experiment(_Checked):
    """The size of `experiment`. The published one had 220,000 rows."""

    objects: int = option(50, "Objects to train on; a fifth as many again are never trained on", (1, 10**4))
    grasps: int = option(5, "On each object, of which a fifth held", (5, 30))
    views: int = option(22, "In which each grasp is drawn", (1, 1000))
    epochs: int = option(500, "Passes over the training rows", (1, 10**5))
    seed: int = _seed()


@dataclass(frozen=True)
class Refinement(_Checked):
    """The loop of `refine`."""

    scenes: int = option(3000, "Scenes labelled without a model, for the first training", (2, 10**8))
    round_scenes: int = option(9000, "Scenes that each round adds, labelled on the last model's grasps", (1, 10**8))
    rounds: int = option(3, "Most rounds", (1, 100))
    min_gain: float = option(0.005, "Stop once the held share of planned grasps gains less than this", (-1.0, 1.0))
    meshes: str = option("", "Folder of your own STL or OBJ meshes to drop")
    mesh_unit: str = _mesh_unit()


@dataclass(frozen=True)
class LabellerTraining(_Checked):
    """What decides the labelling network's weights. A run is resumed only with the same."""

    steps: int = option(14000, "Batches to train on", (1, 10**8))
    init: str = option("", "Go on from this labeller: its file, or 'shipped'")
    learning_rate: float = option(0.016, "Muon's; about 0.004 suits --init", (1e-6, 1.0))
    meshes: str = option("", "Folder of your own STL or OBJ meshes, to be half of the graspable objects")
    mesh_unit: str = _mesh_unit()
    seed: int = _seed()
