from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt.optimizers.base import repeatable


class AdamW(tf_keras.optimizers.legacy.Adam):
    """The community AdamW for tf.keras 2.1 to 2.10 (arXiv:1711.05101).

    Before the Adam step of a listed weight, `w -= lr * (l1 * sign(w) + l2 * w)`.
    That `lr` follows a schedule, but ignores `decay`.

    Args:
        decay_var_list: Maps an exact variable name (`dense/kernel:0`) to `(l1, l2)`.
        name: The optimizer's name.
        **kwargs: The arguments of OptimizerV2's Adam.
    """

    # The decay needs no gradient, so a graph could run it before the forward pass.
    get_updates = repeatable(tf_keras.optimizers.legacy.Adam.get_updates)

    def __init__(
        self, decay_var_list: Mapping[str, Sequence[float]] | None = None, name: str = "AdamW", **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.decay_var_list = dict(decay_var_list or {})

    def _decay(self, var: tf.Variable) -> list[Any]:
        if var.name not in self.decay_var_list:
            return []
        l1, l2 = self.decay_var_list[var.name]
        rate = self._get_hyper("learning_rate")
        rate = tf.cast(rate(self.iterations) if callable(rate) else rate, var.dtype.base_dtype)
        return [var.assign_sub(rate * (l1 * tf.sign(var) + l2 * var), read_value=False)]

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable, apply_state: Any = None) -> Any:
        with tf.control_dependencies(self._decay(var)):
            return super()._resource_apply_dense(grad, var, apply_state)

    def _resource_apply_sparse(
        self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, apply_state: Any = None
    ) -> Any:
        with tf.control_dependencies(self._decay(var)):
            return super()._resource_apply_sparse(grad, var, indices, apply_state)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "decay_var_list": dict(self.decay_var_list)}
