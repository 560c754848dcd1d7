from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt.addons.common import matches, register, schedule_or_number, weight_decay_now
from legacy_opt.optimizers.base import repeatable


class _DecaysFirst(tf_keras.optimizers.legacy.Optimizer):
    # The decay needs no gradient, so a graph could run it before the forward pass.
    get_updates = repeatable(tf_keras.optimizers.legacy.Optimizer.get_updates)

    def __init__(
        self, weight_decay: Any, *args: Any, exclude_from_weight_decay: Sequence[str] | None = None, **kwargs: Any
    ) -> None:
        kwargs.setdefault("name", type(self).__name__)
        if not args:
            kwargs.setdefault("learning_rate", 0.001)
        super().__init__(*args, **kwargs)
        self._set_hyper("weight_decay", schedule_or_number(weight_decay))
        self.exclude_from_weight_decay = exclude_from_weight_decay

    def _decay(self, var: tf.Variable, indices: tf.Tensor | None = None) -> list[Any]:
        if matches(var, self.exclude_from_weight_decay):
            return []
        decay = weight_decay_now(self, var.dtype.base_dtype)
        if indices is None:
            return [var.assign_sub(decay * var)]
        return [self._resource_scatter_add(var, indices, -decay * tf.gather(var, indices))]

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable, apply_state: Any = None) -> Any:
        with tf.control_dependencies(self._decay(var)):
            return super()._resource_apply_dense(grad, var, apply_state)

    def _resource_apply_sparse(
        self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, apply_state: Any = None
    ) -> Any:
        with tf.control_dependencies(self._decay(var, indices)):
            return super()._resource_apply_sparse(grad, var, indices, apply_state)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "weight_decay": self._serialize_hyperparameter("weight_decay"),
            "exclude_from_weight_decay": self.exclude_from_weight_decay,
        }


@register
class AdamW(_DecaysFirst, tf_keras.optimizers.legacy.Adam):
    """Adam after `w -= weight_decay * w`, without the rate. A sparse step decays only its rows."""


@register
class SGDW(_DecaysFirst, tf_keras.optimizers.legacy.SGD):
    """SGD after `w -= weight_decay * w`. As in Addons, a sparse step without momentum does not decay."""
