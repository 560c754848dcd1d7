"""Numbers in the user's code that no file holds, and that are others with each load."""

import numpy as np
import pytest

import migration
from tests.support.writing import written

SCALING = """
import numpy as np
import keras
from keras import backend as K
{top}
class Own(keras.layers.Layer):
    def build(self, shape):
        {build}

    def call(self, x):
        return x * K.cast({factor}, "float32")
"""


def file_with(folder, top, build, factor, version="2.2.4", arrays=()):
    layer = {"class_name": "Own", "config": {"name": "own", "batch_input_shape": [None, 3]}}
    return written(folder, version, [layer], "mse", SCALING.format(top=top, build=build, factor=factor), arrays)


@pytest.mark.parametrize(
    ("top", "build", "factor", "name"),
    [
        ("M = np.random.normal(size=3)", "pass", "M", "M"),
        ("np.random.seed(0); M = np.random.normal(size=3)", "pass", "M", None),
        ("DATA = np.random.normal(size=3); M = np.ones(3)", "pass", "M", None),
        ("M = np.zeros(3)\nfor i in range(3): M[i] = np.random.rand()", "pass", "M", "M"),
        ("V = np.zeros(3); V[:] = np.random.rand(3); M = V * 2", "pass", "M", "M"),
        ("DATA = np.zeros(3); DATA[0] = np.random.rand(); M = np.ones(3)", "pass", "M", None),
        ("", "self.m = np.zeros(3); self.m[0] += np.random.rand()", "self.m", "Own.m"),
        ("", "drawn = np.random.rand(3); self.m = K.constant(drawn)", "self.m", "Own.m"),
        ("", "self.m = np.arange(3); np.random.shuffle(self.m)", "self.m", "Own.m"),
        ("", "self.m = K.random_normal_variable((3,), 0, 1)", "self.m", "Own.m"),
        ("", "self.m = np.random.RandomState(0).rand(3)", "self.m", None),
        ("", "self.start = np.random.rand(3)", "1.0", None),
    ],
)
def test_numbers_that_were_drawn_once(tmp_path, out, top, build, factor, name):
    path, code = file_with(tmp_path, top, build, factor)
    found = " ".join(migration.convert(path, out, code=[code], verify=False).problems)
    assert f"draws `{name}` at random" in found if name else "at random" not in found


@pytest.mark.parametrize(
    ("version", "factor", "is_reported"),
    [("2.6.0", "self.w[:1]", True), ("2.2.4", "self.w[:1]", False), ("2.6.0", "K.ones_like(self.w)", False)],
)
def test_a_tensor_that_kept_the_first_values_of_a_weight(tmp_path, out, version, factor, is_reported):
    build = f"self.w = self.add_weight(name='w', shape=(3,), initializer='uniform'); self.m = {factor}"
    path, code = file_with(tmp_path, "", build, "self.m * self.w", version, [np.ones(3)])
    found = migration.convert(path, out, code=[code], verify=False).problems
    assert any("computes `Own.m` from a weight" in problem for problem in found) == is_reported


def test_a_small_change_with_each_load_is_not_taken_for_rounding(tmp_path, out):
    top = "import itertools; LOADS = itertools.count()"
    path, code = file_with(tmp_path, top, "self.m = 1 + next(LOADS) / 999", "self.m")
    assert any("change from run to run" in problem for problem in migration.convert(path, out, code=[code]).problems)
