import warnings
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.optimizers.dense_v2 import DenseOptimizerV2

_MAX_TRUST = 50.0
_GRADIENT_LIMIT = 10.0


class LARSOptimizer(DenseOptimizerV2):
    """The community LARS for tf.keras 2.1 to 2.10, quirks included.

    Against the paper (arXiv:1708.03888), it caps the trust ratio at 50, clips the
    gradient at 10, and keeps raw gradients in its `momentum` slot. Weights whose
    name contains `batch_normalization` or `bias` get plain momentum SGD.
    `lr=` overrides `learning_rate`. `decay` has no effect.
    """

    def __init__(
        self,
        learning_rate: Any,
        momentum: float = 0.9,
        weight_decay: float = 1e-4,
        eeta: float = 1e-3,
        epsilon: float = 1e-5,
        name: str = "LARSOptimizer",
        **kwargs: Any,
    ) -> None:
        for key, value in (("momentum", momentum), ("weight_decay", weight_decay)):
            if value < 0:
                raise ValueError(f"`{key}` must not be negative. Received: {key}={value}")
        if kwargs.pop("decay", 0):
            warnings.warn("LARSOptimizer ignores `decay`, as it always did. Use a schedule.", stacklevel=2)
        learning_rate = kwargs.pop("lr", learning_rate)
        super().__init__(name, **kwargs)
        self._set_hyper("learning_rate", learning_rate)
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.eeta = eeta
        self.epsilon = epsilon

    def _create_slots(self, var_list: Sequence[tf.Variable]) -> None:
        for var in var_list:
            self.add_slot(var, "momentum")

    def step(self, grad: tf.Tensor, var: tf.Variable, present: tf.Tensor | float) -> Any:
        rate = self._decayed_lr(var.dtype.base_dtype)
        if "batch_normalization" not in var.name and "bias" not in var.name:
            w_norm, g_norm = tf.norm(var), tf.norm(grad)
            trust = self.eeta * w_norm / (g_norm + self.weight_decay * w_norm + self.epsilon)
            rate = rate * tf.where((w_norm > 0) & (g_norm > 0), tf.minimum(trust, _MAX_TRUST), 1.0)
            grad += self.weight_decay * var
        slot = self.get_slot(var, "momentum")
        m = self.momentum * slot + tf.clip_by_value(grad, -_GRADIENT_LIMIT, _GRADIENT_LIMIT)
        return tf.group(slot.assign(m), var.assign_sub(rate * m))

    def get_config(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("momentum", "weight_decay", "eeta", "epsilon")}
        return {**super().get_config(), "learning_rate": self._serialize_hyperparameter("learning_rate"), **own}
