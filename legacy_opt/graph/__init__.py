"""TF1 graph mode on today's TensorFlow."""
