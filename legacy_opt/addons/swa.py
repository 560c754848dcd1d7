from collections.abc import Sequence

import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.addons.trailing import TrailingWrapper


@register
class SWA(TrailingWrapper):
    """Keeps the mean of the weights at every `average_period` steps from `start_averaging` on (arXiv:1803.05407)."""

    slot_name = "average"
    checkpoint_name = "awg_optimizer"

    def __init__(
        self, optimizer: object, start_averaging: int = 0, average_period: int = 10, name: str = "SWA", **kwargs: object
    ) -> None:
        super().__init__(optimizer, name, **kwargs)
        self.start_averaging, self.average_period = int(start_averaging), int(average_period)

    def follow(self, var: tf.Variable, copy: tf.Variable) -> tf.Variable:
        since = self.iterations - self.start_averaging
        taken = tf.cast(tf.maximum(since, 0) // self.average_period, var.dtype.base_dtype)
        is_due = (since >= 0) & tf.equal(since % self.average_period, 0)
        return copy.assign(tf.where(is_due, (copy * taken + var) / (taken + 1), copy))

    def assign_average_vars(self, var_list: Sequence[tf.Variable]) -> tf.Operation:
        """Overwrite each trainable variable with its average."""
        return tf.group([var.assign(self.get_slot(var, "average")) for var in var_list if var.trainable])

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "start_averaging": self.start_averaging, "average_period": self.average_period}
