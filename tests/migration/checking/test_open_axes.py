"""An input may leave a length open that a later layer fixes."""

import pytest
import tf_keras
from tf_keras import layers

import migration


def nested():
    inputs = tf_keras.Input((5, 4))
    return tf_keras.Model(inputs, layers.Dense(2)(layers.Flatten()(inputs)))


@pytest.mark.parametrize("fixing", [nested, lambda: layers.Reshape((2, 22))], ids=["nested model", "reshape"])
def test_the_check_finds_that_length(fixing, tmp_path):
    model = tf_keras.Sequential([layers.Embedding(7, 4), fixing(), layers.Dense(2)])
    model.compile("sgd", "mse")
    model.save(tmp_path / "model.h5")
    assert migration.convert(tmp_path / "model.h5", tmp_path / "model.keras").status == "verified"
