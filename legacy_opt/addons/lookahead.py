from typing import Any

import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.addons.trailing import TrailingWrapper


@register
class Lookahead(TrailingWrapper):
    """Pulls the weights back toward a slow copy every `sync_period` steps (arXiv:1907.08610)."""

    slot_name = "slow"
    checkpoint_name = "lh_base_optimizer"

    def __init__(
        self, optimizer: Any, sync_period: int = 6, slow_step_size: float = 0.5, name: str = "Lookahead", **kwargs: Any
    ) -> None:
        super().__init__(optimizer, name, **kwargs)
        self.sync_period = int(sync_period)
        self.slow_step_size = slow_step_size

    def follow(self, var: tf.Variable, copy: tf.Variable) -> Any:
        synchronize = tf.equal((self.iterations + 1) % self.sync_period, 0)
        pulled_back = copy + self.slow_step_size * (var - copy)
        return tf.group([target.assign(tf.where(synchronize, pulled_back, target)) for target in (copy, var)])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "sync_period": self.sync_period, "slow_step_size": self.slow_step_size}
