"""The verbs that training adds to `ebm-grasp`. To add one, write its module here and name it in `VERBS`.

A verb's module has `HELP`, `add_arguments(parser)` and `run(args)`. All of them are imported for `--help`, which must
be quick and work without the extra `train`, so they import torch, OpenCV, MuJoCo and h5py only inside `run`.
"""

VERBS = [
    "generate",
    "train",
    "train-labeller",
    "evaluate",
    "bench",
    "hazards",
    "refine",
    "experiment",
    "sweep",
    "import-attempts",
    "import-dexnet",
]
