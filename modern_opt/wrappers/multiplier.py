from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from modern_opt.core import keras_private, names
from modern_opt.core.base import register
from modern_opt.core.execution import snapshot
from modern_opt.core.types import Tensor, Variable
from modern_opt.wrappers.wrapper import OUTER_OPTIONS, OptimizerWrapper


@register("modern_opt")
class LearningRateMultiplier(OptimizerWrapper):
    """Trains each weight with `learning_rate * factor`.

    Args:
        optimizer: A Keras 3 optimizer, the name of one, or a class, which is then
            built with those of `**kwargs` that belong to an inner optimizer.
        lr_multipliers: A weight's factor is that of the first key that occurs in
            its path, or else 1. Factor 0 freezes the weight, which then has no
            slots. `"/dense/kernel:0"` selects exactly one weight.
        count_per_group: The original's quirk: with N weights that have a factor,
            the counter rises by N + 1 a step, which speeds up rate decay and
            bias correction.
        clip_per_group: The original's quirk: a global norm covers each of those N
            weights alone, and all the others together.
        **kwargs: See `OptimizerWrapper`.

    Reference: Howard and Ruder 2018, arXiv:1801.06146, "discriminative fine-tuning".
    """

    config_keys = ("count_per_group", "clip_per_group")

    def __init__(
        self,
        optimizer: Any,
        lr_multipliers: Mapping[str, float] | Sequence[tuple[str, float]] | None = None,
        *,
        count_per_group: bool = False,
        clip_per_group: bool = False,
        **kwargs: Any,
    ) -> None:
        if isinstance(optimizer, type):
            outer = {option: kwargs.pop(option) for option in OUTER_OPTIONS if option in kwargs}
            optimizer, kwargs = optimizer(**kwargs), outer
        super().__init__(optimizer, **kwargs)
        # Pairs, because Keras sorts the keys of a dictionary, and their order matters.
        self._factors = tuple((key, float(factor)) for key, factor in dict(lr_multipliers or {}).items())
        self.count_per_group = count_per_group
        self.clip_per_group = clip_per_group

    @property
    def lr_multipliers(self) -> dict[str, float]:
        return dict(self._factors)

    def build(self, variables: Sequence[Variable]) -> None:
        if self.built:
            return
        factors = self.lr_multipliers
        names.warn_of_unused("lr_multipliers", factors, variables, names.contains)
        super().build(variables)

    def _factor(self, variable: Variable) -> float | None:
        return next((factor for key, factor in self._factors if names.contains(key, variable)), None)

    def trains(self, variable: Variable) -> bool:
        return self._factor(variable) != 0 and super().trains(variable)

    def _original_groups(self, variables: list[Variable]) -> list[list[int]]:
        has_factor = [self._factor(variable) is not None for variable in variables]
        alone = [[i] for i, found in enumerate(has_factor) if found]
        return [*alone, [i for i, found in enumerate(has_factor) if not found]]

    def clip_inner(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        if not self.clip_per_group:
            return super().clip_inner(grads, variables)
        clipped: dict[int, Tensor] = {}
        for group in filter(None, self._original_groups(variables)):
            results = super().clip_inner([grads[i] for i in group], [variables[i] for i in group])
            clipped.update(zip(group, results, strict=True))
        return [clipped[i] for i in range(len(grads))]

    def update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        groups = defaultdict(list)
        for index, variable in enumerate(variables):
            groups[self._factor(variable) or 1.0].append(index)
        inner = self.inner_optimizer
        # State that all weights share, such as Nadam's product, must advance only once.
        shared = keras_private.shared_state(inner) if len(groups) > 1 else []
        before = [snapshot(variable) for variable in shared]
        for factor, group in groups.items():
            for variable, value in zip(shared, before, strict=True):
                variable.assign(value)
            self.update_inner([grads[i] for i in group], [variables[i] for i in group], learning_rate * factor)
        counts = len(self._original_groups(variables)) if self.count_per_group else 1
        keras_private.counter_of(inner).assign_add(counts)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"lr_multipliers": [list(pair) for pair in self._factors]}
