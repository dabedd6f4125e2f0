"""Train the labelling network."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from pathlib import Path

import torch

from ebm_grasp_ros.core.errors import DataError
from ebm_grasp_ros.model.device import choose_device
from ebm_grasp_ros.model.files import load_labeller, save_labeller
from ebm_grasp_ros.model.labeller import Labeller
from ebm_grasp_training import parallel, runs
from ebm_grasp_training.labels.losses import label_loss
from ebm_grasp_training.labels.muon import Muon
from ebm_grasp_training.labels.replay import Replay
from ebm_grasp_training.labels.stream import REMEMBERED, batches
from ebm_grasp_training.models import model_path
from ebm_grasp_training.settings import LabellerTraining, Machine
from ebm_grasp_training.sim.meshes import load_shapes, print_sizes

LABELLER = "labeller.safetensors"
_WARM_UP_STEPS = 100
_ADAM_RATE = 0.2  # of Muon's
_LOG_STEPS = 100


def train_labeller(out: Path, settings: LabellerTraining, machine: Machine) -> Path:
    """Run or resume the training in `out`, and return the path of the labeller."""
    parallel.require_one_rank("train-labeller")
    device = choose_device(machine.device)
    torch.set_num_threads(machine.threads or torch.get_num_threads())
    torch.manual_seed(settings.seed)
    own = load_shapes(settings.meshes, settings.mesh_unit) if settings.meshes else []
    if own:
        print_sizes(own)
    labeller = load_labeller(model_path(settings.init)) if settings.init else Labeller()
    labeller.train().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    _claim(out, settings)

    muon, adam = _optimisers(labeller)
    checkpoint = out / runs.CHECKPOINT  # Adam forgets its state within a hundred steps, so only Muon's is kept
    progress = runs.load_checkpoint(checkpoint, labeller, muon) if checkpoint.exists() else runs.Progress()
    workers = machine.workers or max(1, parallel.cores() // 2)
    replay = Replay(REMEMBERED)
    stream = batches(replay, settings.seed, range(progress.step, settings.steps), own, workers)
    saved = time.monotonic()
    with contextlib.closing(stream), parallel.progress("train", settings.steps, "step", progress.step) as bar:
        for batch in stream:
            loss, difficulty = label_loss(labeller(torch.from_numpy(batch.features).to(device).float()), batch)
            if not loss.isfinite():
                raise runs.diverged(checkpoint, progress.step)
            replay.report(difficulty)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(labeller.parameters(), 1.0)
            rate = _learning_rate(progress.step, settings)
            for optimiser, own_rate in ((muon, rate), (adam, _ADAM_RATE * rate)):
                optimiser.param_groups[0]["lr"] = own_rate
                optimiser.step()
                optimiser.zero_grad()
            _count(progress, loss.item())
            bar.set_postfix(progress.history[-1] if progress.history else {}, refresh=False)
            bar.update()
            if time.monotonic() - saved > machine.checkpoint_seconds or progress.step == settings.steps:
                runs.save_checkpoint(checkpoint, labeller, muon, progress)
                saved = time.monotonic()
    save_labeller(labeller, out / LABELLER)
    return out / LABELLER


def _claim(out: Path, settings: LabellerTraining) -> None:
    """Begin a run in `out`, or check that the one there has these settings."""
    wanted = dataclasses.asdict(settings)
    if (out / runs.SETTINGS).exists():
        runs.check_settings(out, runs.read_json(out / runs.SETTINGS, ("settings",))["settings"], wanted)
    elif (out / LABELLER).exists() or (out / runs.CHECKPOINT).exists():
        raise DataError(f"{out} holds the results of another run; choose another --out")
    runs.begin_run(out, {"settings": wanted})


def _optimisers(labeller: Labeller) -> tuple[Muon, torch.optim.AdamW]:
    """Muon for the 3x3 convolutions, and Adam for the rest."""
    kernels = [weight for weight in labeller.parameters() if weight.shape[2:] == (3, 3)]
    others = [weight for weight in labeller.parameters() if weight.shape[2:] != (3, 3)]
    return Muon(kernels, lr=0.0, weight_decay=0.02), torch.optim.AdamW(others, betas=(0.9, 0.99))


def _learning_rate(step: int, settings: LabellerTraining) -> float:
    warm_up = (step + 1) / _WARM_UP_STEPS
    decay = 1 - step / settings.steps
    return settings.learning_rate * min(warm_up, decay)


def _count(progress: runs.Progress, loss: float) -> None:
    progress.step += 1
    progress.loss_sum += loss
    progress.loss_count += 1
    if progress.loss_count == _LOG_STEPS:
        progress.history.append({"loss": round(progress.loss_sum / _LOG_STEPS, 4)})
        progress.loss_sum, progress.loss_count = 0.0, 0
