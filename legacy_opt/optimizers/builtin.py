"""What Keras 2.2's built-in optimizers share."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from legacy_opt.backend import K
from legacy_opt.optimizers.base import Optimizer


class BuiltIn(Optimizer):
    """A rate with `decay`, a counter, and hyperparameters that are variables.

    `learning_rate=` is accepted for `lr=`, and selects Keras 2.3's config key and
    state layout. Updates go through `K.update*`, looked up at each call.
    """

    keeps_counter: ClassVar[bool] = True
    """Whether Keras 2.2 listed `iterations` in `weights`."""

    def __init__(
        self, lr: float, decay: float | None, tunable: dict[str, float], fixed: dict[str, Any], **kwargs: Any
    ) -> None:
        self._rate_key = "learning_rate" if "learning_rate" in kwargs else "lr"
        lr = kwargs.pop("learning_rate", lr)
        super().__init__(**kwargs)
        tunable = tunable if decay is None else {**tunable, "decay": decay}
        if "epsilon" in fixed and fixed["epsilon"] is None:
            fixed = {**fixed, "epsilon": K.epsilon()}
        with K.name_scope(type(self).__name__):
            self.iterations = K.variable(0, dtype="int64", name="iterations")
            self.lr = K.variable(lr, name="lr")
            self.__dict__.update({name: K.variable(value, name=name) for name, value in tunable.items()})
        self.__dict__.update(fixed)
        self.initial_decay = decay or 0.0
        self._config_keys = [*tunable, *fixed]

    @property
    def learning_rate(self) -> Any:
        return self.lr

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        self.lr = value

    def begin_step(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> tuple[list[Any], Any, tf.Tensor]:
        """Start `updates` with the counter's; return dense gradients, the rate and the step `t`."""
        grads = [tf.convert_to_tensor(g) for g in self.get_gradients(loss, params)]
        self.updates = [K.update_add(self.iterations, 1)]
        done = K.cast(self.iterations, K.floatx())
        rate = self.lr * (1.0 / (1.0 + self.decay * done)) if self.initial_decay > 0 else self.lr
        return grads, rate, done + 1

    def list_weights(self, *slots: list[tf.Variable]) -> None:
        # Keras 2.2 left the counter out even where `decay` needs it, and lost it on saving.
        counted = self.keeps_counter or self.initial_decay > 0 or self._rate_key == "learning_rate"
        self.weights = [self.iterations] if counted else []
        self.weights += [slot for kind in slots for slot in kind]

    def assign_weight(self, param: tf.Variable, value: tf.Tensor) -> None:
        self.updates.append(K.update(param, constrained(param, value)))

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        """Set the state from a `get_weights()` list of any Keras from 2.0 to 2.3."""
        weights = list(weights)
        if not self.keeps_counter and self.weights:
            own = self.weights[0] is self.iterations
            if len(weights) == len(self.weights) - own + 1:
                K.set_value(self.iterations, weights.pop(0))
            if own:
                weights.insert(0, K.get_value(self.iterations))
        super().set_weights([np.asarray(weight) for weight in weights])

    def get_config(self) -> dict[str, Any]:
        values = {self._rate_key: self.lr, **{key: getattr(self, key) for key in self._config_keys}}
        plain = {key: float(K.get_value(v)) if tf.is_tensor(v) else v for key, v in values.items()}
        return {**super().get_config(), **plain}


def zeros_like_each(params: Sequence[tf.Variable]) -> list[tf.Variable]:
    return [K.zeros(K.int_shape(param), dtype=K.dtype(param)) for param in params]


def constrained(param: tf.Variable, value: tf.Tensor) -> tf.Tensor:
    return value if getattr(param, "constraint", None) is None else param.constraint(value)
