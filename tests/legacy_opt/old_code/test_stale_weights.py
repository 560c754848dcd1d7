"""Under `--build`, the file's weights go into a new model, and not into those that the script made."""

import numpy as np
import pytest

import migration
from tests.support.writing import written

SCRIPT = """
import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import backend as K

head = keras.layers.Dense(2, name="head")
net = keras.Sequential([keras.layers.Dense(2, input_shape=(2,), name="features")])
model = keras.Sequential([keras.Input(2), {layer}head])
{top}

def own(t, y):
    return K.mean(K.square(y - t) * {factor})

model.compile("sgd", {loss})
"""
AGENT = """
class Agent:
    def __init__(self):
        self.model, self.scale = model, 2

    def own(self, t, y):
        return K.mean(K.square(y - t) * {})
"""
ONES = "net.set_weights([np.ones((2, 2)), np.ones(2)])"


def problems(folder, top="", factor="1", loss="own", layer=""):
    dense = {"class_name": "Dense", "config": {"name": "head", "units": 2, "batch_input_shape": [None, 2]}}
    script = SCRIPT.format(top=top, factor=factor, loss=loss, layer=layer)
    path, code = written(folder, "2.10.0", [dense], "own", script, [np.eye(2), np.ones(2)])
    report = migration.convert(path, folder / "new.keras", build=f"{code}:model", verify=False)
    return " ".join(report.problems)


@pytest.mark.parametrize(
    ("top", "factor", "cause"),
    [
        ("", "K.sum(model.layers[0].kernel)", "reads weights through `model`"),
        ("", "head(y)", "reads weights through `head`"),
        ("bias = head.bias", "bias", "reads weights through `bias`"),
        ("size = K.sum(K.square(head.kernel))", "size", "reads weights through `size`"),
        ("size = tf.function(lambda: K.sum(head.kernel))()", "size", "reads weights through `size`"),
        ("size = sum(tf.data.Dataset.range(3).map(lambda n: tf.cast(n, 'float32')))", "size", None),
        ("size = tf.shape(head.kernel)[0]", "K.cast(size, 'float32')", None),
        ("shares = K.constant([1, 2]) / 3", "shares", None),
        ("", "net(y)", "A loss or metric uses `net`, whose weights are still random"),
        (ONES, "net(y)", None),
    ],
)
def test_what_a_loss_reads(tmp_path, top, factor, cause):
    found = problems(tmp_path, top, factor)
    assert cause in found if cause else not found
    assert "A layer uses" not in found


@pytest.mark.parametrize(("factor", "is_reported"), [("self.scale", False), ("self.model(y)", True)])
def test_a_loss_that_is_a_method_of_what_holds_the_model(tmp_path, factor, is_reported):
    found = problems(tmp_path, AGENT.format(factor), loss="Agent().own")
    assert "reads weights through `model`" in found if is_reported else not found


def test_a_layer_that_calls_another_network(tmp_path):
    found = problems(tmp_path, layer="keras.layers.Lambda(lambda x: net(x)), ")
    assert "A layer uses `net`, whose weights are still random" in found
