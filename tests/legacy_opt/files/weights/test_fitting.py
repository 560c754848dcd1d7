"""Weights that do not fit their architecture."""

import json
import shutil

import h5py
import numpy as np
import pytest
import tf_keras

import migration
from tests.support.cases import Case
from tests.support.refusals import assert_refused

H5, JSON, CHECKPOINT = Case("k224-adam"), Case("k231-json-functional"), Case("tf210-lars")


def test_weights_of_another_model(out):
    assert_refused(JSON.source, out, "do not fit", weights=H5.source)
    assert_refused(JSON.source, out, "do not fit", weights=CHECKPOINT.arguments["weights"])


@pytest.mark.parametrize(("value", "cause"), [(None, "missing"), (np.zeros((4, 5), "float32"), r"shape \(4, 4\)")])
def test_a_missing_or_misshapen_array(tmp_path, out, value, cause):
    path = shutil.copyfile(H5.source, tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:
        del file["model_weights/second/second/kernel:0"]
        if value is not None:
            file["model_weights/second/second/kernel:0"] = value
    assert_refused(path, out, cause)


def test_a_nested_model_may_run_on_another_length_than_it_declares(tmp_path):
    """Older releases ran such a model. tf_keras does not, so the declared length is edited in."""
    layers = tf_keras.layers
    base = tf_keras.Sequential([layers.Conv1D(2, 3, input_shape=(9, 4))])
    model = tf_keras.Sequential([tf_keras.Input((9, 4)), base, layers.Flatten(), layers.Dense(1)])
    model.save_weights(tmp_path / "weights.h5")
    config = json.loads(model.to_json())
    inner = config["config"]["layers"][1]["config"]["layers"]
    del inner[0]  # They saved no InputLayer.
    inner[0]["config"]["batch_input_shape"] = [None, 5, 4]
    (tmp_path / "model.json").write_text(json.dumps(config))
    x = np.ones((1, 9, 4), "float32")
    converted = migration.load_model(tmp_path / "model.json", weights=tmp_path / "weights.h5")
    np.testing.assert_allclose(converted(x), model(x), atol=1e-5)
