"""What a script makes under a name that Keras, or one of its own globals, has too."""

import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.writing import written

HEAD = "import functools\nfrom tensorflow import keras\nK, mae = keras.backend, keras.losses.mean_absolute_error\n"
NAME = "mean_absolute_error"
DENSE = {"class_name": "Dense", "config": {"name": "head", "units": 2, "batch_input_shape": [None, 2]}}
OWN = "def own(t, y): return K.abs(t - y)\n"
WRAPS = "def masked(f):\n    @functools.wraps(f)\n    def call(t, y): return 3 * f(t, y)\n    return call\n"
SCALED = "def scaled(t, y, by): return by * mae(t, y)\n"
NAMED = "{0} = functools.partial(scaled, by={1}); {0}.__name__ = {2!r}\n"


def file_with(folder, loss, code):
    return written(folder, "2.10.0", [DENSE], loss, HEAD + code, [np.eye(2), np.zeros(2)])


@pytest.mark.parametrize(
    ("loss", "code", "cause"),
    [
        (NAME, f"def make():\n    def {NAME}(t, y): return y\n    return {NAME}", "That of Keras is taken, but line 5"),
        (NAME, f"class Agent:\n    def {NAME}(self, t, y): return self.compile(self.{NAME})", "but line 5"),
        (NAME, f"class Report:\n    def {NAME}(self, t, y): return y", None),
        (NAME, f"def make():\n    def {NAME}(log): return log\n    return {NAME}", None),
        ("own", OWN + "def make():\n    def own(t, y): return y\n    return own", "your code is taken, but line 6"),
        ("own", OWN + "if __name__ == '__main__':\n    def own(t, y): return y\n    print(own)", "but line 6"),
        ("own", OWN + "def make():\n    " + OWN + "    return own", None),
        ("own", OWN + "def show():\n    def own(t, y): return y\n    return own(1, 2)", None),
        ("own", "def make():\n    " + OWN + "    return own\nown = make()", None),
        (NAME, SCALED + "def make():\n    " + NAMED.format("f", 3, NAME), "but line 6"),
        (NAME, SCALED + NAMED.format("f", 3, NAME), "That of Keras is taken, but line 5"),
        ("own", SCALED + NAMED.format("f", 3, "own") + "def make():\n    " + NAMED.format("g", 4, "own"), "but line 7"),
        (NAME, f"class Report:\n    def {NAME}(self, t, y): return y\n{NAME} = 3\nprint({NAME})", None),
        (NAME, f"def make(f):\n    functools.update_wrapper(f, keras.losses.{NAME})", "but line 5"),
        (NAME, WRAPS + f"def make():\n    return masked(keras.losses.{NAME})", "but line 9"),
        ("own", WRAPS + OWN + "def make():\n    return masked(own)", "but line 10"),
        ("own", WRAPS + OWN + "def make(model):\n    model.compile('sgd', own)", None),
    ],
)
def test_a_namesake_that_importing_does_not_give(tmp_path, loss, code, cause):
    path, code = file_with(tmp_path, loss, code)
    found = " ".join(migration.convert(path, tmp_path / "new.keras", code=[code], verify=False).problems)
    assert cause in found if cause else not found


@pytest.mark.parametrize(
    ("loss", "code"),
    [
        (NAME, WRAPS + f"{NAME} = masked(keras.losses.{NAME})"),
        (NAME, SCALED + NAMED.format(NAME, 3, NAME)),
        ("thrice", SCALED + NAMED.format("f", 3, "thrice")),
        ("scaled", SCALED + NAMED.format("f", 3, "scaled")),
    ],
)
def test_a_global_that_bears_the_name_is_taken(tmp_path, out, loss, code):
    path, code = file_with(tmp_path, loss, code)
    assert migration.convert(path, out, code=[code]).status == "verified"
    for model in (migration.load_model(out, code=[code]), legacy_opt.load_model(path, code=[code])):
        assert model.test_on_batch(np.ones((1, 2)), np.zeros((1, 2))) == pytest.approx(3)
