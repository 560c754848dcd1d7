"""Optimizers that drive another optimizer."""
