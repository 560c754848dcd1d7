"""Recovers the mathematics of Lambda layers and op layers as data. Nothing here runs what it reads."""
