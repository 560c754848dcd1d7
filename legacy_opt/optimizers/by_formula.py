from collections.abc import Sequence
from typing import ClassVar

import tensorflow as tf
import tf_keras

from legacy_opt.optimizers.dense_v2 import DenseOptimizerV2

Values = dict[str, tf.Tensor]


class ByFormula(DenseOptimizerV2):
    """An OptimizerV2 whose step is one formula. Its settings are attributes, apart from the rate.

    Attributes:
        lazy: Whether rows that are absent from a sparse gradient keep their weights and their slots.
    """

    lazy: ClassVar[bool] = True

    def __init__(self, name: str, learning_rate: object, settings: dict[str, object], **kwargs: object) -> None:
        rate = kwargs.pop("lr", learning_rate)
        super().__init__(name, **kwargs)
        self._set_hyper(
            "learning_rate", tf_keras.optimizers.schedules.deserialize(rate) if isinstance(rate, dict) else rate
        )
        self._set_hyper("decay", kwargs.get("decay", 0.0))
        for key, value in settings.items():
            setattr(self, key, value)
        self._setting_keys = tuple(settings)

    def first_values(self) -> dict[str, float]:
        """Its slots, and what each starts at."""
        return {}

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        """The new weight. It replaces the values in `slots`."""
        raise NotImplementedError

    def _create_slots(self, var_list: Sequence[tf.Variable]) -> None:
        for var in var_list:
            for name, value in self.first_values().items():
                self.add_slot(var, name, tf.constant_initializer(value))

    def step(self, grad: tf.Tensor, var: tf.Variable, present: tf.Tensor | float) -> tf.Operation:
        variables = {name: self.get_slot(var, name) for name in self.get_slot_names()}
        slots, w = {name: tf.identity(slot) for name, slot in variables.items()}, tf.identity(var)
        new_w = self.formula(self._decayed_lr(var.dtype.base_dtype), w, grad, slots, present)
        pairs = [(var, new_w), *((variables[name], value) for name, value in slots.items())]
        if self.lazy and tf.is_tensor(present):
            pairs = [(old, tf.where(present > 0, new, old) if old.shape.rank else new) for old, new in pairs]
        with tf.control_dependencies([new for _, new in pairs]):
            return tf.group([old.assign(new) for old, new in pairs])

    def get_config(self) -> dict[str, object]:
        hyper = {key: self._serialize_hyperparameter(key) for key in ("learning_rate", "decay")}
        return {**super().get_config(), **hyper, **{key: getattr(self, key) for key in self._setting_keys}}


def shrunk(w: tf.Tensor, rate: tf.Tensor, l1: float, l2: float) -> tf.Tensor:
    """The proximal step for an elastic net."""
    return tf.sign(w) * tf.maximum(tf.abs(w) - rate * l1, 0.0) / (1 + rate * l2)
