"""Converts many files, or a whole folder tree."""
