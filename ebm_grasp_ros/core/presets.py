"""Hands that can be chosen by name, with their stock fingertips.

Each box is the extent, rounded up, of the meshes in the hand's description over its whole stroke. A finger is therefore
as thick as its thickest part in front of the palm box. docs/grippers.md lists the sources.
"""

from ebm_grasp_ros.core.gripper import Gripper

PRESETS = {
    "default": Gripper(),
    "franka_hand": Gripper(  # poses are of <arm>_hand_tcp
        max_opening=0.080,
        finger_thickness=0.026,
        finger_width=0.022,
        finger_length=0.046,
        palm_length=0.208,
        palm_width=0.064,
        palm_height=0.093,
        wrist_width=0.090,
        tool_offset=0.0095,
    ),
    "robotiq_2f_85": Gripper(  # poses are of robotiq_85_base_link
        max_opening=0.085,
        finger_thickness=0.030,
        finger_width=0.029,
        finger_length=0.044,
        tip_advance=0.0135,
        palm_length=0.153,
        palm_width=0.076,
        palm_height=0.120,
        tool_offset=0.1631,
        tool_yaw_deg=90.0,
    ),
    "robotiq_2f_140": Gripper(  # poses are of robotiq_140_base_link
        max_opening=0.140,
        finger_thickness=0.030,
        finger_width=0.027,
        finger_length=0.060,
        tip_advance=0.0235,
        palm_length=0.203,
        palm_width=0.076,
        palm_height=0.174,
        tool_offset=0.2333,
    ),
    "robotiq_hand_e": Gripper(  # poses are of hand_e_base_link, which another description calls robotiq_hande_link
        max_opening=0.050,
        finger_thickness=0.011,
        finger_width=0.021,
        finger_length=0.038,
        palm_length=0.077,
        palm_width=0.077,
        palm_height=0.108,
        tool_offset=0.1455,
        tool_yaw_deg=90.0,
    ),
}
