"""Saturated outputs, where it shows whether a cross-entropy found their logits."""

import numpy as np
from history_cases import told
from kit import on, tf

CLASSES = np.eye(3, dtype="float32")[[0, 1, 2, 0]]


def _sure(k, inputs, activation):
    """A sigmoid is sure only of 0, since near 1 the clipped loss is mostly rounding."""
    scaling = k.L.Lambda((lambda x: -30 * tf.abs(x)) if activation == "sigmoid" else (lambda x: 30 * x))
    return k.L.Activation(activation)(scaling(k.L.Dense(3)(inputs)))


@on("tf115", "tf21", "tf22", "tf215")
def outputs_handed_on(k):
    """Each through something that changes no value, as for giving an output a name."""
    L, inputs, nested = k.L, k.Input((3,)), k.keras.models.Sequential
    endings = [
        ("softmax", L.Lambda(lambda x: x)),
        ("sigmoid", L.Lambda(lambda x: x)),
        ("softmax", L.Lambda(lambda x: tf.identity(x))),
        ("softmax", lambda x: L.Lambda(lambda pair: pair[1])([inputs, x])),
        ("softmax", L.Layer()),
        ("softmax", nested([L.Activation("linear")])),
        ("sigmoid", nested([L.Dropout(1e-9)])),
    ]
    outputs = [ending(_sure(k, inputs, activation)) for activation, ending in endings]
    losses = [("binary" if activation == "sigmoid" else "categorical") + "_crossentropy" for activation, _ in endings]
    model = k.keras.models.Model(inputs, outputs)
    model.compile(k.keras.optimizers.SGD(1e-5), losses)
    return {"model": model, "x": 9 * k.floats(4, 3), "t": [CLASSES] * len(outputs), "spec": told(k)}
