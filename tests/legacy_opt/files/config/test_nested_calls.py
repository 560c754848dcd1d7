"""tf.keras 1.15 to 2.10 saved the calls of a model with numbered outputs by their order as numbers."""

import keras
import numpy as np
import pytest

import migration

X = np.ones((2, 3), "float32")
SOURCE = """
import tf_keras
from tf_keras import layers

def build():
    image, x = tf_keras.Input((3,)), tf_keras.Input((3,))
    levels = tf_keras.Model(image, {{key: layers.Dense(2)(image) for key in {}}})(x)
    return tf_keras.Model(x, layers.subtract(list(levels.values())))
"""


def saved(folder, keys):
    names = {}
    (folder / "own.py").write_text(SOURCE.format(keys))
    exec(SOURCE.format(keys), names)
    model = names["build"]()
    model.save(folder / "model.h5")
    return model


@pytest.mark.parametrize("keys", [(8, 16), ("8", "16")])
def test_numbers_that_sort_otherwise_as_text_are_a_gap_that_the_code_closes(tmp_path, out, keys):
    model = saved(tmp_path, keys)
    (gap,) = migration.inspect(tmp_path / "model.h5").gaps
    assert "have the keys 8, 16" in gap
    assert migration.convert(tmp_path / "model.h5", out, build=f"{tmp_path / 'own.py'}:build").status == "verified"
    np.testing.assert_allclose(keras.saving.load_model(out)(X), model(X), atol=1e-6)


def test_numbers_that_sort_alike_are_none(tmp_path):
    saved(tmp_path, (3, 4))
    assert migration.inspect(tmp_path / "model.h5").gaps == []
