"""Frames, cameras, grippers, grasps, settings and errors. Imports numpy only."""
