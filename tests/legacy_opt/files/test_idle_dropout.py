"""In training, TensorFlow 2.1 and 2.10 found the logits behind a `Dropout(0.0)`, and 2.2 did not."""

import pytest
import tf_keras
from tf_keras import layers

import migration


def problems(folder, *, rate=0.0, activation="softmax", loss="categorical_crossentropy"):
    model = tf_keras.Sequential([layers.Dense(3, activation, input_shape=(3,)), layers.Dropout(rate, name="idle")])
    model.compile("sgd", loss)
    model.save(folder / "model.h5")
    return migration.convert(folder / "model.h5", folder / "model.keras", verify=False).problems


def test_it_is_a_gap_between_a_softmax_and_its_crossentropy(tmp_path):
    (problem,) = problems(tmp_path)
    assert "'idle' drops nothing" in problem


@pytest.mark.parametrize("other", [{"rate": 0.1}, {"activation": "relu"}, {"loss": "mse"}], ids=str)
def test_it_is_none_elsewhere(other, tmp_path):
    assert not problems(tmp_path, **other)
