"""Contours, pictures and tables, as arrays and text. Imports numpy, OpenCV and Pillow only."""
