"""Habits of old scripts under `--build`. The expected numbers are plain arithmetic on the stored weights."""

import contextlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import tf_keras

import legacy_opt

X = np.linspace(-1, 1, 8, dtype="float32").reshape(4, 2)
KERNEL = np.array([[1, 2], [3, -1]], "float32")
HEAD = """
import keras
L, K, Model, Sequential = keras.layers, keras.backend, keras.models.Model, keras.models.Sequential
x, dense = L.Input((2,)), L.Dense(2, use_bias=False, input_shape=(2,))
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def built(lines, version="2.2.4", arrays=(KERNEL,), **options):
    Path("own.py").write_text(HEAD + lines)
    with h5py.File("weights.h5", "w") as file:
        file.attrs.update(keras_version=version, backend="tensorflow", layer_names=["first"])
        named = {f"first/weight_{place}:0": array for place, array in enumerate(arrays)}
        file.create_group("first").attrs["weight_names"] = list(named)
        file["first"].update(named)
    return legacy_opt.load_model("weights.h5", build="own.py:model", **options)


@pytest.mark.parametrize("removal", ["base.layers.pop()", "del base.layers[-1:]"])
@pytest.mark.parametrize(("version", "last"), [("2.2.4", lambda y: y), ("2.10.0", np.tanh)])
def test_popping_the_list_of_layers_takes_the_head_off_where_it_did(version, last, removal):
    lines = f"base = Model(x, L.Activation('tanh')(dense(x)))\n{removal}\nmodel = Model(x, base.layers[-1].output)"
    np.testing.assert_allclose(built(lines, version)(X), last(X @ KERNEL), atol=1e-6)


@pytest.mark.parametrize(("version", "last"), [("2.1.6", lambda y: y), ("2.2.4", np.tanh)])
def test_so_it_does_with_a_sequential(version, last):
    lines = """
model = Sequential([dense, L.Activation("tanh")])
model.layers.pop()
model.outputs = [model.layers[-1].output]
model.add(L.Activation("relu"))
"""
    np.testing.assert_allclose(built(lines, version)(X), np.maximum(last(X @ KERNEL), 0), atol=1e-6)


@pytest.mark.parametrize("in_a_graph", [False, True])
def test_a_loss_that_was_added_to_a_layer_from_outside_counts_if_the_inputs_lead_to_it(in_a_graph):
    lines = """
y = dense(x)
dense.add_loss(K.mean(y * y))
dense.add_loss(K.mean(dense(L.Input((2,)))))
model = Model(x, y)
model.compile("sgd", "mae")
"""
    with legacy_opt.graph_mode() if in_a_graph else contextlib.nullcontext():
        loss = built(lines).test_on_batch(X, X @ KERNEL)
    assert loss == pytest.approx(np.mean((X @ KERNEL) ** 2), rel=1e-5)


@pytest.mark.parametrize(("output", "trains"), [("base.output", 2), ("base(x)", 0)])
def test_a_frozen_base_holds_only_a_model_that_calls_it(output, trains):
    lines = f"base = Model(x, L.BatchNormalization()(x))\nbase.trainable = False\nmodel = Model(x, {output})"
    assert len(built(lines, arrays=np.ones((4, 2), "float32")).trainable_weights) == trains


@pytest.mark.parametrize(
    ("before", "arguments", "cause"),
    [
        ("K.set_epsilon(1e-4)", "", "sets Keras's epsilon to 0.0001"),
        ("K.set_learning_phase(0)", "", "calls `K.set_learning_phase`"),
        ("dense(x); dense.activation = K.tanh", "", "assigns the `activation` of layer 'dense_1' after calling it"),
        ("", "loss_weights=[K.variable(3.0)]", "`loss_weights` are variables"),
    ],
)
def test_what_does_not_carry_over_is_a_gap(before, arguments, cause):
    with pytest.warns(legacy_opt.IncompleteWarning, match=cause):
        built(f"{before}\nmodel = Model(x, L.Dropout(0.5)(dense(x)))\nmodel.compile('sgd', 'mse', {arguments})")


def test_the_arguments_of_keras_1_mean_what_they_meant_in_keras_2():
    lines = "model = Sequential([L.Convolution2D(1, 3, 2, bias=False, input_shape=(3, 2, 1)), L.Dropout(p=0.25)])"
    convolution, dropout = built(lines, arrays=[np.ones((3, 2, 1, 1), "float32")]).layers
    assert (convolution.kernel_size, convolution.strides, dropout.rate) == ((3, 2), (1, 1), 0.25)


@pytest.mark.parametrize("version", ["2.2.4", "2.10.0"])
@pytest.mark.parametrize("doubling", ["lambda y: 2 * y", "L.Activation(lambda y: 2 * y)"])
def test_a_name_that_the_code_registered_means_its_own_function(version, doubling):
    lines = f"""
keras.utils.get_custom_objects().update(gelu={doubling}, mse=lambda t, y: 3 * K.mean(K.abs(t - y), -1))
model = Model(x, L.Activation("gelu")(dense(x)))
model.compile("sgd", "mse")
"""
    loss = built(lines, version).test_on_batch(X, X @ KERNEL)
    assert loss == pytest.approx(3 * np.mean(np.abs(X @ KERNEL)), rel=1e-5)
    assert "gelu" not in tf_keras.utils.get_custom_objects()


def test_an_optimizer_that_was_assigned_to_the_compiled_model_is_the_one():
    lines = "model = Model(x, dense(x))\nmodel.compile('adam', 'mse')\nmodel.optimizer = keras.optimizers.SGD(0.5)"
    assert built(lines, "2.10.0").optimizer.get_config()["learning_rate"] == 0.5


def test_weights_that_the_code_spared_from_decay_are_a_gap():
    lines = """
optimizer = keras.optimizers.AdamW()
optimizer.exclude_from_weight_decay(var_names=["bias"])
model = Model(x, dense(x))
model.compile(optimizer, "mse")
"""
    with pytest.warns(legacy_opt.IncompleteWarning, match="so AdamW decays every weight"):
        built(lines, "2.15.0")


def test_a_model_comes_back_from_its_own_json():
    lines = "model = keras.models.model_from_json(Sequential([dense, L.RepeatVector(1), L.Softmax()]).to_json())"
    wanted = np.exp(X @ KERNEL) / np.exp(X @ KERNEL).sum(1, keepdims=True)
    np.testing.assert_allclose(built(lines)(X)[:, 0], wanted, atol=1e-6)


@pytest.mark.parametrize(("release", "shape"), [("2.6", (4, 2)), ("2.7", (4,))])
def test_a_subclass_that_fits_on_a_vector_got_a_column(release, shape):
    source = """
import numpy as np, tensorflow as tf
class Net(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.table = tf.keras.layers.Embedding(2, 2)
    def call(self, ids):
        return tf.reduce_sum(self.table(ids), 1)
model = Net()
"""
    ids = np.array([0, 1, 1, 0])
    Path("net.py").write_text(source)
    Path("own.py").write_text(source + "model.compile('sgd', 'mse')\nmodel.fit(np.array([0]), np.zeros((1, 2)))")
    model = legacy_opt.import_file("net.py", era=f"tf-{release}").model
    assert model.predict_on_batch(ids).shape == shape
    model.save_weights("ckpt")
    loaded = legacy_opt.load_model("ckpt", build="own.py:model", saved_by=f"tensorflow=={release}", compile=False)
    assert loaded.predict_on_batch(ids).shape == shape
    with pytest.warns(legacy_opt.IncompleteWarning, match=r"\(batch, 1\)"):
        legacy_opt.load_model("ckpt", build="own.py:model", compile=False)


ADDING = "class Adding(L.Layer):\n    def call(self, h):\n        self.add_loss(K.sum(h * h){})\n        return h\n"


@pytest.mark.parametrize(
    "lines",
    [
        ADDING.format("") + "model = Sequential([dense, Adding()])",
        ADDING.format(", h") + "model = Model(x, Sequential([Adding(input_shape=(2,))])(dense(x)))",
        "model = Sequential([dense, L.Layer(activity_regularizer=lambda h: K.sum(h * h))])",
    ],
    ids=["plain", "nested", "activity"],
)
def test_in_a_graph_the_loss_of_a_layer_from_the_code_counts_once(lines):
    with legacy_opt.graph_mode():
        loss = built(lines + "\nmodel.compile('sgd', 'mae')").test_on_batch(X, X @ KERNEL)
    assert loss == pytest.approx(np.sum((X @ KERNEL) ** 2), rel=1e-5)


@pytest.mark.parametrize("method", ["build", "call"])
def test_so_does_one_on_its_weights(method):
    lines = f"""
class Penalized(L.Dense):
    def {method}(self, given):
        result = super().{method}(given)
        self.add_loss(K.sum(self.kernel))
        return result
model = Sequential([Penalized(2, use_bias=False, input_dim=2)])
model.compile("sgd", "mae")
"""
    with legacy_opt.graph_mode():
        assert built(lines).test_on_batch(X, X @ KERNEL) == pytest.approx(KERNEL.sum())


@pytest.mark.parametrize(("version", "is_reported"), [("2.2.4", True), ("2.3.1", False)])
def test_a_penalty_inside_a_layer_is_reported_where_it_did_not_count(version, is_reported, recwarn):
    lines = """
class Holding(L.Layer):
    def build(self, shape):
        self.inner = L.Dense(2, use_bias=False, kernel_regularizer="l2")
        self.inner.build(shape)
    def call(self, h):
        return self.inner(h)
model = Model(x, Holding()(x))
"""
    built(lines, version)
    assert any("did not count the penalties" in str(found.message) for found in recwarn) == is_reported
