from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.graph.tracing import TracedStep, rate_of

_SHARED_SETTINGS = ("lr", "learning_rate", "clipnorm", "clipvalue")


class EagerAdapter(tf_keras.optimizers.legacy.Optimizer):
    """Lets a tf_keras model train with a `get_updates` optimizer outside graph mode."""

    def __init__(self, optimizer: Any, params: Sequence[tf.Variable]) -> None:
        super().__init__(type(optimizer).__name__)
        self.optimizer = optimizer
        self.params = list(params)
        aliases = [tf_private.old_style_alias(param, param.name, param.constraint) for param in params]
        self.step = TracedStep(lambda: optimizer, aliases)

    @classmethod
    def around(cls, optimizer: Any, params: Sequence[tf.Variable]) -> "EagerAdapter":
        """An adapter that a saved file will name as `optimizer`'s own class."""
        return type(type(optimizer).__name__, (cls,), {})(optimizer, params)

    def is_for(self, params: Sequence[tf.Variable]) -> bool:
        return set(map(id, params)) == set(map(id, self.params))

    def __getattr__(self, name: str) -> object:
        """The settings of `optimizer`, such as its momentum."""
        if self._is_a_setting(name):
            return getattr(self.optimizer, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        if not self._is_a_setting(name):
            super().__setattr__(name, value)
        elif isinstance(variable := getattr(self, name), tf.Variable):
            variable.assign(value)
        else:
            raise AttributeError(
                f"`{name}` is a constant of the traced step. To change it, compile with a new optimizer."
            )

    def _is_a_setting(self, name: str) -> bool:
        is_built = "step" in vars(self)
        return is_built and not name.startswith("_") and (name in _SHARED_SETTINGS or name in vars(self.optimizer))

    @property
    def lr(self) -> Any:
        return rate_of(self.optimizer)

    learning_rate = lr

    @property
    def iterations(self) -> Any:
        return (
            getattr(self.optimizer, "iterations", None) if hasattr(self.optimizer, "iterations") else super().iterations
        )

    @property
    def weights(self) -> list[tf.Variable]:
        return list(self.optimizer.weights)

    def set_weights(self, weights: Sequence[Any]) -> None:
        self.optimizer.set_weights(weights)

    def minimize(self, loss: tf.Tensor, var_list: Sequence[tf.Variable], tape: tf.GradientTape, **_: Any) -> None:
        self.step(tape.gradient(loss, self.params, unconnected_gradients="zero"), loss)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, tf.Variable]], *_: Any, **__: Any) -> None:
        grads = {id(variable): gradient for gradient, variable in grads_and_vars}
        self.step([grads[id(param)] for param in self.params])

    def get_config(self) -> dict[str, Any]:
        return dict(self.optimizer.get_config())
