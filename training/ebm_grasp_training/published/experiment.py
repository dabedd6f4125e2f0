"""Train both networks on data like the author's, and compare their alignment with the published curve."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ebm_grasp_ros.core.files import write_text
from ebm_grasp_training import parallel, runs
from ebm_grasp_training.curves import History, save_figure
from ebm_grasp_training.published.rows import write_rows
from ebm_grasp_training.settings import PUBLISHED, Experiment, Machine, Training
from ebm_grasp_training.tables import format_rows
from ebm_grasp_training.trainer import train

AUTHORS_ALIGNMENT = {1: 0.02, 10: 0.175, 300: 0.8, 500: 0.868}  # by epoch, at tau 100; all but the last read off a plot
TABLE, PLOT = "experiment.md", "alignment.png"
_NEW_SHARE = 0.2  # objects that are never trained on, for each one that is
_SPLITS = {"alignment": "by row", "watched_alignment": "by object"}


def experiment(out: Path, settings: Experiment, machine: Machine) -> str:
    """Run or resume it in `out`, write the table and the plot, and return the table."""
    parallel.require_one_rank("experiment")
    known, new = out / "known-objects", out / "new-objects"
    write_rows(known, range(settings.objects), settings, machine.workers)
    write_rows(new, range(settings.objects, math.ceil((1 + _NEW_SHARE) * settings.objects)), settings, machine.workers)

    shared = {"epochs": settings.epochs, "seed": settings.seed, "batch_size": PUBLISHED["batch_size"]}
    networks = {
        "reference": Training.from_keywords(network="reference", on_object=True, **shared),
        "default": Training.from_keywords(**shared),
    }
    histories = {}
    for name, training in networks.items():
        train([known], out / name, training, machine, watched=[new])
        histories[name] = runs.read_json(out / name / runs.METRICS, ("history",))["history"]
    save_figure(_plot(histories), out / PLOT)
    rows = [
        {"network": name, "epochs": len(history)} | {f"alignment {by}": history[-1][key] for key, by in _SPLITS.items()}
        for name, history in histories.items()
    ]
    table = format_rows(rows, ".3f")
    write_text(out / TABLE, table + "\n")
    return table


def _plot(histories: Mapping[str, History]) -> Figure:
    figure = Figure((8, 4.2), layout="constrained")
    axes = figure.subplots()
    for number, (name, history) in enumerate(histories.items()):
        epochs = [row["epoch"] for row in history]
        for (key, by), opacity in zip(_SPLITS.items(), (1.0, 0.35), strict=True):
            values = [math.nan if row[key] is None else row[key] for row in history]
            axes.plot(epochs, values, color=f"C{number}", alpha=opacity, linewidth=1, label=f"{name}, split {by}")
    axes.plot(list(AUTHORS_ALIGNMENT), list(AUTHORS_ALIGNMENT.values()), "ko", label="published", clip_on=False)
    axes.set(xlabel="Epoch", ylabel="Validation alignment", ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
