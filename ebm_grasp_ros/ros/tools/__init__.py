"""Programs around the node: a stand-in camera, the demo, a subscriber example and a benchmark."""
