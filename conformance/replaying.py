"""Repeats on one of our models what the old stack did after saving, and compares the numbers."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
import tensorflow as tf

from conformance.old_stack import Recording

Batch: TypeAlias = np.ndarray | tf.Tensor | list[np.ndarray | tf.Tensor] | None
Numbers = dict[str, np.ndarray]
AFTER_TRAINING = "prediction after training"
_RELATIVE, _OF_LARGEST, _ABSOLUTE = 1e-4, 1e-5, 1e-6
_SPREADS = 10
"""How many times the effect of one rounding in each weight is allowed besides."""
_MEANINGLESS = 1e-2


class Model(Protocol):
    """A model of either Keras."""

    @property
    def metrics_names(self) -> list[str]: ...
    def predict_on_batch(self, x: Batch) -> np.ndarray | list[np.ndarray]: ...
    def reset_metrics(self) -> None: ...


Step = Callable[[str, Batch, Batch, Batch], Mapping[str, np.ndarray | float]]
"""Calls the method of that name with inputs, targets and sample weights, and returns its logs."""


@dataclass(frozen=True)
class Mismatch:
    name: str
    description: str

    def __str__(self) -> str:
        return f"{self.name}: {self.description}"


def _batch(recording: Recording, prefix: str) -> Batch:
    found = recording.under(prefix)
    arrays = [found[str(index)] for index in range(len(found))]
    has_strings = any(array.dtype == object for array in arrays)  # Keras 3 takes no array beside a tensor.
    tensors = [tf.constant(array) if has_strings and tf.executing_eagerly() else array for array in arrays]
    return tensors[0] if len(tensors) == 1 else tensors or None


def replay(recording: Recording, model: Model, step: Step, *, trains: bool) -> Numbers:
    def predict(title: str) -> Numbers:
        predictions = tf.nest.flatten(model.predict_on_batch(_batch(recording, "x0")))
        return {f"{title}/{index}": np.asarray(y) for index, y in enumerate(predictions)}

    numbers = predict("prediction")
    calls = [("evaluation", "test_on_batch", 0)] if recording.design.evaluates else []
    calls += [(f"step {i + 1}", "train_on_batch", batch) for i, batch in enumerate(recording.answer["steps"])]
    for title, method, batch in calls if trains and recording.design.optimizer else ():
        model.reset_metrics()
        logs = step(method, _batch(recording, f"x{batch}"), _batch(recording, f"t{batch}"), _batch(recording, "w0"))
        numbers |= {f"{title}/{name}": np.asarray(value) for name, value in logs.items()}
    return numbers | predict(AFTER_TRAINING)


def numbered_as_recorded(numbers: Numbers, recording: Recording) -> Numbers:
    """A script that runs alone numbers its layers lower than on the stack, where rejected steps took numbers too."""

    def stem(name: str) -> str:
        return re.sub(r"_\d+\b|_\d+(?=_)|_", "", name)

    def in_order(names: Iterable[str], wanted: str) -> list[str]:
        found = [name for name in names if stem(name) == wanted]
        return sorted(found, key=lambda name: [int(digits) for digits in re.findall(r"_(\d+)", f"{name}_0")])

    recorded = recording.under("number")
    return {
        theirs: numbers[ours]
        for wanted in set(map(stem, numbers))
        for ours, theirs in zip(in_order(numbers, wanted), in_order(recorded, wanted), strict=False)
    }


def _spreads(recording: Recording) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each recorded number, and how far rounding alone moved it, or its like at any earlier step."""
    nudged, largest = recording.under("nudged"), dict[str, float]()
    for name, value in recording.under("number").items():
        if value.dtype == object:
            yield name, value, 0.0
            continue
        with np.errstate(invalid="ignore"):
            spread = np.abs(value.astype(float) - nudged[name].astype(float))
        series = name if name.startswith("prediction") else name.partition("/")[2]
        largest[series] = max(largest.get(series, 0.0), float(np.max(spread[np.isfinite(spread)], initial=0)))
        yield name, value.astype(float), largest[series]


def is_meaningful(recording: Recording) -> bool:
    """Whether the old stack's numbers are finite, and rounding moves none of its predictions and losses far."""
    return all(
        np.isfinite(value).all() and _SPREADS * spread <= _MEANINGLESS * np.max(np.abs(value)) + _ABSOLUTE
        for name, value, spread in _spreads(recording)
        if value.dtype != object and (name.startswith("prediction") or name.endswith("/loss"))
    )


def mismatches(recording: Recording, numbers: Numbers, *, trains: bool) -> list[Mismatch]:
    found = []
    for name, wanted, spread in _spreads(recording):
        if not trains and not name.startswith("prediction"):
            continue
        if not name.startswith("prediction") and not name.endswith("loss") and np.isnan(wanted).all():
            continue  # The old metric itself failed.
        if name not in numbers:
            logged = sorted({key.partition("/")[2] for key in numbers if not key.startswith("prediction")})
            found.append(Mismatch(name, f"not among {logged[:6]}"))
        elif name.startswith(AFTER_TRAINING) and has_overflowed(numbers[name], wanted):
            continue
        elif description := _difference(numbers[name], wanted, spread):
            found.append(Mismatch(name, description))
    return found


def has_overflowed(got: np.ndarray, wanted: np.ndarray) -> bool:
    """Whether no value on either side is finite. The order of a sum then decides between infinity and NaN."""
    return wanted.dtype != object and got.shape == wanted.shape and not np.isfinite([got, wanted]).any()


def _difference(got: np.ndarray, wanted: np.ndarray, spread: float) -> str | None:
    if got.shape != wanted.shape and (wanted.ndim or got.size != 1):
        return f"shape {got.shape}, not {wanted.shape}"
    if wanted.dtype == object:
        return None if list(map(tf.compat.as_text, got.flat)) == list(wanted.flat) else "other strings"
    got, wanted = got.astype(float).ravel(), wanted.ravel()
    largest = np.max(np.abs(wanted[np.isfinite(wanted)]), initial=0)
    allowed = _OF_LARGEST * largest + _ABSOLUTE + _SPREADS * spread
    wrong = np.flatnonzero(~np.isclose(got, wanted, _RELATIVE, allowed, equal_nan=True))
    return f"{got[wrong[0]]:.7g}, not {wanted[wrong[0]]:.7g} ({len(wrong)} of {got.size})" if len(wrong) else None
