"""Writes the `.keras` file, and puts it in place without ever losing another."""
