"""Data sets on disk, and the training examples derived from them."""
