"""The experiment of the write-up that this planner comes from, on data like its author's."""
