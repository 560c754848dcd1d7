from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt.optimizers.decay_first import DecayFirstV2


class AdamW(DecayFirstV2, tf_keras.optimizers.legacy.Adam):
    """The community AdamW for tf.keras 2.1 to 2.10 (arXiv:1711.05101).

    Before the Adam step of a listed weight, `w -= lr * (l1 * sign(w) + l2 * w)`.
    That `lr` follows a schedule, but ignores `decay`.

    Args:
        decay_var_list: Maps an exact variable name (`dense/kernel:0`) to `(l1, l2)`.
        name: The optimizer's name.
        **kwargs: The arguments of OptimizerV2's Adam.
    """

    def __init__(
        self, decay_var_list: Mapping[str, Sequence[float]] | None = None, name: str = "AdamW", **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.decay_var_list = dict(decay_var_list or {})

    def _decay(self, var: tf.Variable, indices: tf.Tensor | None = None) -> list[Any]:
        if var.name not in self.decay_var_list:
            return []
        l1, l2 = self.decay_var_list[var.name]
        rate = self._get_hyper("learning_rate")
        rate = tf.cast(rate(self.iterations) if callable(rate) else rate, var.dtype.base_dtype)
        return [var.assign_sub(rate * (l1 * tf.sign(var) + l2 * var), read_value=False)]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "decay_var_list": dict(self.decay_var_list)}
