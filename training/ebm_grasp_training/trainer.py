"""Fit an energy. Every random draw depends on the seed and the step alone, so a resumed run equals an unbroken one."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from ebm_grasp_ros.core.errors import DataError
from ebm_grasp_ros.model.device import CAN_FUSE_ADAMW, choose_device
from ebm_grasp_ros.model.energy import Energy
from ebm_grasp_ros.model.files import NETWORKS, save_model
from ebm_grasp_ros.model.reference import ReferenceGeometry
from ebm_grasp_training import distributed, parallel, runs
from ebm_grasp_training.curves import TensorBoardLog, write_history
from ebm_grasp_training.data.batches import KEYS, Batch, ExampleSet, split
from ebm_grasp_training.data.cache import cached_examples, find_shards
from ebm_grasp_training.losses import batch_loss, has_both
from ebm_grasp_training.metrics import Metrics, Scored, fit_calibration, measure_groups, score_examples
from ebm_grasp_training.models import open_model
from ebm_grasp_training.settings import Machine, Training

WARM_UP = 0.03  # of the steps
NORMALISATION_SAMPLE = 32768
REDRAW_SECONDS = 30.0  # drawing the curves takes longer than a small epoch


def train(
    folders: Sequence[Path], out: Path, settings: Training, machine: Machine, watched: Sequence[Path] = ()
) -> dict[str, Metrics]:
    """Begin, resume or just report the run in `out`; its validation metrics, for "all" and "planned" examples.

    Alignment on the data sets `watched` is noted in the history too. They have no say in the weights.
    """
    with distributed.joined_ranks(claim_device(machine)) as device:
        first = parallel.rank_and_world()[0] == 0
        shards, description = distributed.from_first_rank(runs.open_run(out, folders, settings) if first else None)
        if distributed.from_first_rank((out / runs.METRICS).exists() and (out / runs.MODEL).exists()):
            return runs.read_json(out / runs.METRICS, ("all", "planned")) if first else {}
        torch.manual_seed(settings.seed)
        energy = open_model(settings.init) if settings.init else NETWORKS[settings.network]()
        if settings.on_object:
            energy.geometry = ReferenceGeometry(on_object=True)
        cached_examples(shards[distributed.own_rows()], energy, machine)
        distributed.from_first_rank(None)  # on a shared disk the others' examples are now there too
        data = split(cached_examples(shards, energy, machine), settings.validation, settings.examples)
        trainer = _Trainer(energy.to(device), *data, out, settings)
        if watched:
            trainer.watched = ExampleSet(cached_examples(find_shards(watched), energy, machine), 0, KEYS - 1)
        if first:
            runs.begin_run(out, description)
        try:
            return trainer.run(machine.checkpoint_seconds)
        finally:  # were the model the last to hold the group, it would wait for the group's threads with the GIL held
            trainer.model = energy
            if trainer.log:
                trainer.log.close()


def claim_device(machine: Machine) -> torch.device:
    if machine.threads:
        torch.set_num_threads(machine.threads)
    return choose_device(machine.device)


def uses_bf16(precision: str, device: torch.device) -> bool:
    """Without the hardware for it, bf16 is emulated and far slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


def learning_rate(settings: Training, step: int, steps: int) -> float:
    if settings.schedule == "constant":
        return settings.learning_rate
    return settings.learning_rate * min(1, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


class _Trainer:
    def __init__(self, energy: Energy, training: ExampleSet, validation: ExampleSet, out: Path, settings: Training):
        self.energy, self.training, self.validation, self.out, self.settings = (
            energy,
            training,
            validation,
            out,
            settings,
        )
        self.device, self.checkpoint = energy.calibration.device, out / runs.CHECKPOINT
        self.rank, self.world = parallel.rank_and_world()
        self.size = min(settings.batch_size, len(training))
        if self.size < max(2, self.world):
            raise DataError(f"a batch would hold {self.size} examples; expected at least two, and one for each rank")
        if not 0 < training.held < len(training):
            raise DataError(
                "the training examples all have the same outcome; expected grasps that held and that failed"
            )
        self.epoch_steps = len(training) // self.size
        self.steps = self.epoch_steps * settings.epochs
        self.bf16 = uses_bf16(settings.precision, self.device)
        self.generator, self.drawn = torch.Generator(), time.monotonic()
        self.log: TensorBoardLog | None = None  # only the first rank has one
        self.watched: ExampleSet | None = None

    def run(self, checkpoint_seconds: float) -> dict[str, Metrics]:
        self._prepare()
        saved = time.monotonic()
        with parallel.progress("train", self.steps * self.size, "example", self.progress.step * self.size) as bar:
            for epoch in range(len(self.progress.history), self.settings.epochs):
                self.model.train()
                done, before = self.progress.step - epoch * self.epoch_steps, time.monotonic()
                for batch in self.training.shuffled(self.size, (self.settings.seed, epoch), done):
                    self._step(batch)
                    bar.update(self.size)
                    now = time.monotonic()
                    self.progress.seconds, before = self.progress.seconds + now - before, now
                    if now - saved > checkpoint_seconds:
                        self._save()
                        saved = time.monotonic()
                self._end_epoch()
                if self.rank == 0:
                    bar.set_postfix(epoch=epoch + 1, validation_loss=self.progress.history[-1]["loss"], refresh=False)
        return distributed.from_first_rank(self._finish() if self.rank == 0 else None)

    def _prepare(self) -> None:
        """Start from the checkpoint, or make the first one."""
        weights = list(self.energy.parameters())
        groups = [
            {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": self.settings.weight_decay},
            {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimiser, self.progress = torch.optim.AdamW(groups, fused=CAN_FUSE_ADAMW), runs.Progress()
        if self.rank == 0 and self.checkpoint.exists():
            self.progress = runs.load_checkpoint(self.checkpoint, self.energy, self.optimiser)
        elif self.rank == 0:
            if not self.settings.init:
                sample = next(self.training.shuffled(min(NORMALISATION_SAMPLE, len(self.training)), (0,)))
                self.energy.fit_normalisation(*self._inputs(sample, self.settings.seed))
            self._save()
        if self.rank == 0:
            self.log = TensorBoardLog(self.out, self.progress.history)
        self.model: torch.nn.Module = self.energy
        if self.world > 1:  # only the first rank needs to see the run's folder
            self.progress, state = distributed.from_first_rank((self.progress, self.optimiser.state_dict()))
            self.optimiser.load_state_dict(state)
            self.model = DistributedDataParallel(self.energy)

    def _inputs(self, batch: Batch, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
        patch, vector = batch.patch.to(self.device).float(), batch.vector.to(self.device)
        return self.energy.augment(patch, vector, self.generator.manual_seed(seed))

    def _step(self, batch: Batch) -> None:
        settings, progress = self.settings, self.progress
        if settings.loss != "nce" or has_both(batch.held):  # otherwise even momentum must not move the weights
            shared, own = np.random.SeedSequence([settings.seed, progress.step]).generate_state(2).tolist()
            dropout = torch.cuda.default_generators[self.device.index] if self.device.type == "cuda" else None
            (dropout or torch.default_generator).manual_seed(own + self.rank)
            inputs = self._inputs(batch, shared)
            with torch.autocast(self.device.type, torch.bfloat16, self.bf16):
                energies = self.model(*(column[distributed.own_rows()] for column in inputs))
            energies = distributed.gather(energies.float(), self.size)
            loss = batch_loss(settings.loss, energies, batch.held.to(self.device), settings.temperature)
            if not math.isfinite(value := loss.item()):
                raise runs.diverged(self.checkpoint, progress.step)
            for group in self.optimiser.param_groups:
                group["lr"] = learning_rate(settings, progress.step, self.steps)
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            progress.loss_sum, progress.loss_count = progress.loss_sum + value, progress.loss_count + 1
        progress.step += 1

    def _validate(self) -> dict[str, Metrics]:
        """Calibrate on the validation examples, and measure on them."""
        scored = score_examples(self.energy, self.validation)
        if not scored.energy.isfinite().all():
            raise runs.diverged(self.checkpoint, self.progress.step)
        calibration = fit_calibration(scored)
        self.energy.calibration.copy_(torch.tensor(calibration))
        return self._measure(scored, calibration)

    def _measure(self, scored: Scored, calibration: tuple[float, float] = (1.0, 0.0)) -> dict[str, Metrics]:
        settings = self.settings
        return measure_groups(scored, calibration, settings.loss, settings.temperature, settings.batch_size)

    def _end_epoch(self) -> None:
        if self.rank == 0:
            old, metrics = self.progress, self._validate()
            row = {
                "epoch": len(old.history) + 1,
                "training_loss": old.loss_sum / old.loss_count if old.loss_count else None,
            }
            row |= {name: metrics["all"][name] for name in ("loss", "alignment", "average_precision")}
            row |= {f"planned_{name}": metrics["planned"][name] for name in ("loss", "average_precision")}
            if self.watched:
                row["watched_alignment"] = self._measure(score_examples(self.energy, self.watched))["all"]["alignment"]
            row["examples_per_second"] = round(self.epoch_steps * self.size / old.seconds)
            self.progress = runs.Progress(old.step, history=[*old.history, row])
            self._save()
            if self.log:
                self.log.add(row)
            if time.monotonic() - self.drawn > REDRAW_SECONDS:
                write_history(self.out, self.progress.history)
                self.drawn = time.monotonic()

    def _save(self) -> None:
        if self.rank == 0:
            runs.save_checkpoint(self.checkpoint, self.energy, self.optimiser, self.progress)

    def _finish(self) -> dict[str, Metrics]:
        metrics = self._validate()
        write_history(self.out, self.progress.history)
        save_model(self.energy, self.out / runs.MODEL)
        extras = {"training_examples": len(self.training), "history": self.progress.history}
        runs.write_json(self.out / runs.METRICS, {**metrics, **extras})
        return metrics
