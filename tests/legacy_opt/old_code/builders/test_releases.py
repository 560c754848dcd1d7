"""The same code gave another model in another release."""

import textwrap
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
from tests.support.builders import PLAIN, X, assert_converts, trained, write, write_weights
from tests.support.cases import Case
from tests.support.remedies import refusal_of


def test_a_default_that_depends_on_addons_is_not_guessed(plain):
    write("import tensorflow_addons as tfa\nmodel = tfa.layers.GroupNormalization()")
    with pytest.raises(migration.MigrationError, match="`groups` was 2 in early Addons, and 32 later"):
        legacy_opt.load_model("weights.h5", build="own.py:model")


def test_a_checkpoint_asks_for_its_release_where_later_ones_differ():
    """TensorFlow 2.14 began to take the logits of a Softmax layer behind another layer."""
    chain = "[L.Dense(2, input_shape=(3,)), L.Softmax(), L.Lambda(lambda x: x)]"
    trained(
        f"def build():\n    model = keras.Sequential({chain})\n"
        "    model.compile(keras.optimizers.Adam(), 'binary_crossentropy')\n    return model",
        "weights.ckpt",
    )
    with pytest.warns(legacy_opt.IncompleteWarning, match=r"could be from TensorFlow 2\.11 or 2\.12 or 2\.13,"):
        legacy_opt.load_model("weights.ckpt", build="own.py:build")


@pytest.mark.parametrize(
    ("layer", "asks"),
    [
        ("StringLookup(vocabulary=['a'])", True),
        ("StringLookup(vocabulary=['a'], mask_token=None)", False),
        ("TextVectorization(vocabulary=['a'], output_sequence_length=1)", False),
    ],
)
def test_a_checkpoint_asks_for_its_release_if_a_lookup_has_the_default_mask(layer, asks):
    chain = f"[L.Input((1,), dtype='string'), L.{layer}, L.Embedding(3, 2)]"
    trained(f"def build(): return keras.Sequential({chain})", "weights.ckpt", tf.constant([["a"]]))
    report = migration.convert("weights.ckpt", "out.keras", build="own.py:build", verify=False)
    assert any("keeps index 0" in problem for problem in report.problems) == asks


def test_weights_that_fit_another_release_say_so():
    source = "def build(): return keras.Sequential([L.GRU(2, input_shape=(1, 3){})])"
    model = trained(source.format(", reset_after=False, recurrent_activation='hard_sigmoid'"), x=X[:, None])
    names = ["gru/kernel:0", "gru/recurrent_kernel:0", "gru/bias:0"]
    write_weights("2.2.4-tf", "gru", dict(zip(names, model.get_weights(), strict=True)))
    write(source.format(""))
    with pytest.raises(migration.MigrationError, match=r"(?s)has the shape \(2, 6\).*other defaults.*--saved-by"):
        legacy_opt.load_model("weights.h5", build="own.py:build")
    loaded = legacy_opt.load_model("weights.h5", build="own.py:build", saved_by="tensorflow==1.15")
    np.testing.assert_allclose(loaded(X[:, None]), model(X[:, None]), atol=1e-6)


@pytest.mark.parametrize("shift", [0, 1, 7])
@pytest.mark.parametrize("frozen", ["base.trainable = False", ""])
def test_like_weights_in_a_nested_model_keep_their_layers_when_the_numbers_shift(shift, frozen):
    """The order is that of Keras 2.2, where freezing a model left the flags of its layers."""
    base = "keras.Sequential([L.Dense(3, trainable=False, input_shape=(3,)), L.Dense(3)], name='base')"
    Path("own.py").write_text(
        f"import keras\nL = keras.layers\nbase = {base}\n{frozen}\nx = L.Input((3,))\nmodel = keras.Model(x, base(x))"
    )
    first, second = np.random.default_rng(0).normal(size=(2, 4, 3)).astype("float32")
    arrays = {}
    for number, values in ((2 + shift, second), (1 + shift, first)):
        arrays |= {f"dense_{number}/kernel:0": values[:3], f"dense_{number}/bias:0": values[3]}
    write_weights("2.2.4", "base", arrays)
    wanted = (X @ first[:3] + first[3]) @ second[:3] + second[3]
    np.testing.assert_allclose(legacy_opt.load_model("weights.h5", build="own.py:model")(X), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("lines", "saved_by", "mode"),
    [
        ("# tf.compat.v1.disable_eager_execution()", None, "usual"),
        ("tf.compat.v1.disable_eager_execution()", None, "graph"),
        ("tf.compat.v1.disable_v2_behavior(); tf.compat.v1.disable_eager_execution()", None, "compat.v1"),
        ("tf.compat.v1.disable_v2_behavior()", f"tensorflow=={tf.__version__} no-v2", "no-v2"),
    ],
)
def test_a_model_follows_the_mode_that_its_script_asks_for(plain, lines, saved_by, mode):
    write(f"{lines}\nmodel = {PLAIN}")
    assert legacy_opt.load_model("weights.h5", build="own.py:model", saved_by=saved_by).origin.mode == mode


def test_a_default_that_the_file_leaves_open_is_a_gap():
    source = "def build(): return keras.Sequential([L.Reshape((3, 1), input_shape=(3,)), L.LSTM(2)])"
    model = trained(source, "ckpt")
    report = migration.convert("ckpt", "out.keras", build="own.py:build", verify=False)
    assert "sigmoid gates" in report.problems[0]
    likely, other = report.problems[0].split('"')[-4::2]
    assert_converts("own.py:build", model, "ckpt", verify=False, saved_by=likely)
    older = migration.load_model("ckpt", build="own.py:build", saved_by=other)
    assert np.abs(older(X) - model(X)).max() > 1e-4


def test_the_resnet_of_standalone_keras_is_not_taken_for_todays():
    error = refusal_of(Case("weights-and-builder").source, "out.keras", build="keras.applications.ResNet50")
    assert "had other layers in Keras 2.2.4" in error.cause


@pytest.mark.parametrize(("shape", "rate"), [("", 0), (", input_shape=(3,)", 0.5)])
def test_tensorflow_1_12_dropped_nothing_in_a_sequential_without_an_input_shape(shape, rate):
    trained(
        f"""
        def build():
            model = keras.Sequential([L.Dense(4{shape}), L.Dropout(0.5), L.Dense(2)])
            model.build((None, 3))
            model.compile("sgd", "mse")
            return model
    """,
        "weights.ckpt",
    )
    model = legacy_opt.load_model("weights.ckpt", build="own.py:build", saved_by="tensorflow==1.12")
    assert model.layers[1].rate == rate


@pytest.mark.parametrize(("by", "count"), [("tensorflow==1.13", 2), ("tensorflow==1.14", 4)])
def test_unfreezing_a_model_reaches_its_layers_from_tensorflow_1_14(by, count):
    source = """
        def build():
            base = keras.Sequential([L.Dense(4, input_shape=(3,), trainable=False), L.Dense(2)])
            base.trainable = True
            return keras.Sequential([base])
    """
    trained(source, "weights.ckpt")
    assert len(legacy_opt.load_model("weights.ckpt", build="own.py:build", saved_by=by).trainable_weights) == count


LOOP = """
    inputs = x = keras.Input((3,))
    for scale in (2, 3, 5):
        x = L.Lambda(lambda x: x * scale)(x)
    model = keras.Model(inputs, L.Dense(1, kernel_initializer="ones")(x))
"""


@pytest.mark.parametrize(("by", "factor"), [("tensorflow==1.15", 2 * 3 * 5), ("tensorflow==2.1", 5**3)])
@pytest.mark.parametrize("source", [LOOP, f"def model():{LOOP}    return model"], ids=["global", "closure"])
def test_a_lambda_keeps_the_value_of_its_loop_where_a_graph_did(source, by, factor):
    names = {"keras": tf_keras, "L": tf_keras.layers}
    exec(textwrap.dedent(LOOP), names)
    names["model"].save_weights("ckpt")
    write(source)
    converted = migration.load_model("ckpt", build="own.py:model", saved_by=by)
    np.testing.assert_allclose(converted(X), factor * X.sum(1, keepdims=True), 1e-5)
