"""Energies, descent and model files."""
