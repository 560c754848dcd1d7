import tensorflow as tf

from legacy_opt.old_code.contrib.optimizer import AdamFamily, Change, Rows


class NadamOptimizer(AdamFamily):
    """Adam with Nesterov's momentum. A sparse gradient decays all moments, and moves only its own rows."""

    def step(self, gradient: tf.Tensor, variable: tf.Variable, rows: Rows) -> list[Change]:
        rate, beta1, beta2, epsilon, power1, power2 = self.settings(variable)
        m_slot, v_slot, whole = self.get_slot(variable, "m"), self.get_slot(variable, "v"), Rows(None)
        indices = rows.indices
        dense = gradient if indices is None else tf.math.unsorted_segment_sum(gradient, indices, tf.shape(variable)[0])
        m = beta1 * whole.of(m_slot) + (1 - beta1) * dense
        v = beta2 * whole.of(v_slot) + (1 - beta2) * tf.square(dense)
        step = rate * tf.sqrt(1 - power2) / (1 - power1) * (beta1 * m + (1 - beta1) * dense) / (tf.sqrt(v) + epsilon)
        moved = rows.of(variable) - (step if indices is None else tf.gather(step, indices))
        return [(m_slot, m, whole), (v_slot, v, whole), (variable, moved, rows)]
