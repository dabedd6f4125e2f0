"""Data generation, training and benchmarks for ebm_grasp_ros."""
