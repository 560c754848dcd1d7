import tensorflow as tf
import tf_keras

from legacy_opt import tf_private


@tf_keras.utils.register_keras_serializable("legacy_opt")
class ExperimentalRMSprop(tf_keras.optimizers.RMSprop):
    """`tf.keras.optimizers.experimental.RMSprop` up to TensorFlow 2.10, whose rule 2.11 replaced.

    Its momentum holds no rate, epsilon is outside the root, and `centered` averages squared gradients.
    """

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable) -> None:
        slots = tf_private.rmsprop_slots(self, variable)
        gradient = tf.convert_to_tensor(gradient)
        fresh = (1 - self.rho) * tf.square(gradient)
        slots["velocity"].assign(self.rho * slots["velocity"] + fresh)
        if self.centered:
            slots["average"].assign(self.rho * slots["average"] + fresh)
            slots["velocity"].assign_sub(tf.square(slots["average"]))
        direction = gradient / (tf.sqrt(slots["velocity"]) + self.epsilon)
        if self.momentum > 0:
            direction = slots["momentum"].assign(self.momentum * slots["momentum"] + direction)
        variable.assign_sub(tf.cast(self.learning_rate, variable.dtype) * direction)
