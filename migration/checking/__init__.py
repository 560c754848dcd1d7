"""Runs the original and the converted model side by side."""
