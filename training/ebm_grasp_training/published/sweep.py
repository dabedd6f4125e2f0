"""The published experiment: the same network and examples at four temperatures of the contrastive loss."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ebm_grasp_ros.core.files import write_text
from ebm_grasp_training import parallel, runs
from ebm_grasp_training.curves import draw_curves
from ebm_grasp_training.metrics import Metrics, format_metrics
from ebm_grasp_training.settings import Machine, Training
from ebm_grasp_training.trainer import train

PUBLISHED = {1: (0.73, 0.838), 10: (0.55, 0.862), 100: (0.58, 0.868), 1000: (0.69, 0.828)}  # loss, alignment
TABLE = "sweep.md"


def sweep(folders: Sequence[Path], out: Path, settings: Training, machine: Machine) -> str:
    """Train or resume a run for each temperature, write their table and curves, and return the table."""
    parallel.require_one_rank("sweep")
    rows: dict[str, Metrics] = {}
    histories = {}
    for temperature, (loss, alignment) in PUBLISHED.items():
        run = out / f"tau-{temperature}"
        metrics = train(folders, run, dataclasses.replace(settings, loss="nce", temperature=temperature), machine)[
            "all"
        ]
        rows[str(temperature)] = {name: metrics[name] for name in ("loss", "alignment", "average_precision")}
        rows[str(temperature)] |= {"published_loss": loss, "published_alignment": alignment}
        saved = runs.read_json(run / runs.METRICS, ("history", "training_examples"))
        histories[f"tau = {temperature}"] = saved["history"]
    draw_curves(out / runs.CURVES, histories)
    sizes = f"{saved['training_examples']} training and {metrics['examples']} validation examples"
    table = f"{format_metrics(rows, 'tau')}\n\n{sizes}, {metrics['held']:.0%} held; {settings.epochs} epochs."
    write_text(out / TABLE, table + "\n")
    return table
