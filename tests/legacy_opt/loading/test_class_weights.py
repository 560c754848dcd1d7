"""`observations/objectives.py` asks the real stacks where each of these held."""

import numpy as np
import pytest

from legacy_opt.loading.class_weights import as_then
from tests.support.rules import release

Y, BY_CLASS = np.array([[0, 1], [1, 0]]), {0: 3.0, 1: 0.5}


def fitted(by, **arguments):
    return as_then({"class_weight": BY_CLASS, "y": Y} | arguments, ["head"], release(by))


def test_they_reach_the_validation_where_they_did():
    assert fitted("tf 2.1", validation_data=("x", Y))["validation_data"][2].tolist() == [0.5, 3.0]
    assert [len(fitted(by, validation_data=("x", Y))["validation_data"]) for by in ("tf 1.15", "tf 2.2")] == [2, 2]
    assert fitted("keras 2.2.4", validation_split=0.5)["sample_weight"].tolist() == [0.5, 3.0]
    assert "sample_weight" not in fitted("tf 2.2", validation_split=0.5)


def test_they_multiply_sample_weights_or_yield_to_them():
    found = fitted("tf 2.7", sample_weight=np.array([2, 3]))
    assert (found["class_weight"], found["sample_weight"].tolist()) == (None, [1, 9])
    found = fitted("keras 2.2.4", sample_weight=np.array([2, 3]))
    assert (found["class_weight"], found["sample_weight"].tolist()) == (None, [2, 3])


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (np.array([3, 0.5]), None),
        ([3, 0.5], None),
        ("auto", None),
        ([BY_CLASS], BY_CLASS),
        ({"head": BY_CLASS}, BY_CLASS),
    ],
)
def test_only_a_dictionary_for_the_output_counted(given, meant):
    assert fitted("tf 2.1", class_weight=given)["class_weight"] == meant
    assert fitted("tf 2.2", class_weight=given)["class_weight"] is given
