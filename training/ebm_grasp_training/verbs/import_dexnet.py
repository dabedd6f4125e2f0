"""`ebm-grasp import-dexnet`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ebm_grasp_ros.core.flags import add_options, given
from ebm_grasp_ros.core.options import Option, options
from ebm_grasp_training.settings import Machine

HELP = "convert a download of Dex-Net 2.0 into a data set; run it again to resume"
OPTIONS = [
    Option("raw", False, "Take the patches that are centred on the object and not turned, from depth_ims_raw_table"),
    Option("by_row", False, "Hold out rows for validation, and not whole objects"),
    *(entry for entry in options(Machine) if entry.name == "workers"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help="The folder with the .npz files, or with tensors/")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="The data set's folder")
    add_options(parser, OPTIONS)


def run(args: argparse.Namespace) -> None:
    from ebm_grasp_training.data import dexnet, store

    print(f"{args.out}: {store.summary(dexnet.import_dexnet(args.source, args.out, **given(args, OPTIONS)))}")
