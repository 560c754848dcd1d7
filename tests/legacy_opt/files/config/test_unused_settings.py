import pytest

from legacy_opt.files.config import unused_settings
from legacy_opt.files.findings import Findings
from tests.support.rules import release, sequential, stored


def after(kind, by, key, value):
    model, findings = sequential([4, 4, 1], stored(kind, name="layer", **{key: value})), Findings()
    unused_settings.reset(model, release(by), findings)
    return model.layers[1].settings[key], *findings.rules


@pytest.mark.parametrize(
    ("kind", "last_without", "first_with"),
    [("SeparableConv2D", "keras 2.0.8", "keras 2.0.9"), ("Conv2DTranspose", "tf 1.12", "tf 1.13")],
)
def test_unused_dilation(kind, last_without, first_with):
    assert after(kind, last_without, "dilation_rate", [2, 2]) == ([1, 1], "unused-dilation")
    assert after(kind, last_without, "dilation_rate", [1, 1]) == ([1, 1],)
    assert after(kind, first_with, "dilation_rate", [2, 2]) == ([2, 2],)


def test_unused_salt():
    default = [956888297470, 956888297470]
    assert after("Hashing", "tf 2.5", "salt", default) == (None, "unused-salt")
    assert after("Hashing", "tf 2.5", "salt", [1, 2]) == ([1, 2],)
    assert after("Hashing", "tf 2.6", "salt", default) == (default,)


def test_unused_zeroing():
    assert after("GRU", "tf 2.1", "zero_output_for_mask", True) == (False, "unused-zeroing")
    assert after("GRU", "tf 2.2", "zero_output_for_mask", True) == (True,)


@pytest.mark.parametrize(("by", "is_spared"), [("keras 2.0.2", False), ("keras 2.1.6", True), ("keras 2.2.0", False)])
def test_unused_penalties(by, is_spared):
    rnn = stored("GRU", name="gru", units=2, kernel_regularizer=stored("L1L2", l2=1))
    model, findings = sequential([4, 1], stored("Bidirectional", name="both", layer=rnn)), Findings()
    unused_settings.reset(model, release(by), findings)
    halves = [
        (half.settings["kernel_regularizer"], half.settings.get("go_backwards")) for half in model.layers[1].children
    ]
    assert halves == [(stored("L1L2", l2=1), None)] + [(None, True)] * is_spared
    assert list(findings.rules) == ["unused-penalties"] * is_spared


@pytest.mark.parametrize(("by", "inner"), [("keras 2.0.2", 0), ("keras 2.0.3", 1)])
def test_unused_activity(by, inner):
    layer = stored("ActivityRegularization", name="penalty", l1=1)
    model, findings = sequential([4], layer, stored("Sequential", name="inner", layers=[layer])), Findings()
    unused_settings.reset(model, release(by), findings)
    assert [found.settings["l1"] for found in model.leaves()] == [1, inner]
    assert list(findings.rules) == ([] if inner else ["unused-activity"])


@pytest.mark.parametrize(
    ("kind", "key"), [("Dropout", "rate"), ("GaussianDropout", "rate"), ("LSTM", "recurrent_dropout")]
)
def test_unused_dropout(kind, key):
    for rate in (1.0, 20, -0.1):
        assert after(kind, "keras 2.2.4", key, rate) == (0, "unused-dropout")
    assert after(kind, "keras 2.2.4", key, 0.99) == (0.99,)
    assert after("GaussianNoise", "keras 2.2.4", "stddev", 2.0) == (2.0,)


@pytest.mark.parametrize(
    ("by", "wanted"),
    [("keras 2.0.6", [0.9, 1, 1, 0.9]), ("tf 1.13", [0.9, 0.9, 1, 0.9]), ("tf 1.14", [0.9] * 4)],
)
def test_unused_momentum(by, wanted):
    shared, wrapped, nested = (stored("BatchNormalization", name=name, momentum=0.9) for name in "abc")
    inner = stored("Sequential", name="inner", layers=[nested, shared])
    wrappers = stored("TimeDistributed", name="one", layer=wrapped), stored("TimeDistributed", name="two", layer=inner)
    model = sequential([3, 4], shared, *wrappers)
    unused_settings.reset(model, release(by), Findings())
    assert [layer.settings["momentum"] for layer in model.walk() if "momentum" in layer.settings] == wanted


@pytest.mark.parametrize(("saved", "wanted", "gaps"), [(float("nan"), None, 1), (None, None, 0), (6.0, 6.0, 0)])
def test_a_limit_of_nan_is_lifted_and_reported(saved, wanted, gaps):
    model, findings = sequential([4], stored("ReLU", name="relu", max_value=saved)), Findings()
    unused_settings.reset(model, release("tf 1.11"), findings)
    assert (model.layers[1].settings["max_value"], len(findings.gaps)) == (wanted, gaps)


def test_unused_recurrent_rate():
    assert after("LSTM", "keras 2.1.2", "recurrent_dropout", 0.3) == (0, "unused-recurrent-rate")
    assert after("LSTM", "keras 2.1.3", "recurrent_dropout", 0.3) == (0.3,)
    assert after("ConvLSTM2D", "keras 2.1.2", "recurrent_dropout", 0.3) == (0.3,)


def test_unused_input_dropout():
    assert after("LSTM", "keras 2.0.2", "dropout", 0.5) == (0, "unused-input-dropout")
    assert after("LSTM", "keras 2.0.3", "dropout", 0.5) == (0.5,)
