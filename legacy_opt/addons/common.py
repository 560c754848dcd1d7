"""What the Addons optimizers share."""

import re
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt.optimizers.dense_v2 import DenseOptimizerV2

register = tf_keras.utils.register_keras_serializable("Addons")


def matches(var: tf.Variable, patterns: Sequence[str] | None) -> bool:
    return any(re.search(pattern, var.name) for pattern in patterns or ())


def schedule_or_number(value: Any) -> Any:
    return tf_keras.optimizers.schedules.deserialize(value) if isinstance(value, dict) else value


def weight_decay_now(optimizer: Any, dtype: tf.DType) -> tf.Tensor:
    decay = optimizer._get_hyper("weight_decay")
    return tf.cast(decay(optimizer.iterations) if callable(decay) else decay, dtype)


class AdamLike(DenseOptimizerV2):
    """Hyperparameters that are variables, plain settings, and the slots `m`, `v` and `vhat`."""

    def __init__(self, name: str, hyper: dict[str, Any], settings: dict[str, Any], **kwargs: Any) -> None:
        hyper = {**hyper, "learning_rate": kwargs.pop("lr", hyper["learning_rate"]), "decay": kwargs.get("decay", 0.0)}
        super().__init__(name, **kwargs)
        for key, value in hyper.items():
            self._set_hyper(key, schedule_or_number(value))
        self.amsgrad = False
        for key, value in settings.items():
            setattr(self, key, value)
        self._hyper_keys, self._setting_keys = tuple(hyper), tuple(settings)

    def _create_slots(self, var_list: Sequence[tf.Variable]) -> None:
        for slot in ("m", "v", "vhat") if self.amsgrad else ("m", "v"):
            for var in var_list:
                self.add_slot(var, slot)

    def betas(self, dtype: tf.DType) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Both betas, and the step, counted from 1."""
        beta_1, beta_2 = (self._get_hyper(key, dtype) for key in ("beta_1", "beta_2"))
        return beta_1, beta_2, tf.cast(self.iterations + 1, dtype)

    def get_config(self) -> dict[str, Any]:
        hyper = {key: self._serialize_hyperparameter(key) for key in self._hyper_keys}
        return {**super().get_config(), **hyper, **{key: getattr(self, key) for key in self._setting_keys}}
