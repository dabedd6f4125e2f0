"""Any planner clears simulated scenes; and how long everything takes."""
