"""Settings that do not come back from a config as they were."""

import numpy as np
import pytest

import legacy_opt
import migration
from legacy_opt.errors import MigrationError
from tests.support.writing import written

LAYER = """
from tensorflow import keras

class Own(keras.layers.Layer):
    def __init__(self, p={default}, **kwargs):
        super().__init__(**kwargs)
        self.p = {kept}

    def call(self, x):
        return {result}

    def get_config(self):
        return dict(super().get_config(), p=self.p)
"""
UNDOING = """
    @classmethod
    def from_config(cls, config):
        return cls(**dict(config, p=1 - config["p"]))
"""
X = np.ones((1, 2), "float32")


def file_with(folder, saved, default="None", kept="p", result="x * self.p", end=""):
    layer = {"class_name": "Own", "config": {"name": "own", "batch_input_shape": [None, 2], "p": saved}}
    return written(folder, "2.10.0", [layer], "mse", LAYER.format(default=default, kept=kept, result=result) + end)


def test_a_constructor_that_changes_its_argument(tmp_path, out):
    path, code = file_with(tmp_path, 0.75, kept="1 - p")
    report = migration.convert(path, out, code=[code])
    assert report.status == "partial"
    assert "saved `p` as 0.75, and has 0.25" in report.problems[0]


@pytest.mark.parametrize(
    ("saved", "parts", "expected"),
    [
        (0.75, {"kept": "1 - p", "end": UNDOING}, 0.75),
        ([2, 3], {"default": "(1, 1)", "result": "x * (self.p[1] if isinstance(self.p, tuple) else 1)"}, 3),
        ({"0": 4}, {"result": "x * self.p.get(0, 1)"}, 4),
        ({"0": 4}, {"result": "x * self.p.get('0', 1)"}, 4),
        ({"0": 4}, {"result": "x * self.p.get(str(0), 1)"}, 4),
    ],
    ids=["from_config", "tuple", "numbers as keys", "strings as keys", "formatted keys"],
)
def test_a_setting_that_comes_back(tmp_path, out, saved, parts, expected):
    path, code = file_with(tmp_path, saved, **parts)
    assert migration.convert(path, out, code=[code]).status == "verified"
    for model in (migration.load_model(out), legacy_opt.load_model(path, code=[code])):
        np.testing.assert_array_equal(model.predict_on_batch(X), X * expected)


def test_a_list_where_only_a_tuple_works(tmp_path, out):
    path, code = file_with(tmp_path, [2], result="x * ((1,) + self.p)[1]")
    with pytest.raises(MigrationError, match="keeps a tuple as a list"):
        migration.convert(path, out, code=[code])


def test_a_regularizer_that_changes_its_argument(tmp_path, out):
    code = """
import keras
from keras import backend as K

class Own(keras.regularizers.Regularizer):
    def __init__(self, factor):
        self.factor = factor / 2

    def __call__(self, w):
        return K.sum(w) * self.factor

    def get_config(self):
        return {"factor": self.factor}
"""
    config = {"name": "head", "units": 2, "batch_input_shape": [None, 2], "use_bias": False}
    config["kernel_regularizer"] = {"class_name": "Own", "config": {"factor": 0.5}}
    path, code = written(tmp_path, "2.2.4", [{"class_name": "Dense", "config": config}], "mse", code, [np.eye(2)])
    found = migration.convert(path, out, code=[code], verify=False).problems
    assert any("saved `factor` as 0.5, and has 0.25" in problem for problem in found)


@pytest.mark.parametrize(("kept", "is_reported"), [("'plus' if p == 'add' else 'minus'", True), ("p or 'plus'", False)])
def test_a_constructor_that_changes_a_word(tmp_path, out, kept, is_reported):
    path, code = file_with(tmp_path, "plus", kept=kept, result="x + 1 if self.p == 'plus' else x - 1")
    found = " ".join(migration.convert(path, out, code=[code], verify=False).problems)
    assert "saved `p` as 'plus', and has 'minus'" in found if is_reported else not found
