"""Objects, scenes, a hand and a depth camera. The only importer of MuJoCo."""
