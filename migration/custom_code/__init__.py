"""Runs the old layers, losses and optimizers that a user supplies inside Keras 3 objects."""
