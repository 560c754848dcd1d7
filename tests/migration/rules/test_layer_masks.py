import pytest

from migration.rules.recipe import Recipe
from tests.support.rules import after

COMPAT = "modern_opt.compat"


def around(name, **config):
    return {"layer": Recipe("keras.layers", name, config)}


@pytest.mark.parametrize("kind", ["SimpleRNN", "GRU", "LSTM", "ConvLSTM2D"])
def test_recurrent_mask(kind):
    steps = {"return_sequences": True}
    assert after(kind, steps, masked=True) == (f"{COMPAT}.Masked{kind}", steps, "recurrent-mask")
    assert after(kind, {}, masked=True, takes_state=True) == (f"{COMPAT}.Masked{kind}", {}, "recurrent-mask")
    assert after(kind, {}, masked=True) == (f"keras.layers.{kind}", {})
    assert after(kind, steps) == (f"keras.layers.{kind}", steps)


@pytest.mark.parametrize("kind", ["Softmax", "Attention", "AdditiveAttention"])
def test_even_rows(kind):
    assert after(kind, {}, "tf 2.4", masked=True) == (f"{COMPAT}.Masked{kind}", {}, "even-rows")
    assert after(kind, {}, "tf 2.4") == (f"keras.layers.{kind}", {})


def test_merged_masks():
    assert after("Add", {}, masked=True) == (f"{COMPAT}.MaskedMerge", {"mode": "add"}, "merged-masks")
    assert after("Concatenate", {"axis": 1}, masked=True) == (
        f"{COMPAT}.MaskedConcatenate",
        {"axis": 1},
        "merged-masks",
    )
    assert after("Add", {}) == ("keras.layers.Add", {})


def test_quicker_halves():
    def half(kind, masked):
        return after("Bidirectional", around(kind, return_sequences=True), masked=masked)[1]["layer"][0]

    assert half("LSTM", masked=True) == f"{COMPAT}.MaskedLSTM"
    assert half("LSTM", masked=False) == "keras.layers.LSTM"
    assert half("SimpleRNN", masked=True) == "keras.layers.SimpleRNN"


def test_bidirectional_mask():
    assert after("Bidirectional", around("GRU", return_sequences=True), masked=True) == (
        f"{COMPAT}.MaskedBidirectional",
        {"layer": (f"{COMPAT}.MaskedGRU", {"return_sequences": True})},
        "bidirectional-mask",
    )
    assert after("Bidirectional", around("GRU"), masked=True)[0] == "keras.layers.Bidirectional"
    assert after("Bidirectional", around("GRU", return_sequences=True))[0] == "keras.layers.Bidirectional"


@pytest.mark.parametrize(
    ("by", "inner", "settings", "carries"),
    [
        ("keras 2.3.1", "SimpleRNN", {}, True),
        ("tf 1.12", "SimpleRNN", {}, True),
        ("tf 1.13", "SimpleRNN", {}, False),
        ("tf 1.15", "LSTM", {}, False),
        ("tf 2.0", "LSTM", {}, True),
        ("tf 2.1", "GRU", {"reset_after": True}, True),
        ("tf 2.1", "GRU", {"reset_after": False}, False),
        ("tf 2.1", "LSTM", {"activation": "relu"}, False),
        ("tf 2.1", "SimpleRNN", {}, False),
        ("tf 2.2", "LSTM", {}, False),
    ],
)
def test_carried_outputs(by, inner, settings, carries):
    _, config, *rules = after("Bidirectional", around(inner, return_sequences=True, **settings), by, masked=True)
    assert (config.get("carry_outputs", False), "carried-outputs" in rules) == (carries, carries)


def test_zeroed_last_output():
    name, config, *rules = after("Bidirectional", around("LSTM"), "tf 1.13", masked=True)
    assert (name, config["zero_last_output"], rules) == (f"{COMPAT}.MaskedBidirectional", True, ["zeroed-last-output"])
    for by, settings in (("tf 1.12", {}), ("tf 1.14", {}), ("tf 1.13", {"return_sequences": True})):
        assert "zeroed-last-output" not in after("Bidirectional", around("LSTM", **settings), by, masked=True)


def test_state_before_first_step():
    rule, situation = "state-before-first-step", {"masked": True, "takes_state": True}
    wanted = f"{COMPAT}.MaskedGRU", {"start_from_state": True}
    assert after("GRU", {}, "keras 2.2.4", **situation) == (*wanted, "recurrent-mask", rule)
    assert after("Bidirectional", around("GRU"), "tf 1.12", **situation)[1]["layer"] == wanted
    assert rule in after("GRU", {"stateful": True}, "keras 2.2.4", masked=True)
    assert rule not in after("GRU", {}, "keras 2.2.4", masked=True)
    assert rule not in after("GRU", {"unroll": True}, "keras 2.2.4", **situation)
    assert rule not in after("GRU", {}, "keras 2.2.5", **situation)


def test_kept_state_first():
    stateful = {"stateful": True}
    wanted = f"{COMPAT}.MaskedLSTM", stateful | {"prefer_kept_state": True}, "kept-state-first"
    assert after("LSTM", stateful, "tf 2.1", takes_state=True) == wanted
    stock = "keras.layers.LSTM", stateful
    assert after("LSTM", stateful, "tf 2.0", takes_state=True) == after("LSTM", stateful, "tf 2.1") == stock


def test_softmax_ignores_mask():
    for by in ("keras 2.3.1", "tf 2.3"):
        assert after("Softmax", {}, by, masked=True) == (f"{COMPAT}.MaskBlindSoftmax", {}, "softmax-ignores-mask")
    assert after("Softmax", {}, "tf 2.3") == ("keras.layers.Softmax", {})


def test_attention_ignores_mask():
    wanted = (f"{COMPAT}.MaskBlindMultiHeadAttention", {}, "attention-ignores-mask")
    assert after("MultiHeadAttention", {}, "tf 2.9", masked=True) == wanted
    assert after("MultiHeadAttention", {}, "tf 2.9") == ("keras.layers.MultiHeadAttention", {})


def test_attention_keeps_masks():
    wanted = (f"{COMPAT}.MaskKeepingMultiHeadAttention", {}, "attention-keeps-masks")
    assert after("MultiHeadAttention", {}, "tf 2.10", masked=True) == wanted
    assert after("MultiHeadAttention", {}, "tf 2.10") == ("keras.layers.MultiHeadAttention", {})


@pytest.mark.parametrize(
    ("trainable", "name"), [(True, "keras.layers.ConvLSTM2D"), (False, f"{COMPAT}.MaskedConvLSTM2D")]
)
def test_frozen_cell(trainable, name):
    assert after("ConvLSTM2D", {"filters": 1, "kernel_size": 1, "trainable": trainable}, trains=True)[0] == name
