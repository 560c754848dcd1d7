"""The counts at which an optimizer does something new, which the few steps after a checkpoint would never reach."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from legacy_opt.files import changes
from legacy_opt.files.source import Source
from migration.checking import gradients

_MOST_BOUNDARIES = 16
_LARGEST_COUNT = 2**31 - 8
_NOT_COUNTS = (
    "clipnorm",
    "clipvalue",
    "global_clipnorm",
    "initial_scale",
    "initial_loss_scale",
    "shared_object_id",
    # The loss scale has a counter of its own.
    "dynamic_growth_steps",
    "increment_period",
    "multiplier",
)
_AROUND = range(-2, 2)
"""One rule asks whether the counter will reach a count, and another whether it has passed it."""


@dataclass
class Boundaries:
    """Where both optimizers are taken, after their first steps.

    Attributes:
        counts: The values of the step counter from which to take a step, in rising order.
        has_averages: Whether both sides can put the averages of the weights in their place, if they keep any.
        until_growth: The steps left before a dynamic loss scale grows, if there is one.
    """

    counts: list[int] = field(default_factory=list)
    has_averages: bool = False
    until_growth: int | None = None


def _periods(value: object) -> Iterator[int]:
    """Every whole number in a config may be a number of steps. That needs no knowledge of the user's own class."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            if key not in _NOT_COUNTS:
                yield from _periods(item)
        yield from _ends_of_phases(value)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _periods(item)
    elif isinstance(value, int | float) and 2 <= value < _LARGEST_COUNT and value == int(value):
        yield int(value)


def _ends_of_phases(config: Mapping[str, object]) -> Iterator[int]:
    """The counts that only two settings together give."""
    numbers = {key: value for key, value in config.items() if isinstance(value, int | float)}
    yield from _periods(numbers.get("total_steps", 0) * numbers.get("warmup_proportion", 0) // 1)
    yield from _periods(numbers.get("warmup_steps", 0) + numbers.get("decay_steps", 0))


def counts_around(configs: Iterable[Mapping[str, object]], count: int) -> list[int]:
    """The counts on both sides of each period's first multiple after `count`, and none before `count`."""
    periods = {period for config in configs for period in _periods(config)}
    boundaries = sorted({period * (count // period + 1) for period in periods})[:_MOST_BOUNDARIES]
    return sorted({max(count, boundary + offset) for boundary in boundaries for offset in _AROUND})


def boundaries_of(source: Source, converted_config: Mapping[str, object], *, lifts: bool) -> Boundaries:
    """The converted optimizer's config counts too, as a boundary may be on that side only."""
    spec, state = source.optimizer, source.state
    assert spec is not None
    configs = [converted_config, *(part.settings for part in spec.chain)]
    found = Boundaries(counts_around(configs, (state.steps or 0) + gradients.STEPS), has_averages=not lifts)
    if spec.name == "LossScaleOptimizer" and spec.settings["dynamic"] and source.origin.has(changes.EAGER_EXECUTION):
        good_steps = int(state.scalars["good_steps"].read()) if "good_steps" in state.scalars else 0
        found.until_growth = spec.settings["dynamic_growth_steps"] - good_steps
    return found
