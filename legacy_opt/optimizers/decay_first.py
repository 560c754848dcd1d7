from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt.optimizers.base import repeatable


class DecayFirstV2(tf_keras.optimizers.legacy.Optimizer):
    """Runs `_decay` before the step of the OptimizerV2 that it is mixed into."""

    # The decay needs no gradient, so a graph could run it before the forward pass.
    get_updates = repeatable(tf_keras.optimizers.legacy.Optimizer.get_updates)

    def _decay(self, var: tf.Variable, indices: tf.Tensor | None = None) -> list[Any]:
        """The operations that decay `var`. A sparse step passes its rows."""
        raise NotImplementedError

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable, apply_state: Any = None) -> Any:
        with tf.control_dependencies(self._decay(var)):
            return super()._resource_apply_dense(grad, var, apply_state)

    def _resource_apply_sparse(
        self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, apply_state: Any = None
    ) -> Any:
        with tf.control_dependencies(self._decay(var, indices)):
            return super()._resource_apply_sparse(grad, var, indices, apply_state)
