"""Decoupled weight decay (arXiv:1711.05101) for any `tf.train` optimizer. The rate does not scale it."""

from collections.abc import Callable, Collection, Iterable

import tensorflow as tf

from legacy_opt.old_code.contrib.optimizer import Rows, Setting, value_of

__all__ = [
    "AdamWOptimizer",
    "DecoupledWeightDecayExtension",
    "MomentumWOptimizer",
    "extend_with_decoupled_weight_decay",
]
Variables = Collection[tf.Variable] | None


class DecoupledWeightDecayExtension(tf.compat.v1.train.Optimizer):
    """Goes before an optimizer among the bases. Each step first shrinks the rows that its gradient covers."""

    def __init__(self, weight_decay: Setting, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self.weight_decay = weight_decay
        self._decayed: Variables = None

    def minimize(self, *args: object, decay_var_list: Variables = None, **kwargs: object) -> tf.Operation:
        """`decay_var_list` has no effect here, as in contrib: `apply_gradients` forgot it."""
        return super().minimize(*args, **kwargs)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[tf.Tensor, tf.Variable]],
        global_step: tf.Variable | None = None,
        name: str | None = None,
        decay_var_list: Variables = None,
    ) -> tf.Operation:
        self._decayed = decay_var_list
        return super().apply_gradients(grads_and_vars, global_step, name)

    def _after_decay(
        self, step: Callable[[], tf.Operation], gradient: tf.Tensor, variable: tf.Variable, rows: Rows
    ) -> tf.Operation:
        if self._decayed and not any(variable is listed for listed in self._decayed):
            return step()
        with tf.control_dependencies([gradient]):
            decay = rows.assign(variable, rows.of(variable) * (1 - value_of(self.weight_decay, variable)))
        with tf.control_dependencies([decay]):
            return step()

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        step = super()._apply_dense
        return self._after_decay(lambda: step(grad, var), grad, var, Rows(None))

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        step = super()._resource_apply_dense
        return self._after_decay(lambda: step(grad, var), grad, var, Rows(None))

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> tf.Operation:
        step = super()._apply_sparse
        return self._after_decay(lambda: step(grad, var), grad.values, var, Rows(grad.indices))

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> tf.Operation:
        step = super()._resource_apply_sparse
        return self._after_decay(lambda: step(grad, var, indices), grad, var, Rows(indices))


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    return type("OptimizerWithDecoupledWeightDecay", (DecoupledWeightDecayExtension, base_optimizer), {})


class AdamWOptimizer(DecoupledWeightDecayExtension, tf.compat.v1.train.AdamOptimizer):
    def __init__(self, weight_decay: Setting, *args: object, name: str = "AdamW", **kwargs: object) -> None:
        super().__init__(weight_decay, *args, name=name, **kwargs)


class MomentumWOptimizer(DecoupledWeightDecayExtension, tf.compat.v1.train.MomentumOptimizer):
    def __init__(self, weight_decay: Setting, *args: object, name: str = "MomentumW", **kwargs: object) -> None:
        super().__init__(weight_decay, *args, name=name, **kwargs)
