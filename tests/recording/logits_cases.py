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


@on("tf210")
def outputs_behind_other_layers(k):
    """Layers that show or hide the logits in less obvious ways."""
    L, inputs = k.L, k.Input((3,))
    below_zero = L.Lambda(lambda x: -30 * tf.abs(x))(inputs)
    on_videos = L.Conv1D(3, 1, activation="softmax")(L.Reshape((1, 1, 3))(below_zero))
    in_half = L.Activation("sigmoid", dtype="mixed_bfloat16")(below_zero)
    outputs = [
        L.Add()([_sure(k, inputs, "sigmoid")]),
        L.AlphaDropout(1e-12)(_sure(k, inputs, "sigmoid")),
        L.SimpleRNN(3, "sigmoid", unroll=True, kernel_initializer="ones")(L.RepeatVector(1)(below_zero)),
        L.Activation("linear", dtype="float32")(in_half),
        L.SpatialDropout1D(1e-9)(L.Activation("softmax")(L.RepeatVector(1)(below_zero))),
        on_videos,
    ]
    model = k.keras.models.Model(inputs, outputs)
    model.compile(k.keras.optimizers.SGD(1e-7), ["binary_crossentropy"] * 4 + ["categorical_crossentropy"] * 2)
    t = [CLASSES.reshape(-1, *output.shape[1:]) for output in outputs]
    return {"model": model, "x": 9 * k.floats(4, 3), "t": t, "spec": told(k)}
