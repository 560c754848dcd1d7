"""Losses and metrics on outputs that are sure, unscaled or out of range."""

import numpy as np
from history_cases import side_by_side, told
from kit import on


@on("tf210", "tf215")
def ignored_class(k):
    """`ignore_class` after a softmax that is sure and wrong, with a mask and without."""
    tokens = k.Input((5,))
    outputs = [
        k.L.Softmax()(k.L.Lambda(lambda x: 90 * x)(k.L.Embedding(5, 3)(tokens))),
        k.L.Dense(3, activation="softmax")(k.L.Embedding(5, 3, mask_zero=True)(tokens)),
        k.L.Dense(3)(k.L.Embedding(5, 3, mask_zero=True)(tokens)),
    ]
    losses = [k.keras.losses.SparseCategoricalCrossentropy(logits, ignore_class=1) for logits in (False, False, True)]
    measured = 1 if k.stack == "tf210" else 2  # There, this metric fails on a mask.
    metrics = [[k.keras.metrics.SparseCategoricalCrossentropy(ignore_class=1)] * (i < measured) for i in range(3)]
    t, optimizer = [k.random.randint(0, 3, (4, 5))] * 3, k.keras.optimizers.legacy.SGD(1e-4)
    return side_by_side(k, tokens, outputs, k.tokens(), losses, t, optimizer=optimizer, metrics=metrics, fit={})


@on("tf20", "tf21")
def sure_beside_weighted_metrics(k):
    """Cross-entropies of outputs that are sure and wrong, in a model with a weighted metric."""
    inputs, t = k.Input((3,)), np.eye(2, dtype="float32")[[0, 1, 1, 0, 0, 0]]
    sure = k.L.Lambda(lambda x: 1000 * x)(k.L.Dense(2)(inputs))
    model = k.keras.models.Model(inputs, [k.L.Activation(name)(sure) for name in ("softmax", "sigmoid")])
    losses = ["categorical_crossentropy", "binary_crossentropy"]
    model.compile(
        k.keras.optimizers.SGD(1e-8), losses, weighted_metrics={model.output_names[0]: ["categorical_crossentropy"]}
    )
    return k.finish(model, k.floats(6, 3), loss=None, t=[t, np.ones_like(t)], fit={}, spec=told(k))


@on("tf21")
def clipped_above_one(k):
    """A binary cross-entropy of outputs above 1, whose value depends on how a graph groups `1 - p + 1e-7`."""
    return k.chain(
        k.floats(4, 3), k.L.Dense(2), k.L.Lambda(lambda x: x + 99), loss="binary_crossentropy", t=np.eye(4, 2)
    )


@on("k224", "k224-theano")
def unscaled_classes(k):
    """A sparse cross-entropy of outputs that are no probabilities."""
    t = k.random.randint(0, 3, (4, 2, 1))
    return k.chain(k.floats(4, 2, 3), k.L.Dense(3, activation="softplus"), loss="sparse_categorical_crossentropy", t=t)


@on("tf115")
def cosine_along_steps(k):
    """The cosine loss without its minus sign, along another axis and summed."""
    loss = k.keras.losses.CosineSimilarity(axis=1, reduction="sum")
    return k.chain(k.floats(4, 3, 2), k.L.Dense(2), loss=loss, spec=told(k))


@on("k224", "k224-theano")
def saturated_sigmoids(k):
    """Categorical accuracies of sigmoids that all round to 1."""
    inputs = k.Input((3,))
    logits = k.L.Lambda(lambda x: 40 + x)(k.L.Dense(6)(inputs))
    outputs = [k.L.Activation("sigmoid")(logits) for _ in range(2)]
    labels = k.random.randint(3, 6, (24, 1))  # Never the first.
    losses, t = ["mse", "sparse_categorical_crossentropy"], [np.eye(6, dtype="float32")[labels[:, 0]], labels]
    options = {"optimizer": "sgd", "metrics": ["accuracy"], "fit": {}}
    return side_by_side(k, inputs, outputs, k.floats(24, 3), losses, t, **options)
