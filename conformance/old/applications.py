"""Saves each model of `keras.applications` at a small size, with what it predicts.

usage: OLD_PYTHON applications.py LIBRARY FOLDER [NAME...]

It prints the name of each, and waits for a line before it makes the next, since all together would fill a disk.
"""

import importlib
import os
import sys
from unittest import mock

import numpy as np

_SIZES = (32, 75)


def _smallest(make):  # type: ignore[no-untyped-def]
    try:
        return make(weights=None, include_top=False, input_shape=(_SIZES[0], _SIZES[0], 3))
    except ValueError:
        return make(weights=None, include_top=False, input_shape=(_SIZES[1], _SIZES[1], 3))


def _reading_at_once(keras, model):  # type: ignore[no-untyped-def]
    """Saving would run the session once for each layer, which takes a second each time in a large graph."""
    values = dict(zip(map(id, model.weights), keras.backend.batch_get_value(model.weights)))
    return mock.patch.object(keras.backend, "batch_get_value", lambda weights: [values[id(w)] for w in weights])


def _calm(model, x):  # type: ignore[no-untyped-def]
    """Without training, the deepest models are chaotic: the last digit of an input changes all of the output."""
    scales = [layer for layer in model.layers if getattr(layer, "moving_variance", None) is not None]
    while True:
        y, nudged = model.predict_on_batch(x), model.predict_on_batch(np.nextafter(x, np.float32(256)))
        if not scales or np.abs(y - nudged).max() <= 1e-4 * np.abs(y).max():
            return
        for layer in scales:
            layer.set_weights([*layer.get_weights()[:-1], layer.get_weights()[-1] * 2])


def main(library: str, folder: str, *names: str) -> None:
    keras = importlib.import_module("keras") if library == "keras" else importlib.import_module("tensorflow").keras
    for name in names or sorted(name for name in dir(keras.applications) if name[0].isupper()):
        keras.backend.clear_session()
        model = _smallest(getattr(keras.applications, name))
        x = np.random.RandomState(0).uniform(0, 255, (2, *model.input_shape[1:])).astype("float32")
        _calm(model, x)
        with _reading_at_once(keras, model):
            model.save(os.path.join(folder, "model.h5"))
        np.savez(os.path.join(folder, "numbers.npz"), x=x, y=model.predict_on_batch(x))
        print(name, flush=True)
        sys.stdin.readline()


if __name__ == "__main__":
    main(*sys.argv[1:])
