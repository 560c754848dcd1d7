"""Describes any old Keras file as plain data, without TensorFlow, and without running any of it."""
