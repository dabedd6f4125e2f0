"""`ebm-grasp sweep`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ebm_grasp_training.verbs.train import add_training_flags, training_settings

HELP = "train the reference network on up to 220,000 examples at the four published temperatures"
DEFAULTS = {"network": "reference", "examples": 220_000}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, nargs="+", metavar="DIR", help="Data sets")
    parser.add_argument("--out", type=Path, required=True, help="Folder for the four runs, their table and curves")
    add_training_flags(parser, without=("init", "loss", "temperature"), **DEFAULTS)


def run(args: argparse.Namespace) -> None:
    from ebm_grasp_training.published.sweep import sweep

    print(sweep(args.data, args.out, *training_settings(args, **DEFAULTS)))
