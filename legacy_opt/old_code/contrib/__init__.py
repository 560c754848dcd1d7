"""The parts of `tf.contrib` that scripts for Keras imported."""
