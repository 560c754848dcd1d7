from collections.abc import Sequence

import tensorflow as tf

from legacy_opt.old_code.contrib.optimizer import Change, RowOptimizer, Rows, Setting, value_of


class LARSOptimizer(RowOptimizer):
    """LARS (arXiv:1708.03888), as in TensorFlow 1.15.

    A sparse gradient, and a variable with a word of `skip_list` in its name, get momentum with no trust ratio and no
    decay. For a dense gradient the rate goes into the momentum, and for a sparse one it applies afterwards.
    """

    def __init__(
        self,
        learning_rate: Setting,
        momentum: float = 0.9,
        weight_decay: float = 1e-4,
        eeta: float = 1e-3,
        epsilon: float = 0.0,
        name: str = "LARSOptimizer",
        skip_list: Sequence[str] | None = None,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking=False, name=name)
        self.rate, self.momentum, self.weight_decay, self.eeta = learning_rate, momentum, weight_decay, eeta
        self.epsilon, self.skip_list, self.use_nesterov = epsilon, skip_list or (), use_nesterov

    def _create_slots(self, var_list: Sequence[tf.Variable]) -> None:
        for variable in var_list:
            self._zeros_slot(variable, "momentum", self.get_name())

    def step(self, gradient: tf.Tensor, variable: tf.Variable, rows: Rows) -> list[Change]:
        rate, weights, slot = value_of(self.rate, variable), rows.of(variable), self.get_slot(variable, "momentum")
        if rows.indices is None:
            if not any(word in variable.name for word in self.skip_list):
                w_norm, g_norm = tf.norm(weights), tf.norm(gradient)
                trust = self.eeta * w_norm / (g_norm + self.weight_decay * w_norm + self.epsilon)
                rate *= tf.where((w_norm > 0) & (g_norm > 0), trust, tf.ones_like(trust))
                gradient += self.weight_decay * weights
            gradient, rate = rate * gradient, tf.ones_like(rate)
        m = self.momentum * rows.of(slot) + gradient
        direction = gradient + self.momentum * m if self.use_nesterov else m
        return [(slot, m, rows), (variable, weights - rate * direction, rows)]
