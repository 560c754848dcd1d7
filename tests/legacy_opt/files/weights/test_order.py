"""Weights whose names and positions disagree."""

import h5py
import numpy as np
import pytest
import tf_keras

import migration
from legacy_opt.files.weights import binding
from legacy_opt.files.weights.array import Array
from legacy_opt.loading.dropped_layers import SpectralNormalization
from tests.support import rules
from tests.support.writing import written


def pair(*names, nested=False):
    layers = [tf_keras.layers.Dense(2, name=name) for name in names]
    model = tf_keras.Sequential([tf_keras.Input((2,)), *layers], name="pair")
    return tf_keras.Sequential([tf_keras.Input((2,)), model]) if nested else model


def converted(folder, architecture, trained, **options):
    (folder / "model.json").write_text(architecture.to_json())
    trained.save_weights(folder / "weights.h5")
    return migration.convert(folder / "model.json", weights=folder / "weights.h5", verify=False, **options)


@pytest.mark.parametrize(
    ("names", "saved", "options", "status"),
    [
        (("dense", "dense_1"), ("dense_1", "dense"), {}, "partial"),
        (("dense", "dense_1"), ("dense_1", "dense"), {"by_name": True}, "unchecked"),
        (("dense", "dense_1"), ("dense_1", "dense_2"), {}, "unchecked"),
        (("query", "key"), ("key", "query"), {}, "unchecked"),
    ],
)
def test_automatic_names_in_another_order_are_in_doubt(names, saved, options, status, tmp_path):
    assert converted(tmp_path, pair(*names), pair(*saved), **options).status == status


@pytest.mark.parametrize(("saved", "count"), [("ba", 1), ("ab", 0)])
def test_another_order_in_a_nested_model_gets_a_note(saved, count, tmp_path):
    report = converted(tmp_path, pair(*"ab", nested=True), pair(*saved, nested=True))
    assert sum("In 'pair', the file lists weights" in note for note in report.notes) == count


def test_a_frozen_spectral_normalization_in_a_nested_model(tmp_path):
    layer = SpectralNormalization(tf_keras.layers.Dense(2))
    old = tf_keras.Sequential([tf_keras.Input((2,)), tf_keras.Sequential([tf_keras.Input((2,)), layer])])
    old.layers[0].trainable = False
    old.save(tmp_path / "old.h5")
    x = np.eye(2, dtype="float32")
    np.testing.assert_allclose(migration.load_model(tmp_path / "old.h5")(x), old(x), atol=1e-6)


@pytest.mark.parametrize(
    ("saved", "first"),
    [
        (("fc_1_W:0", "fc_W:0"), "fc_W:0"),
        (("fc_1_W_1:0", "fc_W_1:0"), "fc_W_1:0"),
        (("fc_1_W", "fc_2_W"), "fc_1_W"),
        (("param_0", "param_1"), "param_0"),
    ],
)
def test_keras1_goes_by_position_unless_the_names_account_for_all(saved, first):
    layers = [rules.stored("Dense", name=name, units=1, use_bias=False) for name in ("fc", "fc_1")]
    model = rules.sequential([1], rules.stored("Sequential", name="pair", layers=layers))
    weights = binding.bind(model, {"pair": [Array.holding(name, [[0.0]]) for name in saved]}, keras1=True)
    assert {weight.layer: weight.name for weight in weights}["fc"] == first


def with_names(folder, layer, scopes):
    """A file whose only layer has one array under each of `scopes`."""
    source, _ = written(folder, "2.2.4", [layer], "mse", "", [[[index]] for index in range(len(scopes))])
    with h5py.File(source, "r+") as file:
        group, names = file["model_weights/both"], [f"{scope}:0" for scope in scopes]
        group.attrs["weight_names"] = [name.encode() for name in names]
        for index, name in enumerate(names):
            group.move(f"w{index}:0", name)
    return source


def is_in_doubt(source):
    return any("suggest another order" in gap for gap in migration.inspect(source).gaps)


@pytest.mark.parametrize(
    ("names", "scopes", "trainable", "doubted"),
    [
        ("fc fc", "fc fc_1", True, False),
        ("fc fc", "fc_1 fc", True, True),
        ("fc fc", "fc_1 fc", False, False),
        ("dense_1 dense_2", "dense_9 dense_10", True, False),
        ("dense_1 dense_2", "dense_10 dense_9", True, True),
        ("dense_1 dense_2", "dense_10 dense_9", False, False),
        ("dense_2 dense_1", "dense_10 dense_9", True, False),
        ("dense dense_1", "dense_2 dense_1_1", True, False),
        ("fc_2 fc_3", "fc/part_2 fc_1/part_5", True, False),
    ],
)
def test_numbers_out_of_order_are_in_doubt_unless_a_flag_explains_it(names, scopes, trainable, doubted, tmp_path):
    """Keras 2.2.4 listed the second tower first where the first was frozen."""
    dense = {"units": 1, "use_bias": False, "batch_input_shape": [None, 1]}
    towers = [
        rules.stored("Sequential", name=tower, layers=[rules.stored("Dense", name=name, trainable=flag, **dense)])
        for tower, name, flag in zip(("first", "second"), names.split(), (trainable, True), strict=True)
    ]
    both = rules.stored("Sequential", name="both", layers=towers)
    assert is_in_doubt(with_names(tmp_path, both, [f"{scope}/kernel" for scope in scopes.split()])) == doubted


@pytest.mark.parametrize(("halves", "doubted"), [("forward backward", False), ("backward forward", True)])
def test_halves_out_of_order_are_in_doubt_under_other_names(halves, doubted, tmp_path):
    rnn = rules.stored("SimpleRNN", name="rnn_1", units=1, use_bias=False)
    both = rules.stored("Bidirectional", name="both", layer=rnn, batch_input_shape=[None, 2, 1])
    scopes = [f"other/{half}_rnn_2/{role}" for half in halves.split() for role in ("kernel", "recurrent_kernel")]
    assert is_in_doubt(with_names(tmp_path, both, scopes)) == doubted
