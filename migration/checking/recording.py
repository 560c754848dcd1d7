"""What a check asks of each side, and what it notes down. Weights go by their place in `Source.weights`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from legacy_opt.files.source import Source
from legacy_opt.files.weights.weight import Weight
from migration.checking import gradients
from migration.checking.data import Batch, Data
from migration.checking.gradients import Gradient
from migration.checking.running import RunError, running_a_model

_KEPT_VALUES = 20_000
_SHRINK = np.float32(2.0**-10)

Update = dict[int, tuple[np.ndarray, np.ndarray]]
"""A sample of each trained weight, before and after one step."""


class Subject(Protocol):
    """A model with its optimizer. Lists of values and gradients follow `trained`."""

    trained: list[Weight]

    def predict(self, x: Batch) -> Batch: ...
    def evaluate(self, x: Batch, targets: Batch) -> float: ...
    def train(self, x: Batch, targets: Batch) -> float: ...
    def values(self) -> Iterator[tuple[Weight, np.ndarray]]: ...
    def trained_values(self) -> list[np.ndarray]: ...
    def set_trained_values(self, values: Sequence[np.ndarray]) -> None: ...
    def apply(self, gradients: Sequence[Gradient]) -> None: ...
    def clear_slots(self) -> None: ...
    def rewind(self) -> None:
        """Go back to the state in the file."""


@dataclass
class Recording:
    """What one side did.

    Attributes:
        altered: The weights that are not the file's arrays, bit for bit.
        trained: Those that the optimizer changes.
        loss_error: Why `losses` or `updates` is empty, if the model failed to train.
    """

    altered: dict[int, np.ndarray] = field(default_factory=dict)
    trained: set[int] = field(default_factory=set)
    predictions: list[Batch] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    loss_error: str | None = None
    updates: list[Update] = field(default_factory=list)


def _places(source: Source) -> dict[Weight, int]:
    return {weight: place for place, weight in enumerate(source.weights)}


def record_weights(subject: Subject, source: Source) -> Recording:
    places = _places(source)
    altered = {
        places[weight]: value.copy()
        for weight, value in subject.values()
        if weight.address.role != "count" and not np.array_equal(value, weight.array.read())
    }
    return Recording(altered, {places[weight] for weight in subject.trained})


def record_training(recording: Recording, subject: Subject, source: Source, data: Data, steps: int) -> None:
    """Add the losses of `steps` free-running steps, and the updates on seeded gradients."""
    try:
        with running_a_model():
            recording.losses = record_losses(subject, data, steps)
    except RunError as error:
        recording.loss_error = str(error)
    if subject.trained:
        subject.rewind()
        recording.updates = list(_updates(subject, source, sparse=data.sparse_tables))


def record_losses(subject: Subject, data: Data, steps: int) -> list[float]:
    """The loss of each step. Where nothing trains, there is one loss, in inference mode."""
    x, targets = data.batches[0], data.targets or []
    return [subject.train(x, targets) for _ in range(steps)] if subject.trained else [subject.evaluate(x, targets)]


def _sample(values: Sequence[np.ndarray]) -> list[np.ndarray]:
    # An odd stride does not keep hitting the same column.
    return [value.ravel()[:: value.size // _KEPT_VALUES | 1].copy() for value in values]


def _updates(subject: Subject, source: Source, *, sparse: bool) -> Iterator[Update]:
    """The updates of several steps from the saved state, then of one from empty slots."""
    places = _places(source)
    trained = {places[weight]: weight for weight in subject.trained}
    start = subject.trained_values()
    after = _sample(start)
    for step in range(gradients.STEPS):
        before = after
        if step == gradients.FROM_EMPTY_SLOTS:  # Small weights round less, which shows smaller differences.
            start = [value * _SHRINK for value in start]
            before = _sample(start)
            subject.set_trained_values(start)
            subject.clear_slots()
        subject.apply(gradients.seeded(trained, step, sparse=sparse))
        after = _sample(subject.trained_values())
        yield dict(zip(trained, zip(before, after, strict=True), strict=True))
