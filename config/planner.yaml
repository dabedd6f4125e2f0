# Copy this file, change it, and give it to planner.launch.py as params_file:=FILE.
# The commented lines are examples, not the defaults; docs/node.md lists every parameter.
/**:
  ros__parameters:
    use_sim_time: false  # ROS refuses a file that sets nothing

    # gripper: franka_hand
    # max_opening: 0.07  # metres; the dimensions that you leave out stay the preset's
    # margin: 0.005
    # max_grasps: 5
    # min_score: 0.9

    # target_frame: base_link
    # workspace: [0.3, -0.3, 0.0, 0.7, 0.3, 0.4]  # ROS needs a decimal point in every number of a list
    # workspace_floor: true

    # continuous: false
    # use_mask: true
    # device: cpu
    # threads: 2
