from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.backend import K
from legacy_opt.optimizers.base import Optimizer
from legacy_opt.optimizers.builtin import constrained, zeros_like_each

_PLAIN_KEYS = ("beta1", "beta2", "final_lr", "gamma", "epsilon", "weight_decay", "amsbound", "initial_lr")


class AdaBound(Optimizer):
    """The community AdaBound for tf.keras 1.x, quirk included.

    It clips Adam's corrected rate itself, where the paper (arXiv:1902.09843) clips
    that rate divided by the root of the second moment. So it is momentum SGD on a
    schedule, and tracks its second moment in vain.

    `initial_lr` defaults to `lr`; the bounds scale with `lr / initial_lr`.
    `clipnorm` limits each gradient alone.
    Weights: the counter, every `m`, every `v`, then every maximum of `v`.
    """

    clips_each_tensor = True

    def __init__(
        self,
        lr: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        final_lr: float = 0.1,
        gamma: float = 1e-3,
        epsilon: float | None = None,
        weight_decay: float = 0,
        amsbound: bool = False,
        **kwargs: Any,
    ) -> None:
        self.initial_lr = kwargs.pop("initial_lr", lr)
        super().__init__(**kwargs)
        with K.name_scope(type(self).__name__):
            self.iterations = K.variable(0, dtype="int64", name="iterations")
            self.lr = K.variable(lr, name="lr")
        self.beta1 = beta1
        self.beta2 = beta2
        self.final_lr = final_lr
        self.gamma = gamma
        self.epsilon = K.epsilon() if epsilon is None else epsilon
        self.weight_decay = weight_decay
        self.amsbound = amsbound

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads = [tf.convert_to_tensor(g) for g in self.get_gradients(loss, params)]
        self.updates = [K.update_add(self.iterations, 1)]
        t = K.cast(self.iterations, K.floatx()) + 1
        corrected = self.lr * tf.sqrt(1.0 - tf.pow(self.beta2, t)) / (1.0 - tf.pow(self.beta1, t))
        final, progress = self.final_lr * self.lr / self.initial_lr, self.gamma * t
        size = tf.clip_by_value(corrected, final * progress / (progress + 1), final * (progress + 1) / progress)
        means, squares, peaks = (zeros_like_each(params) for _ in range(3))
        self.weights = [self.iterations, *means, *squares, *peaks]
        for w, g, mean, square, peak in zip(params, grads, means, squares, peaks, strict=True):
            m = self.beta1 * mean + (1.0 - self.beta1) * g
            v = self.beta2 * square + (1.0 - self.beta2) * tf.square(g)
            self.updates += [K.update(mean, m), K.update(square, v)]
            if self.amsbound:
                self.updates.append(K.update(peak, tf.maximum(peak, v)))
            self.updates.append(K.update(w, constrained(w, w * (1.0 - self.weight_decay) - size * m)))
        return self.updates

    def get_config(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in _PLAIN_KEYS}
        return {**super().get_config(), "lr": float(K.get_value(self.lr)), **own}
