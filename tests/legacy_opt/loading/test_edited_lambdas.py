"""A script that went on changing after the model was saved."""

import pytest

import migration
from tests.support.bytecode import lambda_config
from tests.support.rules import stored
from tests.support.writing import written

SAVED = "def scale(x, steps=2):\n    for _ in range(steps): x = K.tanh(x) * 3 * x.shape[1].value\n    return x"


@pytest.mark.parametrize(
    ("supplied", "arguments", "edit"),
    [
        (SAVED, {}, None),
        (SAVED.replace("3", "0.5"), {}, "it has `0.5`, and that had `3`"),
        (SAVED.replace("tanh", "relu"), {}, "it has `relu`, and that had `tanh`"),
        (SAVED.replace("=2", "=4"), {}, "its `steps` defaults to 4, and did to 2"),
        (SAVED.replace("=2", "=4"), {"steps": 1}, None),
        (SAVED.replace("3", "0.5").replace("scale", "custom"), {}, None),
    ],
)
def test_a_supplied_function_is_held_against_the_saved_one(tmp_path, supplied, arguments, edit):
    layer = stored("Lambda", **lambda_config(SAVED, [2], arguments=arguments, batch_input_shape=[None, 2]))
    source, code = written(tmp_path, "2.2.4", [layer], "mse", f"from keras import backend as K\n{supplied}")
    found = " ".join(migration.convert(source, tmp_path / "new.keras", code=[code], verify=False).problems)
    assert edit in found if edit else not found


def test_a_default_that_is_no_number_is_no_edit(tmp_path):
    text = "def scale(x, fill=float('nan')): return x * 2"
    layer = stored("Lambda", **lambda_config(text, [float("nan")], batch_input_shape=[None, 2]))
    source, code = written(tmp_path, "2.2.4", [layer], "mse", text)
    assert not migration.convert(source, tmp_path / "new.keras", code=[code], verify=False).problems
