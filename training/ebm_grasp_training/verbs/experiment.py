"""`ebm-grasp experiment`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ebm_grasp_ros.core.flags import add_options, given
from ebm_grasp_ros.core.options import options
from ebm_grasp_training.settings import Experiment, Machine

HELP = "repeat the published experiment on simulated data like its author's; run it again to resume"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, help="Folder for the data, both runs, the table and the plot"
    )
    add_options(parser, options(Experiment))
    add_options(parser.add_argument_group("machine"), options(Machine))


def run(args: argparse.Namespace) -> None:
    from ebm_grasp_training.published.experiment import experiment

    settings, machine = Experiment(**given(args, options(Experiment))), Machine(**given(args, options(Machine)))
    print(experiment(args.out, settings, machine))
