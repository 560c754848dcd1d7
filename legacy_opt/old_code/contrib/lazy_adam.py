import tensorflow as tf

from legacy_opt.old_code.contrib.optimizer import AdamFamily, Change, Rows


class LazyAdamOptimizer(AdamFamily):
    """Adam that leaves the rows outside a sparse gradient as they are, with their moments."""

    def step(self, gradient: tf.Tensor, variable: tf.Variable, rows: Rows) -> list[Change]:
        rate, beta1, beta2, epsilon, power1, power2 = self.settings(variable)
        m_slot, v_slot = self.get_slot(variable, "m"), self.get_slot(variable, "v")
        m = beta1 * rows.of(m_slot) + (1 - beta1) * gradient
        v = beta2 * rows.of(v_slot) + (1 - beta2) * tf.square(gradient)
        step = rate * tf.sqrt(1 - power2) / (1 - power1) * m / (tf.sqrt(v) + epsilon)
        return [(m_slot, m, rows), (v_slot, v, rows), (variable, rows.of(variable) - step, rows)]
