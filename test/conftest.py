"""What every test needs set before anything is imported."""

import os

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # a numpy float in a message then raises, instead of being sent as garbage
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # tests run several processes on few cores
