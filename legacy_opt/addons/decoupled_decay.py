from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt.addons.common import matches, register, schedule_or_number, weight_decay_now
from legacy_opt.optimizers.decay_first import DecayFirstV2


class _DecaysFirst(DecayFirstV2):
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
