"""Scripts for `--build`, and the weights of their models, in the current folder."""

import textwrap
import zipfile
from pathlib import Path

import h5py
import numpy as np
import tensorflow as tf
import tf_keras

import migration

X, T = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3), np.linspace(0, 1, 8, dtype="float32").reshape(4, 2)
HEAD = "import numpy as np, tensorflow as tf\nfrom tensorflow import keras\nL, K = keras.layers, keras.backend\n"
PLAIN = "keras.Sequential([L.Dense(4, 'tanh', input_shape=(3,)), L.Dense(2)])"
TOLD = {"saved_by": "tensorflow==2.22"}


def write(source, name="own.py"):
    Path(name).write_text(HEAD + textwrap.dedent(source))


def trained(source, path="weights.h5", x=X):
    """Writes `source`, and the weights of what its `build` gives."""
    write(source)
    names = {"np": np, "tf": tf, "keras": tf_keras, "L": tf_keras.layers, "K": tf_keras.backend}
    exec(textwrap.dedent(source), names)
    model = names["build"]()
    model(x)
    model.set_weights(
        [w + np.random.default_rng(i).uniform(0, 0.5, w.shape) for i, w in enumerate(model.get_weights())]
    )
    if model.optimizer:
        model.train_on_batch(x, T)
    model.save_weights(path)
    return model


def write_weights(version, layer, arrays):
    with h5py.File("weights.h5", "w") as file:
        file.attrs.update(keras_version=version, backend="tensorflow", layer_names=[layer])
        file.create_group(layer).attrs["weight_names"] = list(arrays)
        file[layer].update(arrays)


def assert_converts(build, model, source="weights.h5", x=X, **options):
    report = migration.convert(source, "out.keras", build=build, force=True, **options)
    assert report.status == ("verified" if options.get("verify", True) else "unchecked"), report
    names = {}
    exec("\n".join(report.open_with), names)
    np.testing.assert_allclose(names["model"](x), model(x), atol=1e-5)
    return names["model"]


def took_code():
    return "modern_opt.translated>" in zipfile.Path("out.keras", "config.json").read_text()
