"""The methods of an optimizer that only some releases called."""

import json

import h5py
import pytest

import migration
from tests.support.writing import written

pytestmark = pytest.mark.slow

CODE = """
from tensorflow import keras


class Own(keras.optimizers.SGD):
    def {method}(self, *args, **kwargs):
        return super().{method}(*args, **kwargs)
"""


def report_with(folder, method, tensorflow):
    layer = {"class_name": "Dense", "config": {"name": "d", "units": 1, "batch_input_shape": [None, 1]}}
    version = "2.2.4-tf" if tensorflow == "1.15" else "2.4.0"
    path, code = written(folder, version, [layer], "mse", CODE.format(method=method), [[[1]], [0]])
    with h5py.File(path, "r+") as file:
        compiled = json.loads(file.attrs["training_config"])
        compiled["optimizer_config"]["class_name"] = "Own"
        file.attrs["training_config"] = json.dumps(compiled)
    return migration.convert(path, folder / "m.keras", code=[code], saved_by=f"tensorflow=={tensorflow}", verify=False)


@pytest.mark.parametrize(
    ("method", "tensorflow", "problem"),
    [
        ("_transform_gradients", "2.3", "did not call"),
        ("_transform_gradients", "2.4", None),
        ("_clip_gradients", "2.3", "no longer does"),
    ],
)
def test_a_method_that_is_called_otherwise_today(tmp_path, method, tensorflow, problem):
    problems = report_with(tmp_path, method, tensorflow).problems
    assert [problem in found for found in problems] == ([True] if problem else [])


@pytest.mark.parametrize(("tensorflow", "is_noted"), [("1.15", True), ("2.4", False)])
def test_a_method_that_made_the_gradients(tmp_path, tensorflow, is_noted):
    notes = report_with(tmp_path, "get_gradients", tensorflow).notes
    assert any("without `Own.get_gradients`" in note for note in notes) == is_noted
