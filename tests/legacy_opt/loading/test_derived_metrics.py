"""Subclasses of built-in metrics. On TensorFlow 2.1, those that are reported here gave other values than today."""

import pytest

import migration
from tests.support.writing import written

CODE = """
from tensorflow import keras


class Own(keras.metrics.{base}):
    def __init__(self, **kwargs):
        super().__init__({arguments}**kwargs)
"""
DENSE = {"class_name": "Dense", "config": {"name": "d", "units": 1, "batch_input_shape": [None, 1]}}


@pytest.mark.parametrize(
    ("base", "arguments", "version", "saved_by", "is_reported"),
    [
        ("SensitivityAtSpecificity", "0.5, ", "2.2.4-tf", "tensorflow==2.1", True),
        ("SensitivityAtSpecificity", "0.5, ", "2.4.0", "tensorflow==2.4", False),
        ("BinaryCrossentropy", "", "2.2.4-tf", "tensorflow==2.1", True),
        ("BinaryCrossentropy", "", "2.4.0", "tensorflow==2.4", False),
        ("BinaryCrossentropy", "", "2.4.0", None, True),  # It may be from 2.3.
        ("Hinge", "", "2.2.4-tf", "tensorflow==2.1", False),
        ("Precision", "", "2.2.4-tf", "tensorflow==2.1", False),
    ],
)
def test_a_base_with_another_formula_is_reported(tmp_path, out, base, arguments, version, saved_by, is_reported):
    source, metrics = CODE.format(base=base, arguments=arguments), [{"class_name": "Own", "config": {"name": "own"}}]
    path, code = written(tmp_path, version, [DENSE], "mse", source, [[[1]], [0]], metrics)
    problems = migration.convert(path, out, code=[code], saved_by=saved_by, verify=False).problems
    assert [f"Own derives from {base}" in problem for problem in problems] == [True] * is_reported
