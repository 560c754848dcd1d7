from typing import Any

import tensorflow as tf
import tf_keras


class DenseOptimizerV2(tf_keras.optimizers.legacy.Optimizer):
    """An OptimizerV2 whose sparse step is its dense one, with zeros in the absent rows."""

    def step(self, grad: tf.Tensor, var: tf.Variable, present: tf.Tensor | float) -> Any:
        """Update `var`. `present` is 1 in the rows that the batch used, and 0 in the others."""
        raise NotImplementedError

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable, apply_state: Any = None) -> Any:
        return self.step(grad, var, 1.0)

    def _resource_apply_sparse(
        self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, apply_state: Any = None
    ) -> Any:
        dense, present = (tf.math.unsorted_segment_sum(x, indices, var.shape[0]) for x in (grad, tf.ones_like(grad)))
        return self.step(dense, var, present)
