"""What a check asks of each side, and what it notes down. Weights go by their place in `Source.weights`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from legacy_opt.files.source import Source
from legacy_opt.files.weights.weight import Weight
from migration.checking.data import Batch, Data, Logs, Masks
from migration.checking.running import RunError, running_a_model
from migration.checking.updates import Steppable, Updates, places_of, record_updates

FIRST_STEP = "the first step"
NEAR_TARGETS = "a step on targets that are half right"
WEIGHTED = "a step with sample weights"


class Subject(Steppable, Protocol):
    """A model with its optimizer."""

    def predict(self, x: Batch) -> Batch: ...
    def predict_with_masks(self, x: Batch) -> tuple[Batch, Masks]: ...
    def step(self, x: Batch, targets: Batch, sample_weights: Batch | None = None) -> Logs:
        """Train on one batch. Where nothing trains, evaluate it in inference mode."""

    def values(self) -> Iterator[tuple[Weight, np.ndarray]]: ...
    def rewind_weights(self) -> None:
        """Go back to the weights in the file, and leave the optimizer as it is."""

    def rewind(self) -> None:
        """Go back to the state in the file."""


@dataclass
class Recording:
    """What one side did.

    Attributes:
        altered: The weights that are not the file's arrays, bit for bit.
        trained: Those that the optimizer changes.
        padded: The predictions for `Data.padded`. Their masks are `masks`.
        padding_error: Why both are empty, if the model failed on that batch.
        loss_error: Why `losses` or `updates` is empty, if the model failed to train.
        logs: Those of single steps from the saved weights, by the names of the steps.
        metrics_error: Why the original ran without its metrics, if it did.
        weighting_error: Why the step with sample weights is missing, if the model failed on it.
    """

    altered: dict[int, np.ndarray] = field(default_factory=dict)
    trained: set[int] = field(default_factory=set)
    predictions: list[Batch] = field(default_factory=list)
    padded: Batch = field(default_factory=list)
    masks: Masks = field(default_factory=list)
    padding_error: str | None = None
    losses: list[float] = field(default_factory=list)
    loss_error: str | None = None
    logs: dict[str, Logs] = field(default_factory=dict)
    metrics_error: str | None = None
    weighting_error: str | None = None
    updates: Updates = field(default_factory=Updates)


def record_weights(subject: Subject, source: Source) -> Recording:
    places = places_of(source)
    altered = {
        places[weight]: value.copy()
        for weight, value in subject.values()
        if weight.address.role != "count" and not np.array_equal(value, weight.array.read())
    }
    return Recording(altered, {places[weight] for weight in subject.trained})


def record_padding(recording: Recording, subject: Subject, data: Data) -> None:
    if data.padded:
        try:
            with running_a_model():
                recording.padded, recording.masks = subject.predict_with_masks(data.padded)
        except RunError as error:
            recording.padding_error = str(error)


def record_training(recording: Recording, subject: Subject, source: Source, data: Data, steps: int) -> None:
    """Add the steps on data, and the updates on seeded gradients."""
    record_steps(recording, subject, data, steps)
    if subject.trained:
        subject.rewind()
        recording.updates = record_updates(subject, source, data)


def _loss_in(logs: Logs) -> float:
    """A `train_step` of the user's may call its losses otherwise."""
    return float(logs["loss"][0] if "loss" in logs else sum(np.sum(value) for value in logs.values()))


def record_steps(recording: Recording, subject: Subject, data: Data, steps: int) -> None:
    """Add the losses of `steps` free-running steps, and the logs of single steps. If nothing trains, one will do."""
    x, targets = data.batches[0], data.targets or []
    try:
        with running_a_model():
            logs = [subject.step(x, targets) for _ in range(steps if subject.trained else 1)]
            recording.losses, recording.logs = [_loss_in(log) for log in logs], {FIRST_STEP: logs[0]}
            if data.near_targets:
                subject.rewind_weights()
                recording.logs[NEAR_TARGETS] = subject.step(x, data.near_targets)
    except RunError as error:
        recording.loss_error = str(error)
        return
    if data.sample_weights:
        try:
            with running_a_model():
                subject.rewind_weights()
                recording.logs[WEIGHTED] = subject.step(x, targets, data.sample_weights)
        except RunError as error:
            recording.weighting_error = str(error)


def logs_from_moved_weights(subject: Subject, source: Source, data: Data, share: float) -> dict[str, Logs]:
    """The single steps again, with each trained weight moved by about `share`, and alike on both sides."""
    places, moved = places_of(source), []
    for weight in subject.trained:
        value = weight.array.read()
        noise = np.random.default_rng(places[weight]).standard_normal(value.shape)
        moved.append((value * (1 + share * noise)).astype(value.dtype))

    def step(targets: Batch | None, sample_weights: Batch | None = None) -> Logs:
        subject.rewind_weights()
        subject.set_trained_values(moved)
        return subject.step(data.batches[0], targets or [], sample_weights)

    logs = {FIRST_STEP: step(data.targets)}
    if data.near_targets:
        logs[NEAR_TARGETS] = step(data.near_targets)
    if data.sample_weights:
        with suppress(RunError), running_a_model():  # The first recording has the error.
            logs[WEIGHTED] = step(data.targets, data.sample_weights)
    return logs
