"""Wrappers that keep a second, slowly following copy of the weights."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.optimizers.base import repeatable


class TrailingWrapper(tf_keras.optimizers.legacy.Optimizer):
    """Steps with an inner OptimizerV2, then calls `follow` for each weight and its copy.

    As in Addons, the wrapper's clipping arguments apply and the inner ones do not.
    """

    slot_name: ClassVar[str]
    checkpoint_name: ClassVar[str]
    get_updates = repeatable(tf_keras.optimizers.legacy.Optimizer.get_updates)  # The inner one may decay first.

    def __init__(self, optimizer: Any, name: str, **kwargs: Any) -> None:
        super().__init__(name, **kwargs)
        self.inner_optimizer = tf_keras.optimizers.get(optimizer, use_legacy_optimizer=True)
        if not isinstance(self.inner_optimizer, tf_keras.optimizers.legacy.Optimizer):
            raise TypeError(f"{name} wraps a tf_keras.optimizers.legacy optimizer. Received: {optimizer}")
        tf_private.track(self, self.inner_optimizer, self.checkpoint_name)

    def follow(self, var: tf.Variable, copy: tf.Variable) -> Any:
        raise NotImplementedError

    @property
    def learning_rate(self) -> Any:
        return self.inner_optimizer.learning_rate

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        self.inner_optimizer.learning_rate = value

    lr = learning_rate

    @property
    def weights(self) -> list[tf.Variable]:
        return [*super().weights, *self.inner_optimizer.weights]

    def _create_slots(self, var_list: Sequence[tf.Variable]) -> None:
        if not tf.compat.v1.executing_eagerly_outside_functions():
            tf_private.backend.get_session()  # Initializes the weights, from which the copies start.
        tf_private.share_counter(self, self.inner_optimizer)
        tf_private.create_slots(self.inner_optimizer, var_list)
        for var in var_list:
            self.add_slot(var, self.slot_name, var)

    def _prepare(self, var_list: Sequence[tf.Variable]) -> Any:
        return self.inner_optimizer._prepare(var_list)

    def _then_follow(self, step: Any, var: tf.Variable) -> Any:
        with tf.control_dependencies([tf.group(step)]):
            return self.follow(var, self.get_slot(var, self.slot_name))

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable, apply_state: Any = None) -> Any:
        return self._then_follow(self.inner_optimizer._resource_apply_dense(grad, var, apply_state), var)

    def _resource_apply_sparse(
        self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, apply_state: Any = None
    ) -> Any:
        inner = self.inner_optimizer._resource_apply_sparse_duplicate_indices
        return self._then_follow(inner(grad, var, indices, apply_state=apply_state), var)

    def get_config(self) -> dict[str, Any]:
        inner = tf_keras.optimizers.serialize(self.inner_optimizer, use_legacy_format=True)
        return {**super().get_config(), "optimizer": inner}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        inner = config["optimizer"]
        if isinstance(inner, dict):
            inner = tf_keras.optimizers.deserialize(inner, custom_objects, use_legacy_format=True)
        return cls(**{**config, "optimizer": inner})
