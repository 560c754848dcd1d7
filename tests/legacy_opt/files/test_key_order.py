"""Dictionaries in `compile` for outputs that are no flat list. TensorFlow 2.2, 2.4, 2.10 and 2.15 gave these orders."""

import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration

X = np.ones((2, 1), "float32")


def saved(folder, shape, **compiled):
    """Layer `z` gives 2 and layer `y` gives 3, so against 0 their squared errors are 4 and 9."""
    x = tf_keras.Input((1,))
    ends = [
        tf_keras.layers.Dense(1, name=name, kernel_initializer=tf_keras.initializers.Constant(value))(x)
        for name, value in (("z", 2), ("y", 3))
    ]
    model = tf_keras.Model(x, shape(*ends))
    model.compile(tf_keras.optimizers.legacy.SGD(), **{"loss": "mse", **compiled})
    model.save(folder / "old.h5")
    return folder / "old.h5"


@pytest.mark.parametrize("load", [migration.load_model, legacy_opt.load_model])
@pytest.mark.parametrize(
    ("shape", "compiled", "loss"),
    [
        (lambda z, y: [z, y], {"loss_weights": {"z": 10, "y": 100}}, 940),
        (lambda z, y: {"y": z, "z": y}, {"loss_weights": {"z": 10, "y": 100}}, 490),
        (lambda z, y: {"a": z, "b": y}, {"loss_weights": {"z": 10, "y": 100}}, 13),
        (lambda z, y: {"za": z, "zb": y}, {"loss_weights": {"z": 10, "y": 100}}, 490),
        (lambda z, y: [[z], y], {"loss": {"z": "mse", "y": "mae"}}, 2 + 9),
        (lambda z, y: [{"k": z}, y], {"loss": [{"k": "mae"}, "mse"]}, 2 + 9),
        (lambda z, y: {"k": [z, y]}, {"loss_weights": {"k": [10, 100]}}, 940),
    ],
)
def test_which_output_each_item_reaches(shape, compiled, loss, load, tmp_path):
    model = load(saved(tmp_path, shape, **compiled))
    assert model.test_on_batch(X, shape(0 * X, 0 * X), return_dict=True)["loss"] == pytest.approx(loss)


def test_a_loss_that_the_user_gives_goes_by_name(tmp_path):
    source = saved(tmp_path, lambda z, y: [[z], y], loss={"z": "mse", "y": "mse"})
    model = migration.load_model(source, loss={"z": "mse", "y": "mae"})
    assert model.test_on_batch(X, [[0 * X], 0 * X], return_dict=True)["loss"] == pytest.approx(4 + 3)
