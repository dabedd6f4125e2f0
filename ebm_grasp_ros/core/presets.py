"""Hands that can be chosen by name."""

from ebm_grasp_ros.core.gripper import Gripper

PRESETS = {"default": Gripper()}
