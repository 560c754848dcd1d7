"""Nested models that were called on something else than they declare. tf_keras refuses that, so it is edited in."""

import json

import numpy as np
import pytest
import tf_keras
from tf_keras import layers

import legacy_opt
import migration

X = np.random.default_rng(0).normal(size=(2, 9, 4)).astype("float32")


def saved(folder, inner, *, outer_shape, inner_shape):
    """A model that runs `inner` on (9, 4). Its file declares these shapes instead."""
    entry = tf_keras.Input((9, 4))
    model = tf_keras.Sequential([tf_keras.Input((9, 4)), tf_keras.Model(entry, inner(entry), name="base")])
    model.save_weights(folder / "weights.h5")
    config = json.loads(model.to_json())
    first, base = config["config"]["layers"]
    first["config"]["batch_input_shape"] = [None, *outer_shape]
    base["config"]["layers"][0]["config"]["batch_input_shape"] = [None, *inner_shape]
    (folder / "model.json").write_text(json.dumps(config))
    return model


def opened(folder, load):
    return load(folder / "model.json", weights=folder / "weights.h5")


@pytest.mark.parametrize("load", [migration.load_model, legacy_opt.load_model])
@pytest.mark.parametrize("outer_shape", [(9, 4), (None, 4)])
def test_a_nested_model_runs_on_another_length_than_it_declares(tmp_path, load, outer_shape):
    model = saved(tmp_path, layers.Conv1D(2, 3), outer_shape=outer_shape, inner_shape=(5, 4))
    np.testing.assert_allclose(opened(tmp_path, load)(X), model(X), atol=1e-5)


def test_a_nested_model_keeps_the_sizes_that_its_weights_need(tmp_path):
    model = saved(tmp_path, lambda x: layers.Dense(2)(layers.Flatten()(x)), outer_shape=(None, 4), inner_shape=(9, 4))
    converted = opened(tmp_path, migration.load_model)
    assert converted.get_layer("base").input_shape == (None, 9, 4)
    np.testing.assert_allclose(converted(X), model(X), atol=1e-5)


def test_the_outermost_model_still_checks_its_input(tmp_path):
    saved(tmp_path, layers.Conv1D(2, 3), outer_shape=(5, 4), inner_shape=(9, 4))
    with pytest.raises(ValueError, match="incompatible"):
        opened(tmp_path, legacy_opt.load_model)(X)
