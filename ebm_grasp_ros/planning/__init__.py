"""From a depth frame to ranked grasps."""
