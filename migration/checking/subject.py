"""What a check asks of a model, and what it records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from migration.checking.data import Batch, Data

FIXED_DRAW = 0.37
_KEPT_VALUES = 20_000
# Each size of gradient brings out other state: the smallest the momentum, the largest the clipping.
_RESUMED_SIZES = (1e-7, 1e-4, 1e-2, 10.0)
_SHRINK = np.float32(2.0**-10)
_POOL = 1_000_003


class Rows(NamedTuple):
    """A sparse gradient."""

    indices: np.ndarray
    values: np.ndarray


Gradient = np.ndarray | Rows


class Subject(Protocol):
    """A model with its optimizer. Weights and gradients are lists over the trained weights."""

    def predict(self, x: Batch) -> Batch: ...
    def evaluate(self, x: Batch, targets: Batch) -> float: ...
    def train(self, x: Batch, targets: Batch) -> float: ...
    def trained_values(self) -> list[np.ndarray]: ...
    def set_trained_values(self, values: Sequence[np.ndarray]) -> None: ...
    def apply(self, gradients: Sequence[Gradient]) -> None: ...
    def clear_slots(self) -> None: ...
    def rewind(self) -> None:
        """Go back to the state in the file."""


@dataclass
class Recording:
    """`weights[step][index]` samples a weight before and after each step of the same gradients."""

    predictions: list[Batch] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    weights: list[tuple[list[np.ndarray], list[np.ndarray]]] = field(default_factory=list)


def step_name(index: int) -> str:
    return f"step {index + 1}" if index < len(_RESUMED_SIZES) else "a step from empty slots"


def _sample(values: Sequence[np.ndarray]) -> list[np.ndarray]:
    # An odd stride does not keep hitting the same column.
    return [value.ravel()[:: value.size // _KEPT_VALUES | 1].copy() for value in values]


def _gradients(shapes: Sequence[tuple[int, ...]], sparse: Sequence[bool], step: int) -> Iterator[Gradient]:
    random = np.random.default_rng(step)
    pool = random.standard_normal(min(sum(map(math.prod, shapes)) + 1, _POOL), np.float32)
    if step < len(_RESUMED_SIZES):
        pool *= _RESUMED_SIZES[step]
    else:  # On empty slots, gradients of every size find where epsilon sits.
        pool = np.sign(pool) * 10 ** random.uniform(-10, -1, pool.size).astype(np.float32)
    for shape, is_sparse in zip(shapes, sparse, strict=True):
        rows = random.integers(0, shape[0], min(shape[0] // 2 + 1, 4096)) if is_sparse else None
        full = shape if rows is None else (len(rows) + 1, *shape[1:])
        start = random.integers(pool.size)
        values = np.resize(
            np.roll(pool, start)
            if math.prod(full) > _KEPT_VALUES
            else pool.take(np.arange(start, start + math.prod(full)), mode="wrap"),
            full,
        )
        yield values if rows is None else Rows(np.append(rows, rows[0]).astype(np.int32), values)


def record_updates(subject: Subject, sparse: Sequence[bool]) -> list[tuple[list[np.ndarray], list[np.ndarray]]]:
    """Step on seeded gradients: first from the saved state, then from empty slots."""
    values = start = subject.trained_values()
    shapes, steps = [value.shape for value in values], []
    for step in range(len(_RESUMED_SIZES) + 1):
        if step == len(_RESUMED_SIZES):  # Small weights round less, which shows smaller differences.
            values = [value * _SHRINK for value in start]
            subject.set_trained_values(values)
            subject.clear_slots()
        before = _sample(values)
        subject.apply(list(_gradients(shapes, sparse, step)))
        values = subject.trained_values()
        steps.append((before, _sample(values)))
    return steps


def record_losses(subject: Subject, data: Data, steps: int) -> list[float]:
    """The losses of `steps` free-running steps; for none, the loss in inference mode."""
    x, targets = data.batches[0], data.targets or []
    return [subject.train(x, targets) for _ in range(steps)] if steps else [subject.evaluate(x, targets)]
