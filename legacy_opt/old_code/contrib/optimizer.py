"""The base of contrib's optimizers, which work on both kinds of TF1 variable."""

from typing import TypeAlias

import tensorflow as tf

Setting: TypeAlias = float | tf.Tensor


def value_of(setting: Setting, like: tf.Variable) -> tf.Tensor:
    return tf.cast(setting() if callable(setting) else setting, like.dtype.base_dtype)


class Rows:
    """The part of a variable that a gradient covers: the rows in `indices`, or all if that is None."""

    def __init__(self, indices: tf.Tensor | None) -> None:
        self.indices = indices

    def of(self, variable: tf.Variable) -> tf.Tensor:
        return variable.read_value() if self.indices is None else tf.gather(variable, self.indices)

    def assign(self, variable: tf.Variable, value: tf.Tensor) -> tf.Tensor:
        if self.indices is None:
            return tf.compat.v1.assign(variable, value)
        return tf.compat.v1.scatter_update(variable, self.indices, value)


Change: TypeAlias = tuple[tf.Variable, tf.Tensor, Rows]
"""A variable to write, its new value, and the rows that this is for."""


class RowOptimizer(tf.compat.v1.train.Optimizer):
    """Subclasses write one `step`. TensorFlow has summed a sparse gradient's repeated rows before."""

    def step(self, gradient: tf.Tensor, variable: tf.Variable, rows: Rows) -> list[Change]:
        raise NotImplementedError

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor | None) -> tf.Operation:
        changes = self.step(grad, var, Rows(indices))
        with tf.control_dependencies([value for _, value, _ in changes]):
            return tf.group(*(rows.assign(target, value) for target, value, rows in changes))

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        return self._resource_apply_sparse(grad, var, None)

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        return self._resource_apply_sparse(grad, var, None)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> tf.Operation:
        return self._resource_apply_sparse(grad.values, var, grad.indices)


class AdamFamily(RowOptimizer, tf.compat.v1.train.AdamOptimizer):
    """With the arguments, slots and powers of `tf.train.AdamOptimizer`."""

    def settings(self, variable: tf.Variable) -> list[tf.Tensor]:
        """The rate, both betas, epsilon, and the power of each beta."""
        found = (self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t, *self._get_beta_accumulators())
        return [value_of(setting, variable) for setting in found]
