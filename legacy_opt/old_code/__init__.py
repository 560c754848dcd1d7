"""Imports unmodified Keras 2 and TensorFlow 1 source, with the names that it expects."""
