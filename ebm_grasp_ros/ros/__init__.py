"""The ROS 2 node. The only importer of rclpy and messages."""
