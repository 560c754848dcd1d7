"""The `mask=` of a Lambda layer, and what Keras gave its function. Recordings hold the numbers of the real stacks."""

import numpy as np
import pytest

import migration
from legacy_opt.files.config import lambda_masks
from legacy_opt.files.config.tree import Layer
from tests.support.bytecode import lambda_config
from tests.support.rules import stored
from tests.support.writing import written

MASKING = stored("Masking", name="masking", mask_value=0.0, batch_input_shape=[None, 3, 1])
POOLING = stored("GlobalMaxPooling1D", name="pooling")
RNN = stored("SimpleRNN", name="rnn", units=1, stateful=False)


def a_lambda(function="lambda x: x * 2", mask=None):
    saved = {"mask": lambda_config(mask)["function"], "mask_type": "lambda"} if mask else {}
    return stored("Lambda", **lambda_config(function), **saved)


def converted(folder, version, layers, code=""):
    arrays = [np.ones((1, 1)), np.ones((1, 1)), np.zeros(1)] if layers[-1] is RNN else []
    source, code = written(folder, version, layers, "mse", code, arrays)
    return migration.convert(source, folder / "new.keras", code=[code], verify=False)


@pytest.mark.parametrize(
    ("mask", "places"),
    [
        (None, []),
        ("lambda x, mask: None", []),
        ("lambda x, mask: mask", [None]),
        ("lambda x, m: [m[1], m[0]]", [1, 0]),
        ("lambda x, mask: x", None),
        ("lambda x, mask: mask[:, 1:]", None),
        ("lambda *given: given[1]", None),
    ],
)
def test_which_masks_are_handed_on(mask, places):
    assert lambda_masks.handed_on(Layer("Lambda", a_lambda(mask=mask)["config"])) == places


@pytest.mark.parametrize(
    ("layer", "code", "wanted"),
    [
        (a_lambda(mask="lambda x, mask: x[..., 0] > 0"), "", r"def custom_mask\(x, mask\)"),
        (a_lambda(mask="lambda x, mask: x[..., 0] > 0"), "def custom(x): return x * 2", r"def custom_mask\(x, mask\)"),
        (a_lambda(mask="def positive(x, mask): return x[..., 0] > 0"), "", r"def positive\(x, mask\)"),
        (a_lambda("lambda x, mask=None: x * mask"), "", r"def custom\(x, mask\)"),
    ],
)
def test_a_refusal_names_the_function_to_supply(tmp_path, layer, code, wanted):
    with pytest.raises(migration.MigrationError, match=wanted):
        converted(tmp_path, "2.10.0", [MASKING, layer], code)


@pytest.mark.parametrize(
    ("version", "layers", "is_noted"),
    [
        ("2.2.4", [MASKING, a_lambda(), RNN], True),
        ("2.2.4", [MASKING, a_lambda()], True),
        ("2.2.4", [MASKING, a_lambda(), POOLING], False),
        ("2.10.0", [MASKING, a_lambda(), RNN], False),
    ],
)
def test_a_mask_that_may_not_have_been_saved_is_noted(tmp_path, version, layers, is_noted):
    assert any("did not save the `mask=`" in note for note in converted(tmp_path, version, layers).notes) is is_noted


@pytest.mark.parametrize(
    ("version", "arguments", "is_lost"),
    [
        ("2.2.4", "mask=lambda x, mask: mask", True),
        ("2.2.4", "None, abs", True),
        ("2.2.4", "mask=lambda x, mask: None", False),
        ("2.10.0", "mask=lambda x, mask: mask", False),
    ],
)
def test_a_script_shows_the_mask_that_was_not_saved(tmp_path, version, arguments, is_lost):
    report = converted(tmp_path, version, [MASKING, a_lambda()], f"def make(layers): layers.Lambda(abs, {arguments})")
    assert any("Line 1 of own.py gives a Lambda layer a `mask`" in found for found in report.problems) is is_lost


@pytest.mark.parametrize(("version", "star", "factor"), [("2.2.4", "", 5), ("2.10.0", "", 0), ("2.10.0", "*,", 5)])
def test_only_tf_keras_gave_the_phase_and_not_after_a_star(tmp_path, version, star, factor):
    code = f"def custom(x, {star} training=5): return x * (training or 0)"
    converted(tmp_path, version, [MASKING, a_lambda("lambda x, training=5: x * training")], code)
    model = migration.load_model(tmp_path / "new.keras", code=[tmp_path / "own.py"])
    np.testing.assert_array_equal(model.predict_on_batch(np.ones((1, 3, 1))), np.full((1, 3, 1), factor))


def test_a_script_that_made_a_layer_pass_masks_on(tmp_path):
    report = converted(tmp_path, "2.10.0", [MASKING, POOLING], "def change(layer): layer.supports_masking = True")
    assert "sets a layer's `supports_masking`" in " ".join(report.problems)


@pytest.mark.parametrize(("before", "is_lost"), [([], True), ([MASKING], False)])
def test_a_mask_that_begins_inside_a_time_distributed_is_reported(tmp_path, before, is_lost):
    inner = a_lambda(mask="def positive(x, mask): return x[..., 0] > 0" if is_lost else "lambda x, mask: mask")
    wrapper = stored("TimeDistributed", name="each", layer=inner, batch_input_shape=[None, 3, 1])
    code = "def custom(x): return x * 2\ndef positive(x, mask): return x[..., 0] > 0"
    report = converted(tmp_path, "2.10.0", [*before, wrapper, RNN], code)
    assert any("no longer leaves that wrapper" in found for found in report.problems) is is_lost
