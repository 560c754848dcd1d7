"""What a script gave its objects as it ran, and importing it does not give them again."""

import sys

import numpy as np
import pytest

import migration
from legacy_opt.errors import MigrationError
from tests.support.writing import written

IMPORTS = """
import argparse
import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import backend as K
"""
MAIN = "if __name__ == '__main__':\n    "
PARSER = "parser = argparse.ArgumentParser(); parser.add_argument('--m', default=1.0); args = parser.parse_args()"
NET = "net = keras.Sequential([keras.layers.Dense(2, input_shape=(2,), name='{}')])"
ONES = "; net.set_weights([np.ones((2, 2)), np.ones(2)])"
DENSE = {"class_name": "Dense", "config": {"name": "head", "units": 2, "batch_input_shape": [None, 2]}}


def file_with(folder, top, factor, end=""):
    code = f"{IMPORTS}{top}\ndef own(t, y):\n    return K.mean(K.square(y - t) * {factor})\n{end}\n"
    return written(folder, "2.10.0", [DENSE], "own", code, [np.eye(2), np.zeros(2)])


def problems(path, code):
    return " ".join(migration.convert(path, path.with_suffix(".keras"), code=[code], verify=False).problems)


@pytest.mark.parametrize(
    ("top", "factor", "end", "cause"),
    [
        (PARSER, "args.m", "", "`args`, the arguments of its command line"),
        (PARSER, "2", "", None),
        ("M = 1", "M", MAIN + "M = 3", "`M`, which the script sets again"),
        ("M = 1", "M", "def main():\n    global M\n    M = 3", "`M`, which the script sets again"),
        ("M = 1", "M", "def main():\n    M = 3", None),
        ("M = 1", "M", "class Other:\n    M = 3", None),
        ("M = 1; N = 1", "M", MAIN + "N = 3", None),
        ("class C:\n    m = 1", "C.m", MAIN + "C.m = 3", "`C.m`, which the script sets again"),
        ("class C:\n    m = 1", "C.m", MAIN + "C.epochs = 3", None),
        ("C = {'m': 1}", "C['m']", MAIN + "C['m'] = 3", "`C['m']`, which the script sets again"),
        ("C = {'m': 1}", "C['m']", MAIN + "C['epochs'] = 3", None),
        ("C = {'m': 1}", "C['m']", MAIN + "C.update(m=3)", "`C`, which the script sets again"),
        ("W = np.ones(2)", "W", MAIN + "W[1] = 3", "`W`, which the script sets again"),
        ("W = np.ones(2); W[1] = 3", "W", MAIN + "print(W[1])", None),
        ("W = [1]", "sum(W)", "def main():\n    W.append(3)", "`W`, which the script sets again"),
        ("W = K.variable([1, 2])", "W", "def after(epoch):\n    K.set_value(W, [2, 1])", "assigns to the variable `W`"),
        ("import os; M = float(os.environ.get('NO_SUCH', 1))", "M", "", "`M`, which comes from an environment"),
        ("import os; N = os.getenv('NO_SUCH', '3'); M = int(N)", "M", "", "and now it is 3"),
        ("import os; N = int(os.getenv('NO_SUCH', 3))", "2", "", None),
        ("import os; M = os.getenv('NO_SUCH') is None", "float(M)", "", "and now it is True"),
        ("import os; M = os.getenv('NO_SUCH', 'sum')", "len(M)", "", "and now it is sum"),
        ("import os; TF_KERAS = os.getenv('NO_SUCH') is None", "float(TF_KERAS)", "", None),
        ("import os", "float(os.environ.get('NO_SUCH', 2))", "", "`own` reads the environment variable `NO_SUCH`"),
        ("from os import getenv", "float(getenv('NO_SUCH', 2))", "", "reads the environment variable `NO_SUCH`"),
        ("import os", "float(os.getenv('TF_KERAS', 2))", "", None),
        ("import os; os.environ['NO_SUCH_EITHER'] = '1'; M = 2.0; del os.environ['NO_SUCH_EITHER']", "M", "", None),
        ("import os; os.environ.get('NO_SUCH'); M = 2.0", "M", "", None),
        ("import os; M = 3.0 if os.getenv('NO_SUCH') else 2.0", "M", "", "and now it is 2.0"),
        ("W = K.variable([1, 2])", "W", "", None),
        (NET.format("features"), "net(y)", "", "`net`, whose weights are still random"),
        (NET.format("features") + ONES, "net(y)", "", None),
        (NET.format("head") + ONES, "net(y)", "", "`net`, which seems to be a copy"),
        (NET.format("head") + ONES + "; net.trainable = False", "net(y)", "", None),
        ("sgd = keras.optimizers.SGD()", "K.cast(sgd.iterations, 'float32')", "", "reads the optimizer `sgd`"),
    ],
)
def test_what_a_loss_reads(tmp_path, top, factor, end, cause):
    found = problems(*file_with(tmp_path, top, factor, end))
    assert cause in found if cause else not found


HELPER = "def scale(by={}):\n    return by\n"


@pytest.mark.parametrize(
    ("top", "factor", "cause"),
    [
        ("def own(t, y):\n    return K.mean(y - t)", "2", "`own` differently in lines 7, 9"),
        ("def own(t, y):\n    return K.mean(K.square(y - t) * 2)  # The same.", "2", None),
        (HELPER.format(1) + HELPER.format(2), "scale()", "`scale` differently in lines 7, 9"),
        (HELPER.format(1) + HELPER.format(2), "2", None),
        ("M = 1\nM = 2", "M", "`M` differently in lines 7, 8"),
        ("M = 1\nN = 1\nN = 2", "M", None),
        ("M = None\nM = 2", "M", None),
        ("M = np.ones(2)\nM = M / M.sum()", "M", None),
        ("if K.backend() == 'theano':\n    M = 1\nelse:\n    M = 2", "M", None),
    ],
)
def test_a_name_that_one_file_defines_twice(tmp_path, top, factor, cause):
    found = problems(*file_with(tmp_path, top, factor))
    assert cause in found if cause else not found


SCALING = """
class Own(keras.layers.Layer):
    shift = 0.0

    def warm(self, heat):
        self.heat = heat

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.net = keras.layers.Activation("linear")
        self.heat = 1.0
        self.is_on = False
        self.mask = None
        self.size = None

    def build(self, shape):
        self.size = shape[-1]
        self.built = True

    def call(self, x):
        return self.net(x) * self.heat + self.shift
"""


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        ("def after(layer):\n    layer.heat = 3", "`heat`, which the script sets again"),
        ("def after(layer):\n    layer.warm(3)", "`heat`, which the script sets again"),
        ("def after(layer):\n    layer.shift = 3", "`shift`, which the script sets again"),
        ("def after(layer):\n    layer.is_on = True", "`is_on`, which the script sets again"),
        ("def after(layer):\n    layer.mask = np.ones(2)", "`mask`, which the script sets again"),
        ("def after(layer, image):\n    layer.built = False\n    image.size = 3", None),
        ("class Other:\n    def __init__(self):\n        self.heat = 3", None),
        (NET.format("features"), None),
    ],
)
def test_what_a_layer_reads(tmp_path, end, cause):
    layer = {"class_name": "Own", "config": {"name": "own", "batch_input_shape": [None, 2]}}
    found = problems(*written(tmp_path, "2.10.0", [layer], "mse", IMPORTS + SCALING + end))
    assert cause in found if cause else not found


ANNEALED = """
class Own(keras.regularizers.Regularizer):
    def __init__(self, factor):
        self.factor, self.share = K.variable(factor), {share}

    def __call__(self, w):
        return K.sum(w) * self.factor * self.share

    def get_config(self):
        return {{"factor": float(K.get_value(self.factor))}}
"""


@pytest.mark.parametrize(("share", "is_reported"), [("K.variable(0.25)", True), ("0.25", False)])
def test_a_variable_of_a_regularizer(tmp_path, share, is_reported):
    regularizer = {"class_name": "Own", "config": {"factor": 0.5}}
    layer = DENSE | {"config": DENSE["config"] | {"kernel_regularizer": regularizer}}
    code = IMPORTS + ANNEALED.format(share=share)
    found = problems(*written(tmp_path, "2.10.0", [layer], "mse", code, [np.eye(2), np.zeros(2)]))
    assert "the variable `Own.share`" in found if is_reported else not found


def test_a_script_does_not_see_our_command_line(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["keras-migrate", "convert", "old.h5"])
    assert not problems(*file_with(tmp_path, PARSER, "2"))


def test_a_script_that_needs_a_command_line(tmp_path):
    with pytest.raises(MigrationError, match="ends the program"):
        problems(*file_with(tmp_path, PARSER.replace("default=1.0", "required=True"), "2"))


@pytest.mark.parametrize("is_imported", [False, True])
def test_under_build_a_loss_from_code_is_still_only_imported(tmp_path, is_imported):
    model = (
        "model = keras.Sequential([keras.layers.Dense(2, input_shape=(2,), name='head')]); model.compile('sgd', own)"
    )
    path, code = file_with(tmp_path, "M = 1", "M", f"{MAIN}M = 3; {model}")
    options = {"code": [code] if is_imported else [], "build": f"{code}:model", "verify": False}
    found = " ".join(migration.convert(path, tmp_path / "new.keras", **options).problems)
    assert "`M`, which the script sets again" in found if is_imported else not found
