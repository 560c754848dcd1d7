"""Saves each model of `keras.applications` at a small size, with what it predicts.

usage: OLD_PYTHON applications.py LIBRARY FOLDER [NAME...]

It prints the name of each, and waits for a line before it makes the next, since all together would fill a disk.
"""

import importlib
import os
import sys

import numpy as np

_SIZES = (32, 75)


def _smallest(make):  # type: ignore[no-untyped-def]
    try:
        return make(weights=None, include_top=False, input_shape=(_SIZES[0], _SIZES[0], 3))
    except ValueError:
        return make(weights=None, include_top=False, input_shape=(_SIZES[1], _SIZES[1], 3))


def _quick_session() -> object:
    """Saving runs the session once for each layer, and each run would optimize the whole graph."""
    tf = importlib.import_module("tensorflow")
    config = tf.ConfigProto()
    config.graph_options.place_pruned_graph = True
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return tf.Session(config=config)


def main(library: str, folder: str, *names: str) -> None:
    keras = importlib.import_module("keras") if library == "keras" else importlib.import_module("tensorflow").keras
    for name in names or sorted(name for name in dir(keras.applications) if name[0].isupper()):
        keras.backend.clear_session()
        if library == "keras":
            keras.backend.set_session(_quick_session())
        model = _smallest(getattr(keras.applications, name))
        x = np.random.RandomState(0).uniform(0, 255, (2, *model.input_shape[1:])).astype("float32")
        model.save(os.path.join(folder, "model.h5"))
        np.savez(os.path.join(folder, "numbers.npz"), x=x, y=model.predict_on_batch(x))
        print(name, flush=True)
        sys.stdin.readline()


if __name__ == "__main__":
    main(*sys.argv[1:])
