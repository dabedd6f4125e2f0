"""The grasp planner on a depth camera's topics, and RViz if asked for."""

from __future__ import annotations

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

PACKAGE = "ebm_grasp_ros"
CONFIG = Path(get_package_share_directory(PACKAGE), "config")
ARGUMENTS = {
    "depth_topic": ("/camera/camera/depth/image_rect_raw", "Depth images, raw or .../compressedDepth"),
    "camera_info_topic": ("", "Their calibration; empty for camera_info beside depth_topic"),
    "mask_topic": ("", "Masks of what to pick; giving it sets use_mask"),
    "namespace": ("", "Namespace of the node and its topics"),
    "params_file": (str(CONFIG / "planner.yaml"), "The node's parameters"),
    "target_frame": ("", "Sets the parameter of that name, if given"),
    "use_sim_time": ("", "Sets the parameter of that name, if given"),
    "rviz": ("false", "Start RViz"),
    "fixed_frame": ("", "RViz's fixed frame; empty for target_frame, or else a RealSense's depth frame"),
}


def _nodes(context: LaunchContext) -> list[Node]:
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    params_file = Path(given["params_file"]).expanduser()
    if not params_file.is_file():  # launch_ros would only warn, and the node would run without the user's limits
        raise FileNotFoundError(f"params_file {params_file} is not a file")
    folder, slash, _ = given["depth_topic"].removesuffix("/compressedDepth").rpartition("/")
    remappings = {
        "depth/image": given["depth_topic"],
        "depth/camera_info": given["camera_info_topic"] or f"{folder}{slash}camera_info",
        "target_mask": given["mask_topic"],
    }
    clock = {"use_sim_time": IfCondition(given["use_sim_time"]).evaluate(context)} if given["use_sim_time"] else {}
    overrides = {**clock, **({"use_mask": True} if given["mask_topic"] else {})}
    if given["target_frame"]:
        overrides["target_frame"] = ParameterValue(given["target_frame"], value_type=str)
    planner = Node(
        package=PACKAGE,
        executable="planner",
        name="grasp_planner",
        namespace=given["namespace"] or None,
        parameters=[params_file, overrides],
        remappings=[(name, topic) for name, topic in remappings.items() if topic],
        output="screen",
    )
    fixed_frame = given["fixed_frame"] or given["target_frame"]
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=given["namespace"] or None,
        arguments=["-d", str(CONFIG / "planner.rviz"), *(["-f", fixed_frame] if fixed_frame else [])],
        parameters=[clock],
        condition=IfCondition(given["rviz"]),
    )
    return [planner, rviz]


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, then start the nodes."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes)])
