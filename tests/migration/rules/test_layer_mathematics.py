import pytest

from migration.rules.recipe import Recipe
from tests.support.rules import after, rewritten

COMPAT = "modern_opt.compat"


def around(name, **config):
    return {"layer": Recipe("keras.layers", name, config)}


def test_hard_sigmoid():
    assert after("LSTM", {"activation": "tanh", "recurrent_activation": "hard_sigmoid"}) == (
        "keras.layers.LSTM",
        {"activation": "tanh", "recurrent_activation": f"{COMPAT}.hard_sigmoid"},
        "hard-sigmoid",
    )
    assert after("Dense", {"name": "hard_sigmoid"}) == ("keras.layers.Dense", {"name": "hard_sigmoid"})


def test_corner_sampling():
    bilinear = {"interpolation": "bilinear"}
    for by in ("keras 2.3.1", "tf 1.14"):
        assert after("UpSampling2D", bilinear, by) == (f"{COMPAT}.CornerUpSampling2D", bilinear, "corner-sampling")
    assert after("UpSampling2D", bilinear, "tf 1.15") == ("keras.layers.UpSampling2D", bilinear)
    assert after("UpSampling2D", {"interpolation": "nearest"}, "tf 1.13")[0] == "keras.layers.UpSampling2D"


@pytest.mark.parametrize(
    ("before", "masked", "wanted"),
    [
        (around("Dense"), False, ["keras.layers.TimeDistributed"]),
        (around("Dense"), True, [f"{COMPAT}.TimeDistributed", "folded-time"]),
        (around("BatchNormalization"), False, [f"{COMPAT}.TimeDistributed", "folded-time"]),
        (around("SpectralNormalization"), False, [f"{COMPAT}.TimeDistributed", "folded-time"]),
        (around("Dense", activity_regularizer="l2"), False, [f"{COMPAT}.TimeDistributed", "folded-time"]),
        ({"layer": Recipe(COMPAT, "Highway")}, False, [f"{COMPAT}.TimeDistributed", "folded-time"]),
    ],
)
def test_folded_time(before, masked, wanted):
    name, _, *rules = after("TimeDistributed", before, masked=masked)
    assert [name, *rules] == wanted


@pytest.mark.parametrize(
    ("inner", "settings", "by", "masked", "is_cut_off"),
    [
        ("Embedding", {"mask_zero": True}, "keras 2.1.6", False, True),
        ("Embedding", {"mask_zero": True}, "keras 2.2.0", False, False),
        ("LSTM", {"stateful": False}, "tf 1.9", True, True),
        ("LSTM", {"stateful": False}, "tf 1.9", False, False),
        ("GlobalAveragePooling1D", {}, "keras 2.0.8", True, True),
        ("GlobalAveragePooling1D", {}, "keras 2.2.4", True, False),
        ("Dense", {}, "tf 1.9", True, False),
    ],
)
def test_no_inner_masks(inner, settings, by, masked, is_cut_off):
    _, config, *rules = after("TimeDistributed", {"layer": Recipe("keras.layers", inner, settings)}, by, masked=masked)
    assert (config.get("inner_masks", True), "no-inner-masks" in rules) == (not is_cut_off, is_cut_off)


def test_dilated_kernel():
    dilated, plain = {"dilation_rate": [2, 2]}, {"dilation_rate": [1, 1]}
    assert after("Conv2DTranspose", dilated) == (f"{COMPAT}.DilatedConv2DTranspose", dilated, "dilated-kernel")
    assert after("Conv2DTranspose", plain) == ("keras.layers.Conv2DTranspose", plain)
    first = {"data_format": "channels_first"}
    assert after("Conv2DTranspose", first) == (f"{COMPAT}.DilatedConv2DTranspose", first, "dilated-kernel")
    assert after("Conv2DTranspose", first, stock=True) == ("keras.layers.Conv2DTranspose", first)


def test_statistics_ignore_mask():
    wanted = (f"{COMPAT}.BatchNormalization", {}, "statistics-ignore-mask")
    assert after("BatchNormalization", {}, "tf 2.11", masked=True) == wanted
    assert after("BatchNormalization", {}, "tf 2.12", masked=True) == ("keras.layers.BatchNormalization", {})
    assert after("BatchNormalization", {"axis": [3]}, "tf 2.12", masked=True) == (wanted[0], {"axis": 3}, wanted[2])
    assert after("BatchNormalization", {}, "tf 2.11") == ("keras.layers.BatchNormalization", {})


def test_frozen_uses_batch():
    frozen = {"trainable": False}
    wanted = (f"{COMPAT}.BatchNormalization", {"trainable": False, "frozen_uses_batch": True}, "frozen-uses-batch")
    for by in ("keras 2.3.1", "tf 1.15"):
        assert after("BatchNormalization", frozen, by, trains=True) == wanted
    assert after("BatchNormalization", frozen, "tf 2.0", trains=True) == ("keras.layers.BatchNormalization", frozen)
    recipe, findings = rewritten("BatchNormalization", frozen, "tf 1.15")
    assert recipe == ("keras.layers.BatchNormalization", frozen)
    assert "they used the batch's" in findings.notes[0]


@pytest.mark.parametrize(("trains", "trainable", "notes"), [(True, True, 1), (True, False, 0), (False, True, 0)])
def test_moving_statistics(trains, trainable, notes):
    recipe, findings = rewritten("BatchNormalization", {"trainable": trainable}, trains=trains)
    assert (recipe, len(findings.notes)) == (("keras.layers.BatchNormalization", {"trainable": trainable}), notes)


def test_rounded_offset():
    small, usual, stock = {"epsilon": 1e-6}, {"epsilon": 1e-3}, "keras.layers.LayerNormalization"
    folded = (f"{COMPAT}.FoldedLayerNormalization", small, "rounded-offset")
    assert after("LayerNormalization", small, sizes={"beta": 1}) == folded
    assert after("LayerNormalization", small, sizes={"beta": 2}) == (stock, small)
    assert after("LayerNormalization", usual, sizes={"beta": 1}) == (stock, usual)


def test_tied_maxima():
    theano, centred = "theano 2.2.4", {"pool_size": 3, "strides": 1, "padding": "same"}
    padded = {"pool_size": [3, 3], "strides": [1, 1], "padding_before": [1, 1]}
    assert after("MaxPooling2D", centred, theano, trains=True) == (f"{COMPAT}.TiedMaxPooling", padded, "tied-maxima")
    assert after("GlobalMaxPooling1D", {}, theano, trains=True) == (f"{COMPAT}.TiedGlobalMaxPooling", {}, "tied-maxima")
    assert after("MaxPooling2D", centred, theano) == ("keras.layers.MaxPooling2D", centred)
    assert after("MaxPooling2D", centred, "keras 2.2.4", trains=True) == ("keras.layers.MaxPooling2D", centred)


def test_with_stock_a_rule_for_training_becomes_drift():
    recipe, findings = rewritten("BatchNormalization", {}, "tf 2.11", masked=True, stock=True)
    assert (recipe, findings.rules, findings.drifts) == (("keras.layers.BatchNormalization", {}), {}, True)
    assert "batch statistics include masked steps" in findings.gaps[0].cause


def test_matmul_dot():
    assert after("Dot", {"axes": 3}, "keras 2.2.4") == (f"{COMPAT}.MatmulDot", {"axes": 3}, "matmul-dot")
    assert after("Dot", {"axes": 3}, "keras 2.2.5") == ("keras.layers.Dot", {"axes": 3})
    assert after("Dot", {"axes": 2}, "tf 1.15", has_few_axes=True) == ("keras.layers.Dot", {"axes": 2})


def test_recurrent_noise():
    assert "Dropout in recurrent layers" in rewritten("LSTM", {"recurrent_dropout": 0.2})[1].notes[0]
    assert not rewritten("LSTM", {"dropout": 0.0})[1].notes


def test_state_on_jax():
    assert "On JAX" in rewritten("GRU", {"stateful": True})[1].notes[0]
    assert not rewritten("GRU", {"stateful": False})[1].notes


@pytest.mark.parametrize(("kind", "is_noted"), [("LSTMCell", True), ("GRUCell", False)])
def test_stacked_states(kind, is_noted):
    cell = Recipe("keras.layers", "StackedRNNCells", {"cells": [Recipe("keras.layers", kind, {"units": 2})]})
    notes = rewritten("RNN", {"cell": cell, "stateful": True})[1].notes
    assert any("reset_state()" in note for note in notes) == is_noted


def test_a_frozen_batch_normalization_of_keras_2_0_goes_on_updating():
    assert after("BatchNormalization", {"trainable": False}, "keras 2.1.2", trains=True)[1]["frozen_updates"]
    assert "frozen_updates" not in after("BatchNormalization", {"trainable": False}, "keras 2.1.3", trains=True)[1]


def test_penalized_output():
    penalty = {"activity_regularizer": {"class_name": "L2", "config": {"l2": 0.1}}}
    for kind, own in (("SimpleRNN", "MaskedSimpleRNN"), ("MultiHeadAttention", "MaskKeepingMultiHeadAttention")):
        name, _, *rules = after(kind, penalty)
        assert (name, rules) == (f"modern_opt.compat.{own}", ["penalized-output"])
        assert after(kind, {}) == (f"keras.layers.{kind}", {})


@pytest.mark.parametrize(
    ("by", "implementation", "is_noted"), [("keras 2.3.1", 2, True), ("keras 2.3.1", 1, False), ("tf 2.10", 2, False)]
)
def test_a_gru_that_dropped_its_state_gets_a_note(by, implementation, is_noted):
    findings = rewritten("GRU", {"recurrent_dropout": 0.2, "implementation": implementation}, by)[1]
    assert any("also hit the state" in note for note in findings.notes) == is_noted
