"""Writes a Keras 2 checkpoint with Adam state.

usage: PYTHON benchmarks/checkpoints.py FILE resnet | FILE dense LAYERS WIDTH

It runs on today's libraries, and on Keras 2.2.4 with Python 3.7.
"""

import contextlib
import sys

import numpy as np

if sys.version_info < (3, 11):  # noqa: UP036
    import keras

    Adam, graph_mode = keras.optimizers.Adam, contextlib.nullcontext
else:
    import tf_keras as keras

    from legacy_opt import Adam, graph_mode


def dense(layers: str, width: str) -> keras.Model:
    """In branches of ten, as Keras itself cannot build a chain of a thousand within Python's recursion limit."""
    inputs, ends = keras.Input((int(width),)), []
    for index in range(int(layers)):
        layer = keras.layers.Dense(int(width), activation="tanh", kernel_initializer="identity")
        ends.append(layer(ends.pop() if index % 10 else inputs))
    return keras.Model(inputs, keras.layers.Average()(ends) if len(ends) > 1 else ends[0])


def main(path: str, kind: str, *sizes: str) -> None:
    eagerly = kind == "dense" and int(sizes[0]) > 10 and sys.version_info >= (3, 11)  # Such a graph takes minutes.
    with contextlib.nullcontext() if eagerly else graph_mode():
        model = keras.applications.ResNet50(weights=None) if kind == "resnet" else dense(*sizes)
        if eagerly:
            model.compile(keras.optimizers.legacy.Adam(1e-5), "mse", run_eagerly=True)
        else:
            model.compile(Adam(1e-5), "categorical_crossentropy" if kind == "resnet" else "mse")
        random = np.random.RandomState(0)
        model.train_on_batch(random.rand(2, *model.input_shape[1:]), np.eye(2, model.output_shape[1]))
        model.save(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
