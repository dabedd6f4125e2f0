"""What every test needs set before anything is imported, and skipping where the training extras are absent."""

import importlib.util
import os
from pathlib import Path

import pytest

from ebm_grasp_ros.cli.main import TRAINING_MODULES

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # a numpy float in a message then raises, instead of being sent as garbage
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # tests run several processes on few cores

# A robot has none of the training extras.
ABSENT = sorted(name for name in TRAINING_MODULES if importlib.util.find_spec(name) is None)
NO_EXTRAS = f"needs the training extras ({', '.join(ABSENT)}): pip install '.[train]'"
TRAINING_TESTS = {"bench", "sim", "training"}


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    """Skip a file that cannot be imported for want of an extra."""
    report = (yield).get_result()
    if report.failed and any(f"No module named '{name}'" in report.longreprtext for name in ABSENT):
        report.outcome, report.longrepr = "skipped", (collector.nodeid, 1, f"Skipped: {NO_EXTRAS}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With several workers, a file's tests share one, and so their fixtures. So do all that use DDS."""
    for item in items:
        path = Path(item.location[0])
        item.add_marker(pytest.mark.xdist_group("ros" if path.parent.name == "ros" else path.stem))


def pytest_runtest_setup(item):
    """Training's tests, and those that take one of its modules as a parameter, may import an extra only as they run."""
    of_training = Path(item.location[0]).parent.name in TRAINING_TESTS or "ebm_grasp_training" in item.name
    if ABSENT and of_training:
        pytest.skip(NO_EXTRAS)
