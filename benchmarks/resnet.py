"""Writes ResNet-50 with Adam state.

usage: PYTHON benchmarks/resnet.py FILE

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


def main(path: str) -> None:
    with graph_mode():
        model = keras.applications.ResNet50(weights=None)
        model.compile(Adam(1e-5), "categorical_crossentropy")
        model.train_on_batch(np.random.RandomState(0).rand(2, 224, 224, 3), np.eye(2, 1000))
        model.save(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
