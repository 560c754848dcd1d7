import re
from collections.abc import Sequence

import tensorflow as tf
import tf_keras

from legacy_opt.optimizers.decay_first import DecayFirstV2


class AdamWeightDecay(DecayFirstV2, tf_keras.optimizers.legacy.Adam):
    """Adam after `w = w - rate * weight_decay * w`. Unlike the originals, it saves which weights decay."""

    def __init__(
        self,
        learning_rate: object = 0.001,
        weight_decay: float = 0.0,
        include_in_weight_decay: Sequence[str] | None = None,
        exclude_from_weight_decay: Sequence[str] | None = None,
        name: str = "AdamWeightDecay",
        **kwargs: object,
    ) -> None:
        decay = kwargs.pop("weight_decay_rate", weight_decay)
        super().__init__(learning_rate, name=name, **kwargs)
        self.weight_decay_rate = decay
        self.included, self.excluded = tuple(include_in_weight_decay or ()), tuple(exclude_from_weight_decay or ())

    def _decay(self, var: tf.Variable, indices: tf.Tensor | None = None) -> list[tf.Operation]:
        is_included, is_excluded = (
            any(re.search(pattern, var.name) for pattern in patterns) for patterns in (self.included, self.excluded)
        )
        if is_excluded and not is_included:
            return []
        return [var.assign_sub(self._decayed_lr(var.dtype.base_dtype) * var * self.weight_decay_rate)]

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {
            "weight_decay_rate": self.weight_decay_rate,
            "include_in_weight_decay": list(self.included),
            "exclude_from_weight_decay": list(self.excluded),
            "global_clipnorm": self.global_clipnorm or 0.0,
        }
