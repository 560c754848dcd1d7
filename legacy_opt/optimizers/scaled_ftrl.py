from collections.abc import Mapping

import tensorflow as tf
import tf_keras


class Ftrl(tf_keras.optimizers.legacy.Ftrl):
    """Ftrl with shrinkage on TensorFlow 2.3 to 2.5, whose dense kernel kept the linear slot times the rate.

    It has the name of the class that it stands for, since a saved file names it.
    """

    def _resource_apply_dense(
        self, grad: tf.Tensor, var: tf.Variable, apply_state: Mapping[tuple[str, tf.DType], Mapping[str, tf.Tensor]]
    ) -> tf.Operation:
        given = apply_state[var.device, var.dtype.base_dtype]
        return tf.raw_ops.ResourceApplyFtrlV2(
            var=var.handle,
            accum=self.get_slot(var, "accumulator").handle,
            linear=self.get_slot(var, "linear").handle,
            grad=grad,
            lr=given["lr_t"],
            l1=given["l1_regularization_strength"],
            l2=given["l2_regularization_strength"] + given["beta"] / (2 * given["lr_t"]),
            l2_shrinkage=given["l2_shrinkage_regularization_strength"],
            lr_power=given["learning_rate_power"],
            multiply_linear_by_lr=True,
        )
