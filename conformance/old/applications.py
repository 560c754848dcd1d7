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


def main(library: str, folder: str, *names: str) -> None:
    keras = importlib.import_module("keras") if library == "keras" else importlib.import_module("tensorflow").keras
    for name in names or sorted(name for name in dir(keras.applications) if name[0].isupper()):
        keras.backend.clear_session()
        model = _smallest(getattr(keras.applications, name))
        x = np.random.RandomState(0).uniform(0, 255, (2, *model.input_shape[1:])).astype("float32")
        with _reading_at_once(keras, model):
            model.save(os.path.join(folder, "model.h5"))
        np.savez(os.path.join(folder, "numbers.npz"), x=x, y=model.predict_on_batch(x))
        print(name, flush=True)
        sys.stdin.readline()


if __name__ == "__main__":
    main(*sys.argv[1:])
