"""Arguments that a script passed to its own classes, and that their configs do not hold."""

import numpy as np
import pytest

import migration
from tests.support.writing import written

LAYER = """
import functools
from tensorflow import keras

class Own(keras.layers.Layer):
    def __init__(self, shift=0.0, factor=1.0, offset=None, **kwargs):
        self.power = kwargs.pop("power", 1)
        super().__init__(**kwargs)
        self.shift = shift if offset is None else offset
        self.factor = factor

    def call(self, x):
        return x**self.power * self.factor + self.shift

    def get_config(self):
        return dict(super().get_config(), shift=self.shift)
"""
MISQUOTING = LAYER.replace("shift=self.shift", "shift=self.shift, factor=self.shift")
FROM_CONFIG = "    @classmethod\n    def from_config(cls, config):\n        return cls(**{})\n"
LACKS = "passes `factor` to Own in line 18 of own.py, but the config lacks it"


def convert(folder, code, **saved):
    layer = {"class_name": "Own", "config": {"name": "own", "batch_input_shape": [None, 2], "shift": 0.5, **saved}}
    path, code = written(folder, "2.10.0", [layer], "mse", code)
    return migration.convert(path, folder / "new.keras", code=[code], verify=False)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("def make():\n    return Own(factor=3)", LACKS),
        ("def make():\n    return Own(0.5, 3)", LACKS),
        ("def make(n):\n    return Own(factor=n)", LACKS),
        ("def make(settings):\n    return Own(**settings)", "may pass `factor` to Own in line 18"),
        ("N = 1\nif __name__ == '__main__': N = 3; Own(factor=N)", LACKS),
        ("class Flags(dict): __getattr__ = dict.__getitem__\nF = Flags()\ndef make(): Own(F.shift)", None),
        ("N = 3\nlayer = Own(factor=N)", LACKS),
        ("N = 1\ndef make(N): return Own(factor=N)", LACKS),
        ("Short = Own\nlayer = Short(factor=3)", LACKS),
        ("\nmake = functools.partial(Own, factor=3)", LACKS),
        ("class Net(keras.Model):\n    def part(self): return Own(factor=3)", LACKS),
        ("layer = Own(power=2)", "passes `power` to Own"),
        ("layer = Own(activity_regularizer='l2')", "passes `activity_regularizer` to Own"),
        (FROM_CONFIG.format("config") + "layer = Own(factor=3)", "passes `factor` to Own"),
        ("", None),
        ("layer = Own(0.5, name='own', input_shape=(2,), activity_regularizer=None)", None),
        ("layer = Own(factor=1)", None),
        ("N = 1.0\nlayer = Own(factor=N)", None),
        ("layer = Own(offset=0.5)", None),
        ("class Block(keras.layers.Layer):\n    def part(self): return Own(factor=3)", None),
        ("lib = type(functools)('lib'); lib.Own = dict\ndef make(): return lib.Own(factor=3)", None),
    ],
)
def test_an_argument_that_the_config_lacks(tmp_path, script, cause):
    found = " ".join(convert(tmp_path, LAYER + script).problems)
    assert cause in found if cause else not found


def test_an_argument_that_was_saved_from_another_attribute(tmp_path):
    report = convert(tmp_path, MISQUOTING + "layer = Own(0.5, 3)", factor=0.5)
    assert "`factor` to Own in line 17 of own.py, but `get_config` saved something else" in " ".join(report.problems)


@pytest.mark.parametrize(
    ("code", "saved"),
    [
        (LAYER.replace("factor=1.0", "factor=3") + "layer = Own(0.5)", {}),
        (MISQUOTING + FROM_CONFIG.format("config | {'factor': 3}") + "layer = Own(0.5, 3)", {"factor": 0.5}),
    ],
)
def test_the_remedies_bring_the_value_back(tmp_path, code, saved):
    assert not convert(tmp_path, code, **saved).problems
    model = migration.load_model(tmp_path / "new.keras", code=[tmp_path / "own.py"])
    np.testing.assert_allclose(model.predict(np.array([[1.0, 2.0]]), verbose=0), [[3.5, 6.5]])


def test_an_argument_of_a_loss(tmp_path):
    code = """
from tensorflow import keras

class Own(keras.losses.Loss):
    def __init__(self, power=2, **kwargs):
        super().__init__(**kwargs)
        self.power = power

    def call(self, t, y):
        return abs(t - y) ** self.power

loss = Own(power=3)
"""
    layer = {"class_name": "Activation", "config": {"name": "a", "activation": "relu", "batch_input_shape": [None, 2]}}
    path, code = written(tmp_path, "2.10.0", [layer], {"class_name": "Own", "config": {"name": "own"}}, code)
    report = migration.convert(path, tmp_path / "new.keras", code=[code], verify=False)
    assert "passes `power` to Own in line 12" in " ".join(report.problems)


DERIVED = """
import numpy as np
from tensorflow import keras

class Own(keras.layers.{base}):
    def __init__(self, {parameters}**kwargs):
        super().__init__({passed})
        {kept}

    def call(self, x):
        return x * self.a

    def get_config(self):
        return {config}

def make():
    return Own({call})
"""
PARTS = {
    "base": "Layer",
    "parameters": "",
    "passed": "**kwargs",
    "kept": "self.a = 1",
    "config": "super().get_config()",
}


@pytest.mark.parametrize(
    ("parts", "lost"),
    [
        ({"base": "ReLU", "config": "{}", "call": "6.0"}, "max_value"),
        ({"base": "ReLU", "config": "{}", "call": "threshold=0.0"}, None),
        ({"base": "ReLU", "call": "an_old_spelling=6"}, None),
        ({"passed": "", "kept": "self.a = kwargs.get('b', 1)", "call": "b=3"}, "b"),
        ({"parameters": "weights=1, ", "kept": "self.a = weights", "call": "weights=3"}, "weights"),
        ({"parameters": "weights=None, ", "kept": "self.a = 1; self.first = weights", "call": "weights=[3]"}, None),
        ({"parameters": "seed=0, ", "kept": "self.a = np.random.RandomState(seed).rand()", "call": "seed=3"}, "seed"),
        ({"parameters": "seed=0, ", "kept": "self.a = 1; self.seed = seed", "call": "seed=3"}, None),
        ({"parameters": "a=1, b=1, ", "kept": "self.b, self.a = b, a", "config": "{'b': self.b}", "call": "3"}, "a"),
    ],
)
def test_arguments_of_other_kinds(tmp_path, parts, lost):
    layer = {"class_name": "Own", "config": {"name": "own", "batch_input_shape": [None, 2]}}
    path, code = written(tmp_path, "2.10.0", [layer], "mse", DERIVED.format(**PARTS | parts))
    found = " ".join(migration.convert(path, tmp_path / "new.keras", code=[code], verify=False).problems)
    assert f"passes `{lost}` to Own" in found if lost else not found


def test_an_argument_of_a_layer_inside_the_config_of_another(tmp_path):
    code = """
class Outer(keras.layers.Layer):
    def __init__(self, part, **kwargs):
        super().__init__(**kwargs)
        self.part = Own.from_config(part["config"])

    def call(self, x):
        return self.part(x)

def make():
    return Outer(keras.layers.serialize(Own(factor=3)))
"""
    config = {"name": "outer", "batch_input_shape": [None, 2], "part": {"class_name": "Own", "config": {"shift": 1}}}
    path, code = written(tmp_path, "2.10.0", [{"class_name": "Outer", "config": config}], "mse", LAYER + code)
    report = migration.convert(path, tmp_path / "new.keras", code=[code], verify=False)
    assert "passes `factor` to Own" in " ".join(report.problems)
