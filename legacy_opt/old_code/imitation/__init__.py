"""Old releases of Keras, imitated on tf_keras."""
