"""The weights and gradients that optimizers are timed on."""

import functools
from collections.abc import Sequence

import keras
import numpy as np

Shapes = Sequence[tuple[str, tuple[int, ...]]]
"""The path and the shape of each weight."""


@functools.cache
def resnet_shapes() -> Shapes:
    return [(v.path, tuple(v.shape)) for v in keras.applications.ResNet50(weights=None).trainable_variables]


def random_values(shapes: Shapes, seed: int) -> list[np.ndarray]:
    random = np.random.default_rng(seed)
    return [random.standard_normal(shape, np.float32) / 100 for _, shape in shapes]


def keras_variable(path: str, value: np.ndarray) -> keras.Variable:
    scope, _, name = path.rpartition("/")
    with keras.name_scope(scope):
        return keras.Variable(value, name=name)
