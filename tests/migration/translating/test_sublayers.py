"""What is inside a custom layer, and in no config. The expected numbers are those of the model that wrote each file."""

import h5py
import keras
import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration
from tests.migration.translating.test_objects import TARGETS, TOKENS, saved

CLASSES = """
class Two(layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.first, self.second = layers.Dense(5, "tanh"), layers.Dense(5)
        self.norm = layers.BatchNormalization(momentum=0.5)

    def build(self, shape):
        self.unused = self.add_weight("unused", (3,))

    def call(self, x, training=None):
        return self.norm(self.second(self.first(x)), training=training)


class Table(layers.Layer):
    def build(self, shape):
        self.words = self.add_weight("words", (5, 3))

    def call(self, x):
        return tf.reduce_mean(tf.gather(self.words, tf.cast(x, "int32")), 1)


class Nameless(layers.Layer):
    def __init__(self, scale=1.0):
        super().__init__()
        self.scale, self.dense = scale, layers.Dense(5, "tanh")

    def call(self, x):
        return self.scale * self.dense(x)


class Unnamed(layers.Layer):
    def build(self, shape):
        self.scale, self.shift = tf.Variable(tf.ones(5)), tf.Variable(tf.zeros(5))

    def call(self, x):
        return x * self.scale + self.shift


def around(*inner, optimizer="adam"):
    model = keras.Sequential([keras.Input((5,)), *inner, layers.Dense(2)])
    model.compile(keras.optimizers.SGD(0.1) if optimizer == "sgd" else keras.optimizers.Adam(0.05), "mse")
    return model


def freezing(part, **options):
    two = Two()
    eval(part).trainable = False
    return around(layers.Dense(5), two, **options)
"""


def made(folder, expression, name="model.h5"):
    return saved(folder, f"{CLASSES}\ndef build():\n    return {expression}\n", name)


def losses(model):
    found = []
    for _ in range(3):
        model.reset_metrics()
        found.append(float(model.train_on_batch(TOKENS.astype("float32"), TARGETS)))
    return found


@pytest.mark.parametrize(
    "expression",
    [
        "freezing('two.first')",
        pytest.param("freezing('two.norm')", marks=pytest.mark.slow),
        pytest.param("freezing('two')", marks=pytest.mark.slow),
        pytest.param("around(Table())", marks=pytest.mark.slow),
        pytest.param("around(Nameless(2.0), Nameless(3.0))", marks=pytest.mark.slow),
    ],
)
def test_training_goes_on_as_it_would_have(expression, tmp_path):
    source, code, old = made(tmp_path, expression)
    report, wanted = migration.convert(source, code=code), losses(old)
    assert report.status == "verified", report
    assert losses(keras.saving.load_model(report.output)) == pytest.approx(wanted, rel=1e-4)
    assert losses(legacy_opt.load_model(source, code=code)) == pytest.approx(wanted, rel=1e-4)


def test_without_slots_the_weights_find_their_places_and_the_doubt_is_reported(tmp_path):
    source, code, old = made(tmp_path, "freezing('two.first', optimizer='sgd')")
    with pytest.warns(legacy_opt.IncompleteWarning, match="in another order than your code"):
        new = migration.load_model(source, code=code)
    np.testing.assert_allclose(new.predict_on_batch(TOKENS), old.predict_on_batch(TOKENS), atol=1e-5)


def test_an_argument_that_was_not_saved_is_named(tmp_path):
    source, code, _ = made(tmp_path, "around(Nameless())")
    notes = migration.convert(source, code=code, verify=False).notes
    assert any("The config of Nameless lacks `scale`" in note for note in notes)


def test_weights_of_one_name_get_paths_of_their_own(tmp_path):
    source, code, old = made(tmp_path, "around(Unnamed())", "saved_model")
    new = migration.load_model(source, code=code)
    assert len({weight.path for weight in new.weights}) == len(new.weights)
    assert losses(new) == pytest.approx(losses(old), rel=1e-4)


def test_the_remedy_for_repeated_paths_works(tmp_path, out):
    def tower(name):
        x = tf_keras.Input((5,))
        return tf_keras.Model(x, tf_keras.layers.Dense(5, "tanh", name="fc")(x), name=name)

    x = tf_keras.Input((5,))
    old = tf_keras.Model(x, tf_keras.layers.Dense(2)(tower("b")(tower("a")(x))))
    old.compile(tf_keras.optimizers.legacy.SGD(0.1), "mse")
    old.save(tmp_path / "old.h5")
    (note,) = [note for note in migration.convert(tmp_path / "old.h5", out, verify=False).notes if "PyTorch" in note]
    model = keras.saving.load_model(out)
    if keras.backend.backend() == "torch":
        exec(note.partition("first run: ")[2], {"model": model})
    assert losses(model) == pytest.approx(losses(old), rel=1e-4)


ENCODER = """
class Encoder(layers.Layer):
    def build(self, shape):
        self.rnn = layers.GRU(2, **OPTIONS)

    def call(self, x):
        return self.rnn(x[..., None])


def build():
    return keras.Sequential([keras.Input((5,)), Encoder()])
"""


@pytest.mark.parametrize("is_told", [True, False])
def test_a_layer_inside_has_the_defaults_of_the_files_release(is_told, tmp_path):
    """In TensorFlow 1.15, a GRU had hard_sigmoid gates and one bias."""
    of_then = {"recurrent_activation": "hard_sigmoid", "reset_after": not is_told}
    names = {"keras": tf_keras, "layers": tf_keras.layers, "OPTIONS": of_then}
    exec(ENCODER, names)
    old, source = names["build"](), tmp_path / "old.h5"
    old.save(source)
    with h5py.File(source, "r+") as file:
        file.attrs["keras_version"] = "2.2.4-tf"
    code = tmp_path / "as_written.py"
    code.write_text(f"from tensorflow import keras\nfrom tensorflow.keras import layers\nOPTIONS = {{}}{ENCODER}")
    if is_told:
        new = migration.load_model(source, code=code, saved_by="tensorflow==1.15")
        np.testing.assert_allclose(new.predict_on_batch(TOKENS), old.predict_on_batch(TOKENS), atol=1e-6)
    else:
        with pytest.warns(legacy_opt.IncompleteWarning, match="default to sigmoid gates"):
            migration.load_model(source, code=code)
