"""Models that TensorFlow 2 trained without eager execution, or TensorFlow 1 with it."""

import numpy as np
from history_cases import told
from kit import on
from log_cases import TOKENS, ZEROS_AMONG


def _optimizers(k):
    """Those of Keras 2.11 never ran in a graph."""
    return getattr(k.keras.optimizers, "legacy", k.keras.optimizers)


def _told_the_mode(k):
    return {"hint": {"saved_by": "{} {}".format(told(k)["hint"]["saved_by"], k.stack.partition("-")[2])}}


@on("tf22-graph", "tf215-graph", "tf210-no-v2")
def logged_labels(k):
    """An accuracy that goes by the loss, on a masked output with several labels."""
    layers = [k.L.Embedding(5, 3, mask_zero=True, input_length=4), k.L.Dense(3, activation="sigmoid")]
    model = k.keras.models.Sequential(layers)
    metrics = ["accuracy", "mae", "kullback_leibler_divergence", "logcosh", "cosine_similarity"]
    model.compile(_optimizers(k).SGD(0.05), "binary_crossentropy", metrics, weighted_metrics=["mae"])
    t = k.random.randint(0, 2, (7, 4, 3)).astype("float32")
    return {"model": model, "x": TOKENS, "t": t, "fit": {"sample_weight": ZEROS_AMONG}}


@on("tf21-graph")
def clipping(k):
    """A `clipnorm` that this release ignored in eager execution."""
    optimizer = k.keras.optimizers.SGD(0.5, 0.5, clipnorm=0.3)
    return k.chain(3 * k.floats(4, 3), k.L.Dense(3), optimizer=optimizer, spec=_told_the_mode(k))


@on("tf115-eager")
def unused_clipping(k):
    """A `clipnorm` that this release applied in a graph."""
    return k.chain(3 * k.floats(4, 3), k.L.Dense(3), optimizer=k.keras.optimizers.SGD(0.5, 0.5, clipnorm=0.3))


@on("tf210-graph")
def identities(k):
    """In a graph, a Lambda that returns its input ends a mask, and hides a softmax from the loss."""
    tokens = k.Input((5,))
    steps = k.L.Embedding(5, 3, mask_zero=True)(tokens)
    sure = k.L.Activation("softmax")(k.L.Lambda(lambda x: 200 * x[:, 0])(steps))
    outputs = [k.L.GlobalAveragePooling1D()(k.L.Lambda(lambda x: x)(steps)), k.L.Lambda(lambda x: x)(sure)]
    model = k.keras.models.Model(tokens, outputs)
    model.compile(k.keras.optimizers.SGD(1e-4), ["mse", "categorical_crossentropy"])
    return {"model": model, "x": k.tokens(), "t": [k.floats(4, 3), np.eye(3, dtype="float32")[[0, 1, 2, 0]]]}


@on("tf24-compat.v1", "tf24-no-v2")
def frozen_statistics(k):
    """A frozen BatchNormalization, whose class in `compat.v1` trains on the statistics of the batch."""
    layers = k.L.Dense(3), k.L.BatchNormalization(trainable=False), k.L.Dense(2)
    return k.chain(k.floats(4, 3), *layers, spec=_told_the_mode(k))


@on("tf26-graph")
def checkpoint(k):
    """Only the names of the slots show the mode, in which a Lambda that returns its input ends a mask."""
    layers = k.L.Embedding(5, 3, mask_zero=True), k.L.Lambda(lambda x: x), k.L.GlobalAveragePooling1D()
    optimizer = {"class": "SGD", "kwargs": {"learning_rate": 0.05, "momentum": 0.5}}
    return k.chain(k.tokens(), *layers, container="checkpoint", spec={"optimizer": optimizer, "loss": "mse"})
