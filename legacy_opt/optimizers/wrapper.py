from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from legacy_opt import tf_private
from legacy_opt.optimizers import lookup
from legacy_opt.optimizers.base import Optimizer


def _of_inner(name: str) -> Any:
    return property(
        lambda self: getattr(self.optimizer, name), lambda self, value: setattr(self.optimizer, name, value)
    )


class OptimizerWrapper(Optimizer):
    """Runs another `get_updates` optimizer on this one's `get_gradients`.

    Subclasses override `get_gradients`. The rate, the counter, `weights` and
    `updates` are the inner optimizer's.

    Args:
        optimizer: An instance, or a name such as `"adam"`.
    """

    lr = _of_inner("lr")
    learning_rate = _of_inner("lr")
    iterations = _of_inner("iterations")
    weights = _of_inner("weights")
    updates = _of_inner("updates")

    def __init__(self, optimizer: Any) -> None:
        self.optimizer = lookup.get(optimizer)
        if isinstance(self.optimizer, tf_private.TFOptimizer) or not isinstance(self.optimizer, tf_private.V1Optimizer):
            raise NotImplementedError(
                f"{type(self).__name__} wraps `get_updates` optimizers such as legacy_opt.Adam, "
                f"whose gradients it can replace. Received: {type(optimizer).__name__}"
            )
        self._inner_gradients = self.optimizer.get_gradients

    def get_gradients(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        """The inner optimizer's gradients, after its own clipping."""
        return list(self._inner_gradients(loss, params))

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads = self.get_gradients(loss, params)
        by_param = {id(param): gradient for param, gradient in zip(params, grads, strict=True)}
        vars(self.optimizer)["get_gradients"] = lambda loss, params: [by_param[id(param)] for param in params]
        try:
            return self.optimizer.get_updates(loss=loss, params=params)
        finally:
            del vars(self.optimizer)["get_gradients"]

    def get_weights(self) -> list[np.ndarray]:
        return list(self.optimizer.get_weights())

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        self.optimizer.set_weights(weights)

    def get_config(self) -> dict[str, Any]:
        return {
            "optimizer_name": type(self.optimizer).__name__.lower(),
            "optimizer_config": self.optimizer.get_config(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: dict[str, Any] | None = None) -> Self:
        config = dict(config)
        inner = {"class_name": config.pop("optimizer_name"), "config": config.pop("optimizer_config")}
        return cls(lookup.deserialize(inner, custom_objects), **config)
