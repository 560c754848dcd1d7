"""A method of the user's that only one of the two base classes calls is reported."""

import numpy as np
import pytest

import migration
from tests.support.writing import written

CODE = """
import keras


class Stepping(keras.layers.SimpleRNN):
    def step(self, x, states):
        return x, [x]


class Pooling(keras.layers.MaxPooling1D):
    def _pooling_function(self, inputs, **options):
        return inputs


class Convolving(keras.layers.Conv1D):
    def convolution_op(self, x, kernel):
        return x


class Calling(Convolving):
    def call(self, x):
        return self.convolution_op(x, self.kernel) * self.kernel[0]
"""
RNN = {"units": 1, "use_bias": False}, [[[1]], [[1]]]
CONVOLUTION = {"filters": 1, "kernel_size": 1, "use_bias": False}, [np.ones((1, 1, 1))]


@pytest.mark.parametrize(
    ("name", "settings", "arrays", "version", "method"),
    [
        ("Stepping", *RNN, "2.0.8", "step"),
        ("Stepping", *RNN, "2.2.4", None),
        ("Pooling", {"pool_size": 1}, [], "2.2.4", "_pooling_function"),
        ("Pooling", {"pool_size": 1}, [], "2.6.0", None),
        ("Convolving", *CONVOLUTION, "2.6.0", "convolution_op"),
        ("Convolving", *CONVOLUTION, "2.7.0", None),
        ("Calling", *CONVOLUTION, "2.6.0", None),
    ],
)
def test_a_method_that_changed_hands(tmp_path, out, name, settings, arrays, version, method):
    layer = {"class_name": name, "config": {"name": "own", "batch_input_shape": [None, 2, 1], **settings}}
    path, code = written(tmp_path, version, [layer], "mse", CODE, arrays)
    found = [problem for problem in migration.convert(path, out, code=[code], verify=False).problems if name in problem]
    assert [f"`{method}`" in problem for problem in found] == ([True] if method else [])
