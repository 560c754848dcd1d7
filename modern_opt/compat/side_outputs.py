from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


@register
class SideOutputs(keras.layers.Layer):
    """Passes its first input on, and makes losses and metrics of the others.

    It stands in for Keras 2's `model.add_loss(tensor)` and `model.add_metric(tensor)`.

    Args:
        roles: For each further input, None for a loss, or the name of a metric.
        constant_loss: Added to the loss. Keras 2 counted the regularizers of frozen
            weights, and Keras 3 does not.
    """

    def __init__(self, roles: Sequence[str | None], constant_loss: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.roles = tuple(roles)
        self.constant_loss = constant_loss
        self.means = [keras.metrics.Mean(name) for name in roles if name is not None]

    def call(self, inputs: Any) -> Tensor:
        inputs = keras.tree.flatten(inputs)
        if self.constant_loss:
            self.add_loss(ops.convert_to_tensor(self.constant_loss))
        means = iter(self.means)
        for role, value in zip(self.roles, inputs[1:], strict=True):
            if role is None:
                self.add_loss(ops.mean(value))
            else:
                next(means).update_state(ops.reshape(value, (-1,)))  # Each value counts, and not each sample.
        return inputs[0]

    def compute_output_spec(self, inputs: Any) -> Any:
        first = keras.tree.flatten(inputs)[0]
        return keras.KerasTensor(first.shape, first.dtype)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Tensor | None:
        return keras.tree.flatten(previous_mask)[0]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "roles": list(self.roles), "constant_loss": self.constant_loss}
