"""Episodes as tables, logs and a reliability plot."""

from __future__ import annotations

import collections
import itertools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ebm_grasp_training.bench.clearing import Episode
from ebm_grasp_training.files import write_text
from ebm_grasp_training.tables import markdown_table

_Z = 1.96


def interval(successes: Sequence[int], trials: Sequence[int]) -> tuple[float, float, float] | None:
    """A share and its 95% Wilson interval, from counts by scene; None with no trials.

    Outcomes in one scene go together, so the number of trials is cut to what the spread between scenes supports.
    """
    won, tried = np.array(successes, float), np.array(trials, float)
    count, scenes = tried.sum(), np.count_nonzero(tried)
    if not count:
        return None
    share = won.sum() / count
    variance = ((won - share * tried) ** 2).sum() / count**2 * scenes / max(scenes - 1, 1)
    if variance > 1e-15:
        count = min(count, share * (1 - share) / variance)
    middle = (share + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = _Z * np.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)) / (1 + _Z**2 / count)
    return float(share), float(max(0, middle - half)), float(min(1, middle + half))


def _reliability(episodes: Iterable[Episode]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from ebm_grasp_training.metrics import reliability

    score, held = np.array([pair for episode in episodes for pair in episode.candidates]).T
    return reliability(score.clip(0, 1), held)


def _calibration(episodes: Sequence[Episode]) -> dict[str, Any]:
    if not any(episode.candidates for episode in episodes):
        return {}
    promised, observed, counts = _reliability(episodes)
    return {"candidates": int(counts.sum()), "ece": float(abs(promised - observed) @ counts / counts.sum())}


def summarise(episodes: Sequence[Episode]) -> list[dict[str, Any]]:
    """One row for each suite and planner."""
    groups = collections.defaultdict(list)
    for episode in episodes:
        groups[episode.suite, episode.planner].append(episode)
    rows = []
    for (suite, planner), group in groups.items():
        outcomes = [[attempt["outcome"] for attempt in episode.attempts] for episode in group]
        seconds = [attempt["seconds"] for episode in group for attempt in episode.attempts]
        row = {
            "suite": suite,
            "planner": planner,
            "scenes": len(group),
            "attempts": sum(map(len, outcomes)),
            "held": interval([each.count("held") for each in outcomes], list(map(len, outcomes))),
            "cleared": interval([episode.lifted for episode in group], [episode.objects for episode in group]),
            "median ms": 1000 * float(np.median(seconds)) if seconds else None,
            "mean ms": 1000 * float(np.mean(seconds)) if seconds else None,
            "failures": _tally(outcome for outcome in itertools.chain(*outcomes) if outcome != "held"),
            "stops": _tally(episode.stop for episode in group),
        }
        rows.append(row | _calibration(group))
    return rows


def _tally(names: Iterable[str]) -> dict[str, int]:
    return dict(collections.Counter(names).most_common())


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return "{:.1%} ({:.1%} to {:.1%})".format(*value)
    if isinstance(value, dict):
        return ", ".join(f"{name} {_cell(each)}" for name, each in value.items()) or "-"
    if isinstance(value, float):
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)


def format_rows(rows: Sequence[dict[str, Any]]) -> str:
    """A Markdown table."""
    columns = list(dict.fromkeys(itertools.chain(*rows)))
    return markdown_table([columns, *([_cell(row.get(name)) for name in columns] for row in rows)])


def write_logs(out: Path, episodes: Sequence[Episode], run: dict[str, Any]) -> None:
    """attempts.jsonl, scenes.jsonl and summary.json, which also holds `run`; and reliability.png after calibration."""
    scenes = [{name: value for name, value in vars(e).items() if name != "attempts"} for e in episodes]
    attempts = [{"suite": e.suite, "planner": e.planner, "scene": e.scene} | a for e in episodes for a in e.attempts]
    for name, rows in (("attempts", attempts), ("scenes", scenes)):
        write_text(out / f"{name}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    write_text(out / "summary.json", json.dumps({"run": run, "results": summarise(episodes)}, indent=1))
    if any(episode.candidates for episode in episodes):
        _plot_reliability(out / "reliability.png", episodes)


def pooled_calibration(episodes: Sequence[Episode]) -> dict[str, dict[str, Any]]:
    """Candidates and expected calibration error over all suites, by planner."""
    planners = dict.fromkeys(episode.planner for episode in episodes if episode.candidates)
    return {name: _calibration([episode for episode in episodes if episode.planner == name]) for name in planners}


def _plot_reliability(path: Path, episodes: Sequence[Episode]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((4.8, 4.6), tight_layout=True)
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
    for name, pooled in pooled_calibration(episodes).items():
        promised, observed, counts = _reliability(episode for episode in episodes if episode.planner == name)
        label = f"{name}: {pooled['candidates']} grasps, error {pooled['ece']:.3f}"
        (line,) = axes.plot(promised, observed, label=label)
        axes.scatter(promised, observed, 8 + 300 * counts / counts.sum(), color=line.get_color(), clip_on=False)
    axes.set(xlabel="Score (a dot's area shows its grasps)", ylabel="Share that held", xlim=(0, 1), ylim=(0, 1))
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=120)
