from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from legacy_opt.optimizers import lookup
from legacy_opt.optimizers.base import Optimizer
from legacy_opt.optimizers.nadam import Nadam


class LearningRateMultiplier(Optimizer):
    """Trains each weight with `lr * factor`, quirk included.

    The inner `get_updates` runs once for each of the N weights with a non-zero
    factor, and once for the rest. So `iterations` rises by N + 1 a step, and
    `clipnorm` applies within each of those groups.

    Public attributes are the inner optimizer's. `weights` has the inner layout,
    over all weights that are not frozen.

    Args:
        optimizer: A `get_updates` class, or the name of one.
        lr_multipliers: A weight's factor is that of the first key that occurs in
            its name. Factor 0 freezes it.
        **kwargs: The arguments of `optimizer`.
    """

    def __init__(self, optimizer: Any, lr_multipliers: Mapping[str, float] | None = None, **kwargs: Any) -> None:
        cls = lookup.find_class(optimizer) if isinstance(optimizer, str) else optimizer
        self._optimizer = cls(**kwargs)
        self._lr_multipliers = dict(lr_multipliers or {})
        if isinstance(self._optimizer, Nadam):
            self._optimizer.counter_skips = True

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._optimizer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            setattr(self._optimizer, name, value)

    def _factor(self, param: tf.Variable) -> float | None:
        return next((factor for key, factor in self._lr_multipliers.items() if key in param.name), None)

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        inner, rate = self._optimizer, self._optimizer.lr
        groups = [(rate * factor, [param]) for param in params if (factor := self._factor(param))]
        groups.append((rate, [param for param in params if self._factor(param) is None]))
        updates, states = [], []
        if "get_gradients" in vars(self):  # An outer wrapper supplies them.
            vars(inner)["get_gradients"] = self.get_gradients
        try:
            for inner.lr, group in groups:
                updates += inner.get_updates(loss=loss, params=group)
                states.append((group, list(inner.weights)))
        finally:
            inner.lr = rate
            vars(inner).pop("get_gradients", None)
        inner.updates, inner.weights = updates, _merge(states, params)
        return updates

    def get_gradients(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        return list(self._optimizer.get_gradients(loss, params))

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        self._optimizer.set_weights(weights)

    def get_config(self) -> dict[str, Any]:
        own = {"optimizer": type(self._optimizer).__name__, "lr_multipliers": dict(self._lr_multipliers)}
        return {**self._optimizer.get_config(), **own}


def _merge(
    states: list[tuple[list[tf.Variable], list[tf.Variable]]], params: Sequence[tf.Variable]
) -> list[tf.Variable]:
    """Shared scalars, then each kind of slot for all of `params`."""
    if len(states) == 1:
        return states[0][1]
    shared = [v for v in states[0][1] if any(v is other for other in states[1][1])]
    position = {id(param): index for index, param in enumerate(params)}
    keyed = []
    for group, weights in states:
        slots = [v for v in weights if not any(v is other for other in shared)]
        for index, slot in enumerate(slots if group else ()):
            kind, member = divmod(index, len(group))
            keyed.append(((kind, position[id(group[member])]), slot))
    return shared + [slot for _, slot in sorted(keyed, key=lambda pair: pair[0])]
