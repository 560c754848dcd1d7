"""What a script did to its model from outside. On the real stacks, each reported line made the saved model another."""

import numpy as np
import pytest

import migration
from tests.support.writing import written

PENALTY = {"class_name": "L1L2", "config": {"l1": 0.0, "l2": 0.5}}
CONFIG = {"name": "head", "units": 2, "batch_input_shape": [None, 2], "activation": "tanh"}
DENSE = {"class_name": "Dense", "config": CONFIG | {"kernel_regularizer": PENALTY}}
HEAD = "from tensorflow import keras\ndef change(model, layer, new):\n    "


def problems(folder, version, code, **options):
    path, code = written(folder, version, [DENSE], "mse", code, [np.eye(2), np.zeros(2)])
    return " ".join(migration.convert(path, folder / "new.keras", code=[code], verify=False, **options).problems)


@pytest.mark.parametrize(
    ("version", "line", "cause"),
    [
        ("2.10.0", "layer.add_loss(lambda: new(layer.kernel))", "Line 3 of own.py adds a loss from outside"),
        ("2.2.4", "model.add_loss(new(layer.output))", "adds a loss from outside"),
        ("2.10.0", "layer.kernel_regularizer = new", "sets a layer's `kernel_regularizer`"),
        ("2.10.0", "setattr(layer, 'kernel_regularizer', new)", "sets a layer's `kernel_regularizer`"),
        ("2.10.0", "layer.kernel_regularizer = new; keras.models.model_from_json(model.to_json())", None),
        ("2.10.0", "layer.bias_regularizer = new", None),
        ("2.2.4", "layer.activation = new", "sets a layer's `activation`"),
        ("2.10.0", "layer.activation = new", None),
        ("2.2.4", "layer.activity_regularizer = None", "sets a layer's `activity_regularizer`"),
        ("2.2.4", "new.config.activation = 'relu'", None),
        ("2.10.0", "self.add_loss(new)", None),
        ("2.10.0", "model.call = tf.function(model.call)", None),
        ("2.10.0", "new(get_gradients=layer)", None),
        ("2.10.0", "layer.call = new", "gives an object another `call`"),
        ("2.10.0", "layer.supports_masking = True", None),
        ("2.10.0", "model.train_step = new", "gives an object another `train_step`"),
        ("2.2.4", "model.optimizer.get_gradients = new", "gives an optimizer its own `get_gradients`"),
        ("2.10.0", "keras.optimizers.SGD(gradient_transformers=[new])", "its own `gradient_transformers`"),
        ("2.10.0", "keras.optimizers.SGD(gradient_transformers=None)", None),
    ],
)
def test_a_change_that_saving_missed(tmp_path, version, line, cause):
    found = problems(tmp_path, version, HEAD + line)
    assert cause in found if cause else not found


def test_a_layer_may_add_losses(tmp_path):
    code = "from tensorflow import keras\nclass Own(keras.layers.Layer):\n    def call(self, x): self.add_loss(x)"
    assert not problems(tmp_path, "2.10.0", code)


def test_a_lost_loss_is_none_to_a_model_that_is_not_compiled(tmp_path):
    assert not problems(tmp_path, "2.2.4", HEAD + "model.add_loss(new)", keep_optimizer=False)


@pytest.mark.parametrize(("owner", "is_reported"), [("model.layers[1]", True), ("new.agent", False)])
def test_a_number_that_other_objects_have_too(tmp_path, owner, is_reported):
    dropout = {"class_name": "Dropout", "config": {"name": "drop", "rate": 0.5, "batch_input_shape": [None, 2]}}
    path, code = written(tmp_path, "2.2.4", [dropout], "mse", f"{HEAD}{owner}.rate = 0.5")
    found = " ".join(migration.convert(path, tmp_path / "new.keras", code=[code], verify=False).problems)
    assert ("sets a layer's `rate`" in found) == is_reported


@pytest.mark.parametrize(
    ("call", "is_lost"),
    [
        ("Activation('relu', activity_regularizer='l2')", True),
        ("Activation('relu', activity_regularizer=None)", False),
        ("Flatten(activity_regularizer='l2')", False),
    ],
)
def test_an_activity_penalty_that_the_class_did_not_save(tmp_path, call, is_lost):
    layer = {
        "class_name": "Activation",
        "config": {"name": "act", "activation": "relu", "batch_input_shape": [None, 2]},
    }
    path, code = written(tmp_path, "2.10.0", [layer], "mse", f"{HEAD}keras.layers.{call}")
    found = migration.convert(path, tmp_path / "new.keras", code=[code], verify=False).problems
    assert any("which that class did not save" in problem for problem in found) is is_lost
