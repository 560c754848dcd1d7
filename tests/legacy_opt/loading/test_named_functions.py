"""Settings that a script gave a function, of which the file has only the name."""

import numpy as np
import pytest

import migration
from tests.support.writing import written

HEAD = "import functools\nfrom tensorflow.keras import backend as K\n"
PLAIN = "def own(t, y, by=1.0):\n    return by * K.abs(t - y)\n"
FACTORY = "def scaled(by=1.0):\n    def own(t, y):\n        return by * K.abs(t - y)\n    return own\nown = scaled(2)\n"
METHOD = "class Agent:\n    def __init__(self, by): self.by = by\n    def own(self, t, y): return self.by * (t - y)\n"
CALLABLE = "class own:\n    def __init__(self, by=1): self.by = by\n    def __call__(self, t, y): return self.by * y\n"
NAMED = "loss = functools.partial(own, by={})\nloss.__name__ = {!r}"
DENSE = {"class_name": "Dense", "config": {"name": "head", "units": 2, "batch_input_shape": [None, 2]}}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (PLAIN + NAMED.format(3, "own"), "its default for `by` applies. But line 5 of own.py gives it another"),
        (PLAIN + "loss = functools.update_wrapper(functools.partial(own, by=3), own)", "its default for `by`"),
        (PLAIN + NAMED.format(1, "own"), None),
        (PLAIN + NAMED.format(3, "other") + "\nobjects = {'own': own}", None),
        (PLAIN + "def report(t, y):\n    return own(t, y, by=3)", None),
        (FACTORY + "def make():\n    return scaled(3)", "one `by` in line 7 of own.py, and another in line 9"),
        (FACTORY + "def make():\n    return scaled()", "one `by` in line 7"),
        (FACTORY + "def make():\n    return scaled(by=2.0)", None),
        (FACTORY + "def make(by):\n    return scaled(by)", None),
        (METHOD + "own = Agent(2).own\ndef make():\n    return Agent(3)", "one `by` in line 6"),
        (METHOD + "own = Agent(2).own", None),
        (CALLABLE + "loss = own(3)", "passes `by` to own in line 6"),
        (CALLABLE + "loss = own()", None),
    ],
)
def test_a_loss_that_was_saved_by_name(tmp_path, code, cause):
    path, code = written(tmp_path, "2.10.0", [DENSE], "own", HEAD + code, [np.eye(2), np.zeros(2)])
    found = " ".join(migration.convert(path, tmp_path / "new.keras", code=[code], verify=False).problems)
    assert cause in found if cause else not found
