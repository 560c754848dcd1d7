from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.addons.trailing import TrailingWrapper


@register
class MovingAverage(TrailingWrapper):
    """Keeps an exponential average of the weights that `optimizer` trains."""

    slot_name = "average"
    checkpoint_name = "awg_optimizer"

    def __init__(
        self,
        optimizer: Any,
        average_decay: float = 0.99,
        num_updates: int | None = None,
        start_step: int = 0,
        dynamic_decay: bool = False,
        name: str = "MovingAverage",
        **kwargs: Any,
    ) -> None:
        super().__init__(optimizer, name, **kwargs)
        cap = 1.0 if num_updates is None else (1 + num_updates) / (10 + num_updates)
        self.average_decay = min(average_decay, cap)
        self.num_updates = num_updates
        self.start_step = start_step
        self.dynamic_decay = dynamic_decay

    def follow(self, var: tf.Variable, copy: tf.Variable) -> Any:
        since = tf.cast(self.iterations - self.start_step, var.dtype.base_dtype)
        decay = tf.minimum(self.average_decay, (1 + since) / (10 + since)) if self.dynamic_decay else self.average_decay
        return copy.assign_sub((copy - var) * (1 - tf.where(since < 0, 0.0, decay)))

    def assign_average_vars(self, var_list: Sequence[tf.Variable]) -> Any:
        """Overwrite each trainable variable with its average."""
        return tf.group([var.assign(self.get_slot(var, "average")) for var in var_list if var.trainable])

    def get_config(self) -> dict[str, Any]:
        keys = ("average_decay", "num_updates", "start_step", "dynamic_decay")
        return {**super().get_config(), **{key: getattr(self, key) for key in keys}}
