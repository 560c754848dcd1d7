"""Takes an optimizer through its steps on seeded gradients. Weights go by their place in `Source.weights`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from legacy_opt.files.source import Source
from legacy_opt.files.weights.weight import Weight
from migration.checking import gradients
from migration.checking.data import Data
from migration.checking.gradients import Gradient

EMPTY_SLOTS = "a step from empty slots"
_KEPT_VALUES = 20_000
_SHRINK = np.float32(2.0**-10)
_OVERFLOW = "a step that overflows"
_SCALED_STEPS = ("the step before the loss scale grows", "the step in which it grows", _OVERFLOW, "the step after that")

Update = dict[int, tuple[np.ndarray, np.ndarray]]
"""A sample of each trained weight, before and after."""
Steps = dict[str, Update]


class ScaleState(NamedTuple):
    """What an optimizer with a dynamic loss scale holds after a step."""

    scale: float
    steps: int


class Steppable(Protocol):
    """An optimizer with its weights. Lists of values and gradients follow `trained`."""

    trained: list[Weight]

    def trained_values(self) -> list[np.ndarray]: ...
    def set_trained_values(self, values: Sequence[np.ndarray]) -> None: ...
    def gets_sparse_gradients(self) -> list[bool]:
        """What this side's own backward pass gave its optimizer."""

    def apply(self, gradients: Sequence[Gradient]) -> None:
        """Take a step, and leave a dynamic loss scale out of it."""

    def apply_scaled(self, gradients: Sequence[Gradient]) -> ScaleState: ...
    def clear_slots(self) -> None: ...
    def skip_steps(self, count: int) -> None:
        """Advance the step counter."""

    def skip_good_steps(self, count: int) -> None:
        """Advance the counter of a dynamic loss scale."""

    def take_averages(self) -> bool:
        """Overwrite the weights with their averages, and return whether the optimizer keeps any."""


@dataclass
class Updates:
    """By the names of the steps.

    Attributes:
        first: The steps from the saved state, and the one from empty slots.
        later: The steps at the optimizer's boundaries.
        scales: The state after each step that went through a dynamic loss scale.
    """

    first: Steps = field(default_factory=dict)
    later: Steps = field(default_factory=dict)
    scales: dict[str, ScaleState] = field(default_factory=dict)


def places_of(source: Source) -> dict[Weight, int]:
    return {weight: place for place, weight in enumerate(source.weights)}


def record_updates(subject: Steppable, source: Source, data: Data) -> Updates:
    walk = _Walk(subject, source, data)
    walk.first_steps()
    walk.to_the_boundaries((source.state.steps or 0) + gradients.STEPS)
    if data.boundaries.until_growth is not None:
        walk.through_the_loss_scale(data.boundaries.until_growth)
    return walk.updates


def _sample(values: Sequence[np.ndarray]) -> list[np.ndarray]:
    # An odd stride does not keep hitting the same column.
    return [value.ravel()[:: value.size // _KEPT_VALUES | 1].copy() for value in values]


class _Walk:
    def __init__(self, subject: Steppable, source: Source, data: Data) -> None:
        places = places_of(source)
        self._subject, self._data = subject, data
        self._trained = {places[weight]: weight for weight in subject.trained}
        self._is_sparse = subject.gets_sparse_gradients()
        self._draws = 0
        self._latest: list[np.ndarray] = []
        self.updates = Updates()

    def _next_gradients(self) -> list[Gradient]:
        """Both sides get the same numbers, each in the form that its own training gives them."""
        drawn = gradients.seeded(self._trained, self._draws, sparse=self._data.sparse_tables)
        self._draws += 1
        return [
            gradient if is_sparse else gradients.as_dense(gradient, weight.array.shape)
            for gradient, is_sparse, weight in zip(drawn, self._is_sparse, self._trained.values(), strict=True)
        ]

    def _since(self, before: list[np.ndarray], *, moved: bool = True) -> Update:
        if moved:
            self._latest = _sample(self._subject.trained_values())
        return dict(zip(self._trained, zip(before, self._latest, strict=True), strict=True))

    def _step(self) -> Update:
        self._subject.apply(self._next_gradients())
        return self._since(self._latest)

    def _averages(self, before: list[np.ndarray]) -> Update:
        """No step shows an average. It may lie within rounding of its weight, so it is measured from `before`."""
        return self._since(before, moved=self._data.boundaries.has_averages and self._subject.take_averages())

    def first_steps(self) -> None:
        before = self._latest = _sample(self._subject.trained_values())
        for step in range(gradients.FROM_EMPTY_SLOTS):
            self.updates.first[f"step {step + 1}"] = self._step()
        if self._data.boundaries.has_averages:
            self.updates.first["the averages"] = self._averages(before)
        # Small weights round less, which shows smaller differences.
        self._subject.set_trained_values([weight.array.read() * _SHRINK for weight in self._trained.values()])
        self._latest = _sample(self._subject.trained_values())
        self._subject.clear_slots()
        self.updates.first[EMPTY_SLOTS] = self._step()

    def to_the_boundaries(self, count: int) -> None:
        counts, before = self._data.boundaries.counts, self._latest
        for wanted in counts:
            if wanted > count:
                self._subject.skip_steps(wanted - count)
            count = wanted + 1
            self.updates.later[f"the step to count {count}"] = self._step()
            if count not in counts and self._data.boundaries.has_averages:
                self.updates.later[f"the averages at count {count}"] = self._averages(before)

    def through_the_loss_scale(self, until_growth: int) -> None:
        self._subject.skip_good_steps(max(0, until_growth - 2))
        for name in _SCALED_STEPS:
            drawn = self._next_gradients()
            if name == _OVERFLOW:
                with np.errstate(invalid="ignore"):
                    drawn[0] = gradients.scaled(drawn[0], np.inf)
            self.updates.scales[name] = self._subject.apply_scaled(drawn)
            self.updates.later[name] = self._since(self._latest)
