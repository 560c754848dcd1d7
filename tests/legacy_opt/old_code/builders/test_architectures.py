"""The layers and calls of a model that comes from code."""

import json
import textwrap

import h5py
import keras
import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration
from tests.support.builders import TOLD, T, X, assert_converts, took_code, trained, write
from tests.support.cases import Case
from tests.support.remedies import refusal_of


@pytest.mark.parametrize(
    ("theirs", "todays"),
    [
        ("InstanceNormalization()", "GroupNormalization(-1)"),
        ("GroupNormalization(2, epsilon=0.1)", "GroupNormalization(2, epsilon=0.1)"),
    ],
)
def test_a_layer_of_addons_needs_no_code(theirs, todays):
    chain = "keras.Sequential([L.Dense(8, input_shape=(3,)), L.Reshape((2, 4)), {}, L.Flatten(), L.Dense(2)])"
    model = trained("def build(): return " + chain.format(f"L.{todays}"))
    write("import tensorflow_addons as tfa\nmodel = " + chain.format(f"tfa.layers.{theirs}"))
    assert_converts("own.py:model", model)
    assert not took_code()


def test_attention_from_code_is_built_again():
    source = "def build():\n    x = L.Input((1, 3))\n    return keras.Model(x, L.MultiHeadAttention(1, 2)(x, x))"
    model = trained(source, x=X[:, None])
    np.testing.assert_allclose(legacy_opt.load_model("weights.h5", build="own.py:build")(X[:, None]), model(X[:, None]))


def test_operations_and_layers_keep_their_dtypes_and_constant_tensors():
    source = """
        def build():
            x = L.Input((3,))
            y = L.Rescaling(tf.constant([1.0, 2.0, 3.0]))(L.Dense(3)(x))
            return keras.Model(x, (y * tf.cast(y > 0, tf.float32))[..., :2])
    """
    assert_converts("own.py:build", trained(source))
    assert not took_code()


@pytest.mark.parametrize("mode", ["int", "tf_idf"])
def test_adapted_words_come_from_the_code_only_where_the_file_lacks_them(mode):
    source = f"""
        def build(words=[[7, 8], [8, 9]]):
            lookup = L.IntegerLookup(output_mode={mode!r})
            lookup.adapt(words)
            last = L.Embedding(4, 2) if lookup.output_mode == "int" else L.Dense(2)
            return keras.Sequential([L.Input((3,), dtype="int64"), lookup, last])
    """
    x = np.array([[7, 8, 9], [7, 7, 1]])
    write(source)
    names = {"keras": tf_keras, "L": tf_keras.layers}
    exec(textwrap.dedent(source), names)
    model = names["build"]()
    model.save_weights("weights.ckpt")
    model.save("whole.keras")
    for path, build, has_note in (("weights.ckpt", "build", True), ("whole.keras", "build([[1, 2, 3]])", False)):
        report = migration.convert(path, "out.keras", build=f"own.py:{build}", force=True, verify=False, **TOLD)
        np.testing.assert_allclose(keras.saving.load_model("out.keras")(x), model(x), atol=1e-6)
        assert any("the 3 that your code gave it" in note for note in report.notes) == has_note


def test_the_table_in_a_file_wins_over_words_in_the_code():
    write("""
        x, lookup = L.Input((5,), dtype="int64"), L.experimental.preprocessing.IntegerLookup
        model = keras.Model(x, [lookup(vocabulary=[8], invert=True, mask_value=mask)(x) for mask in (0, 0, None)])
    """)
    case = Case("tf24-inverse-lookups")
    case.assert_reproduced_by(legacy_opt.load_model(case.source, build="own.py:model"))


@pytest.mark.parametrize(
    ("before", "layer", "needs_code"),
    [
        ("SCALE = 3", "L.Lambda(lambda x: K.tanh(x) * SCALE)", False),
        ("def abs(x): return x + 1", "L.Lambda(lambda x: abs(x))", True),
        ("def gelu(x): return x * x", "L.Dense(3, gelu)", True),
        ("", "L.Dense(3, kernel_initializer=keras.initializers.Constant(np.eye(3)))", False),
        (
            "class Scaled(L.Layer):\n    def __init__(self, by=1): super().__init__(); self.by = by\n"
            "    def call(self, x): return x * self.by\n    def get_config(self): return {}",
            "Scaled(5)",
            True,
        ),
    ],
)
def test_only_what_a_config_cannot_say_needs_the_code(before, layer, needs_code):
    model = trained(f"{before}\ndef build(): return keras.Sequential([L.Input((3,)), {layer}, L.Dense(2)])")
    assert_converts("own.py:build", model, verify=False)
    assert took_code() == needs_code


TIED = """
    def build():
        first, x = L.Dense(2), L.Input((3,))
        back = L.Lambda(lambda h: tf.matmul(h, first.kernel, transpose_b=True))(first(x))
        model = keras.Model(x, L.Dense(2)(back))
        model.compile(keras.optimizers.legacy.SGD(0.1), "mse")
        return model
"""


SUBCLASS = """
    class Net(keras.Model):
        def __init__(self, units):
            super().__init__()
            self.gain = tf.Variable(1.0)
            self.body, self.norm, self.head = L.Dense(units), L.BatchNormalization(), L.Dense(2)

        def call(self, x):
            return self.gain * self.head(self.norm(self.body(x)))

    def build():
        model = Net(2)
        model(tf.zeros((1, 3)))
        model.compile(keras.optimizers.legacy.SGD(0.1), lambda t, y: tf.reduce_mean(tf.abs(t - y) ** 3))
        return model
"""


@pytest.mark.slow
@pytest.mark.parametrize("path", ["weights.h5", "ckpt"])
@pytest.mark.parametrize("source", [TIED, SUBCLASS], ids=["tied", "subclass"])
def test_a_model_that_is_no_plain_graph_trains_on(source, path):
    model = trained(source, path)
    converted = assert_converts("own.py:build", model, path, **TOLD)
    again = legacy_opt.load_model(path, build="own.py:build", **TOLD)
    for _ in range(3):
        wanted = model.train_on_batch(X, T)
        converted.reset_metrics()
        np.testing.assert_allclose([converted.train_on_batch(X, T), again.train_on_batch(X, T)], wanted, rtol=1e-4)


@pytest.mark.slow
def test_a_subclass_takes_its_inputs_from_a_saved_model_or_from_fit_or_says_how():
    model = trained(SUBCLASS)
    model.save("saved", include_optimizer=False)
    assert_converts("own.py:Net(2)", model, "saved", verify=False)
    assert "model.fit(np.zeros(" in refusal_of("weights.h5", build="own.py:Net(2)").remedy
    write(textwrap.dedent(SUBCLASS) + "net = Net(2)\nnet.fit(tf.data.Dataset.from_tensors((np.ones((5, 3)), 1)))")
    assert_converts("own.py:net", model, verify=False)


def test_an_argument_that_tf_keras_does_not_save_is_kept(out):
    source = """
    def build():
        x = keras.Input((3,))
        steps = L.Dense(2)(L.Reshape((3, 1))(x))
        return keras.Model(x, L.Attention(causal=True)([steps, steps]))
    """
    model = trained(source)
    assert migration.convert("weights.h5", out, build="own.py:build", **TOLD).status == "verified"
    np.testing.assert_allclose(keras.saving.load_model(out)(X), model(X), rtol=1e-5, atol=1e-6)


def test_calls_that_keras_overwrote_are_named_and_come_from_the_code(out):
    source = """
    def build():
        layer, x, inner = L.Dense(3), keras.Input((3,)), keras.Input((3,))
        return keras.Model(x, keras.Model(inner, layer(inner))(layer(x)))
    """
    model = trained(source)
    model.save("model.h5")
    with pytest.raises(migration.MigrationError, match=r"(?s)did not save how.*--build"):
        migration.convert("model.h5", out)
    assert migration.convert("model.h5", out, build="own.py:build", **TOLD).status == "verified"
    np.testing.assert_allclose(keras.saving.load_model(out)(X), model(X), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("returned", ["model", "keras.Sequential([L.Dense(3, input_shape=(3,)), model])"])
@pytest.mark.parametrize("repeated", ["L.LeakyReLU(0.1)", "L.Dense(2, 'tanh')"])
def test_a_layer_that_a_sequential_has_twice_is_called_twice(repeated, returned):
    source = f"""
        def build():
            twice = {repeated}
            model = keras.Sequential([L.Dense(2, input_shape=(3,)), twice, L.Dense(2), twice])
            return {returned}
    """
    assert_converts("own.py:build", trained(source))


def test_code_may_rename_the_layers_of_a_finished_model():
    """Keras then saved an architecture without calls."""
    source = """
        def build():
            inputs = keras.Input((3,))
            model = keras.Model(inputs, L.Dense(1, kernel_initializer="ones")(inputs))
            for layer in model.layers:
                layer.{} = "first_" + layer.name
            return model
    """
    names = {"keras": tf_keras, "L": tf_keras.layers}
    exec(textwrap.dedent(source.format("unused")), names)
    names["build"]().save("model.h5")
    with h5py.File("model.h5", "r+") as file:  # As Keras 2.2.4 wrote it.
        config = json.loads(file.attrs["model_config"])
        config["config"] |= {"input_layers": [], "output_layers": []}
        file.attrs["model_config"] = json.dumps(config)
    with pytest.raises(migration.MigrationError, match=r"(?s)renamed.*--build"):
        migration.load_model("model.h5")
    write(source.format("name"))
    np.testing.assert_allclose(migration.load_model("model.h5", build="own.py:build")(X), X.sum(1, keepdims=True), 1e-5)


@pytest.mark.parametrize("line", ["middle.supports_masking = True", "middle.compute_mask = lambda x, mask=None: mask"])
def test_a_layer_that_the_script_made_pass_masks_on(line):
    x = np.concatenate([X[..., None], np.zeros((4, 2, 1), "float32")], 1)
    source = f"""
        def build():
            middle = L.Conv1D(2, 1)
            {line}
            return keras.Sequential([L.Masking(input_shape=(5, 1)), middle, L.SimpleRNN(2)])
        """
    assert_converts("own.py:build", trained(source, x=x), x=x, **TOLD)
