from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.backend import K
from legacy_opt.optimizers.builtin import BuiltIn, zeros_like_each


class SGD(BuiltIn):
    """Keras 2.2's SGD. Weights: the counter, then every velocity, even without momentum."""

    def __init__(
        self, lr: float = 0.01, momentum: float = 0.0, decay: float = 0.0, nesterov: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(lr, decay, {"momentum": momentum}, {"nesterov": nesterov}, **kwargs)

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads, rate, _ = self.begin_step(loss, params)
        velocities = zeros_like_each(params)
        self.list_weights(velocities)
        for w, g, velocity in zip(params, grads, velocities, strict=True):
            step = self.momentum * velocity - rate * g
            self.updates.append(K.update(velocity, step))
            self.assign_weight(w, w + self.momentum * step - rate * g if self.nesterov else w + step)
        return self.updates
