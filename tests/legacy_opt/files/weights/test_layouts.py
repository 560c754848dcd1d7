from types import SimpleNamespace

import numpy as np
import pytest

from legacy_opt.files.config import spellings, tree
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.weights import layouts
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import owners
from tests.support.rules import release, sequential, stored

KERAS_1, KERAS_2, THEANO = Origin("1.2.2", None), Origin("2.0.0", None), Origin("2.0.0", None, "theano")


def after(layer, origin, role, *parts):
    model, findings = sequential([3], layer), Findings()
    spellings.modernize(model, Findings())
    (owner,) = owners(model)
    weight = owner.weight(role, *(Array.holding(role, part) for part in parts))
    if len(parts) > 1:
        layouts.join_gates(weight)
    layouts.apply(model, [weight], origin, findings)
    assert weight.array.shape == np.shape(weight.array.read())
    return weight.array.read().tolist(), *findings.rules


def test_keras1_kernel_layout():
    first = stored("Conv2D", filters=2, kernel_size=[1, 2], data_format="channels_first")
    kernel = [[[[1, 2]]], [[[3, 4]]]]  # Filters, channels, rows, columns.
    assert after(first, KERAS_1, "kernel", kernel) == ([[[[1, 3]], [[2, 4]]]], "keras1-kernel-layout")
    assert after(first, KERAS_2, "kernel", kernel) == (kernel,)
    line = stored("Conv1D", filters=1, kernel_size=2)
    assert after(line, KERAS_1, "kernel", [[[[1]]], [[[2]]]]) == ([[[1]], [[2]]], "keras1-kernel-layout")


@pytest.mark.parametrize(
    ("kind", "settings", "shape", "axis", "moved"),
    [
        ("Conv2D", {"kernel_size": [1, 2], "data_format": "channels_first"}, (3, 1, 1, 2), 0, [3]),
        ("Conv2D", {"kernel_size": [1, 2], "data_format": "channels_first"}, (3, 1, 1, 2), [1, 2, -1], [0, 1, 2]),
        ("Conv2D", {"kernel_size": [1, 2]}, (1, 2, 1, 3), 0, 0),
        ("Conv1D", {"kernel_size": 2}, (2, 1, 1, 3), [0, 1, 2], [0, 1]),
    ],
)
def test_keras1_constraint_axes(kind, settings, shape, axis, moved):
    layer = tree.parse(stored(kind, filters=3, kernel_constraint=stored("MaxNorm", axis=axis), **settings))
    weight = SimpleNamespace(address=SimpleNamespace(role="kernel"), array=np.zeros(shape))
    findings = Findings()
    layouts._move_constraint(layer, weight, findings)
    assert layer.settings["kernel_constraint"]["config"]["axis"] == moved
    assert list(findings.rules) == ([] if moved == axis else ["keras1-constraint-axes"])


def test_squared_variance():
    layer = stored("Normalization")
    assert after(layer, release("tf 2.0"), "adapt_variance", [2, 3]) == ([4, 9], "squared-variance")
    assert after(layer, release("tf 2.1"), "adapt_variance", [2, 3]) == ([2, 3],)


def test_theano_kernel_flip():
    layer, kernel = stored("Conv1D", filters=2, kernel_size=2), [[[1, 2]], [[3, 4]]]
    assert after(layer, THEANO, "kernel", kernel) == ([[[3, 4]], [[1, 2]]], "theano-kernel-flip")
    assert after(layer, THEANO, "bias", [1, 2]) == ([1, 2],)


def test_cudnn_layout():
    layer, square = stored("CuDNNGRU", units=2), [[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12]]
    wanted = ([[1, 7, 3, 9, 5, 11], [2, 8, 4, 10, 6, 12]], "cudnn-layout")
    assert after(layer, KERAS_2, "recurrent_kernel", square) == wanted
    tall = [[1, 2] * 3, [3, 4] * 3, [5, 6] * 3]
    assert after(layer, KERAS_2, "kernel", tall) == ([[1, 4] * 3, [2, 5] * 3, [3, 6] * 3], "cudnn-layout")
    assert after(layer, KERAS_2, "bias", range(1, 13)) == (square, "cudnn-layout")
    assert after(stored("GRU", units=2), KERAS_2, "recurrent_kernel", square) == (square,)


def test_keras1_gate_weights():
    gates = [[1], [2]], [[3], [4]], [[5], [6]]
    assert after(stored("GRU", units=1), KERAS_1, "kernel", *gates) == ([[1, 3, 5], [2, 4, 6]], "keras1-gate-weights")


def test_sorted_axes():
    gamma = [[1, 2, 3], [4, 5, 6]]
    wanted = [[1, 2], [3, 4], [5, 6]], "sorted-axes"
    assert after(stored("LayerNormalization", axis=[2, 1]), KERAS_2, "gamma", gamma) == wanted
    assert after(stored("LayerNormalization", axis=[1, 2]), KERAS_2, "gamma", gamma) == (gamma,)
