"""The gradients that both optimizers step on."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from legacy_opt.files.weights.weight import Weight

# Each size of gradient brings out other state: the smallest the momentum, the largest the clipping.
_RESUMED_SIZES = (1e-7, 1e-4, 1e-2, 10.0)
FROM_EMPTY_SLOTS = len(_RESUMED_SIZES)
STEPS = FROM_EMPTY_SLOTS + 1
_LATER_SIZE = 1e-2
_MOST_DRAWS = 1_000_003
_MOST_ROWS = 4096


class Rows(NamedTuple):
    """A sparse gradient."""

    indices: np.ndarray
    values: np.ndarray


Gradient = np.ndarray | Rows


def may_be_sparse(weight: Weight) -> bool:
    """Whether a layer may read single rows of it. Of a custom layer's weights, only running it tells."""
    return weight.is_table or (weight.learnable is None and weight.array.size > 1)


def as_dense(gradient: Gradient, shape: tuple[int, ...]) -> np.ndarray:
    if not isinstance(gradient, Rows):
        return gradient
    dense = np.zeros(shape, gradient.values.dtype)
    np.add.at(dense, gradient.indices, gradient.values)
    return dense


def scaled(gradient: Gradient, factor: float) -> Gradient:
    return Rows(gradient.indices, gradient.values * factor) if isinstance(gradient, Rows) else gradient * factor


def _pool(step: int, size: int) -> np.ndarray:
    """Drawing every value of a large model would take longer than the step."""
    random = np.random.default_rng(step)
    pool = random.standard_normal(min(size + 1, _MOST_DRAWS), np.float32)
    if step == FROM_EMPTY_SLOTS:  # Gradients of every size find where epsilon sits.
        return np.sign(pool) * 10 ** random.uniform(-10, -1, pool.size).astype(np.float32)
    return pool * np.float32(_RESUMED_SIZES[step] if step < STEPS else _LATER_SIZE)


def _draw(pool: np.ndarray, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    size, start = math.prod(shape), random.integers(pool.size)
    return np.resize(pool[start : start + size] if start + size <= pool.size else np.roll(pool, -start), shape)


def seeded(weights: Mapping[int, Weight], step: int, *, sparse: bool) -> list[Gradient]:
    """A weight's gradient follows from its key and `step`, whatever the order of `weights`."""
    pool = _pool(step, sum(weight.array.size for weight in weights.values()))
    found: list[Gradient] = []
    for key, weight in weights.items():
        random, shape = np.random.default_rng([step, key]), weight.array.shape
        if sparse and may_be_sparse(weight):
            rows = random.integers(0, shape[0], min(shape[0] // 2 + 1, _MOST_ROWS))
            rows = np.append(rows, rows[0]).astype(np.int32)  # One row comes twice.
            found.append(Rows(rows, _draw(pool, (len(rows), *shape[1:]), random)))
        else:
            found.append(_draw(pool, shape, random))
    return found
