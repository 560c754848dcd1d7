import tensorflow as tf

from legacy_opt.old_code.contrib.optimizer import AdamFamily, Change, Rows, Setting


class AdaMaxOptimizer(AdamFamily):
    """Adam with the infinity norm (arXiv:1412.6980, section 7). A sparse gradient touches only its own rows."""

    def __init__(
        self,
        learning_rate: Setting = 0.001,
        beta1: Setting = 0.9,
        beta2: Setting = 0.999,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)

    def step(self, gradient: tf.Tensor, variable: tf.Variable, rows: Rows) -> list[Change]:
        rate, beta1, beta2, epsilon, power1, _ = self.settings(variable)
        m_slot, v_slot = self.get_slot(variable, "m"), self.get_slot(variable, "v")
        m = beta1 * rows.of(m_slot) + (1 - beta1) * gradient
        v = tf.maximum(beta2 * rows.of(v_slot), tf.abs(gradient))
        step = rate / (1 - power1) * m / (v + epsilon)
        return [(m_slot, m, rows), (v_slot, v, rows), (variable, rows.of(variable) - step, rows)]
