"""The values that a design's model gets."""

from typing import Tuple

import numpy as np

_LENGTHS = np.array([5, 3, 1, 4, 2, 5])
_WORDS = np.array(["a", "b", "B c", "d, a!", "", "é b", "c"], dtype=object)


def _present(random: np.random.RandomState, shape: Tuple[int, ...]) -> np.ndarray:
    """Which steps are no padding. It comes after most rows, before one, and in the middle of another."""
    present = np.arange(shape[1]) < random.permutation(_LENGTHS)[:, None]
    present[1] = present[1, ::-1]
    present[2] = np.arange(shape[1]) != 2
    return present


def draw(random: np.random.RandomState, values: str, shape: Tuple[int, ...]) -> np.ndarray:
    """An array of the kind `values`. For a target, `shape` is that of the output."""
    if values == "words":
        return random.choice(_WORDS, shape)
    if values == "integers":
        return (random.randint(1, 8, shape) * random.choice([-1, 1], shape)).astype("int32")
    if values == "tokens":
        ids = random.choice(random.permutation(6)[:4] + 1, shape)  # Each batch leaves some rows of a table out.
        return (ids * _present(random, shape) if shape[1] > 1 else ids).astype("int32")
    if values == "index":
        return random.randint(0, shape[-1], shape[:-1] + (1,)).astype("float32")
    if values == "one_hot":
        return np.eye(shape[-1], dtype="float32")[random.randint(0, shape[-1], shape[:-1])]
    if values == "binary":
        return random.randint(0, 2, shape).astype("float32")
    if values == "positive":
        return random.uniform(0.1, 0.9, shape).astype("float32")
    real = random.normal(size=shape)
    return (real * _present(random, shape)[..., None] if values == "padded" else real).astype("float32")


def starting_value(random: np.random.RandomState, name: str, value: np.ndarray) -> np.ndarray:
    """A value for a weight that depends on no initializer's seed, and is not the zero or one that hides faults."""
    # The weights of TF-IDF have no name.
    is_adapted = "moving" not in name and any(word in name for word in ("mean", "variance", "Variable"))
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f" or is_adapted:
        return value
    if value.ndim < 2:
        return (value + random.uniform(0, 0.3, value.shape)).astype(value.dtype)
    return (random.normal(size=value.shape) / np.sqrt(np.prod(value.shape[:-1]))).astype(value.dtype)
