"""A user's functions for Lambda layers, which Keras gave more than the inputs."""

from tensorflow.keras import backend as K


def positive_steps(x, mask):
    return K.greater(x[..., 0], 0)


def weighted_sum(x, mask=None, training=None):
    weights = 1.0 if mask is None else K.expand_dims(K.cast(mask, "float32"))
    total = K.sum(x * weights, 1)
    return K.in_train_phase(total * 2, total, training=training)
