"""The `ebm-grasp` command: one module for each verb."""
