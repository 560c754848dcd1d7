"""Normalization layers that Keras 3 changed or never had."""

from typing import Any

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


@register
class BatchNormalization(keras.layers.BatchNormalization):
    """`BatchNormalization` whose batch statistics include masked steps, as before Keras 2.12.

    Args:
        frozen_uses_batch: As on TensorFlow 1, a frozen layer still normalizes by
            the batch during training. Its moving statistics stay as they are.
        frozen_updates: As in some early releases, they follow the batches even then.
    """

    def __init__(self, frozen_uses_batch: bool = False, frozen_updates: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.frozen_uses_batch = frozen_uses_batch
        self.frozen_updates = frozen_updates

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not (training and self.frozen_uses_batch and not self.trainable):
            return super().call(inputs, training)
        others = [axis for axis in range(len(inputs.shape)) if axis != self.axis % len(inputs.shape)]
        mean, variance = ops.moments(inputs, others)
        if self.frozen_updates:
            for moving, value in ((self.moving_mean, mean), (self.moving_variance, variance)):
                moving.assign(moving * self.momentum + ops.cast(value, moving.dtype) * (1 - self.momentum))
        return ops.batch_normalization(inputs, mean, variance, self.axis, self.beta, self.gamma, self.epsilon)

    def get_config(self) -> dict[str, Any]:
        own = {"frozen_uses_batch": self.frozen_uses_batch, "frozen_updates": self.frozen_updates}
        return {**super().get_config(), **own}


@register
class FoldedLayerNormalization(keras.layers.LayerNormalization):
    """`LayerNormalization` as `x * scale + (beta - mean * scale)`, which is how Keras 2 ordered it for a small epsilon.

    Over a single feature the variance is 0, so `scale` is 1000 for an epsilon of 1e-6. The two large terms cancel, and
    leave beta rounded to their precision: to a multiple of 1/64 for an input of 200. Keras 3.16 gives beta itself.
    """

    def call(self, inputs: Tensor) -> Tensor:
        x = ops.cast(inputs, keras.backend.result_type(self.compute_dtype, "float32"))
        axes = [axis % len(x.shape) for axis in keras.tree.flatten(self.axis)]
        shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
        mean = ops.mean(x, axes, keepdims=True)
        variance = ops.mean(ops.square(x - ops.stop_gradient(mean)), axes, keepdims=True)
        scale = ops.rsqrt(variance + self.epsilon)
        if self.scale:
            scale *= ops.reshape(ops.cast(self.gamma, x.dtype), shape)
        beta = ops.reshape(ops.cast(self.beta, x.dtype), shape) if self.center else 0.0
        return ops.cast(x * scale + (beta - mean * scale), self.compute_dtype)


@register
class MeanFirstInversion(keras.layers.Normalization):
    """`Normalization(invert=True)` as TensorFlow 2.10 had it: `(x + mean) * sqrt(variance)`."""

    def call(self, inputs: Tensor) -> Tensor:
        deviation = ops.maximum(ops.sqrt(self.variance), keras.config.epsilon())
        return (ops.cast(inputs, self.compute_dtype) + self.mean) * deviation


@register
class FilterResponseNormalization(keras.layers.Layer):
    """TensorFlow Addons' `gamma * x / sqrt(mean(x**2) + epsilon) + beta` (arXiv:1911.09737)."""

    def __init__(self, epsilon: float = 1e-6, axis: Any = (1, 2), learned_epsilon: bool = False, **kwargs: Any) -> None:
        self._parts = {
            key: kwargs.pop(key) for key in list(kwargs) if key.startswith(("gamma_", "beta_", "learned_epsilon_"))
        }
        super().__init__(**kwargs)
        self.epsilon = epsilon
        self.axis = tuple(axis) if isinstance(axis, list | tuple) else (axis,)
        self.learned_epsilon = learned_epsilon

    def _add(self, name: str, prefix: str, shape: tuple[int, ...]) -> Any:
        parts = {kind: self._parts.get(f"{prefix}_{kind}") for kind in ("regularizer", "constraint")}
        return self.add_weight(shape, "ones" if name == "gamma" else "zeros", name=name, **parts)

    def build(self, input_shape: Any) -> None:
        if self.learned_epsilon:
            self.eps_learned = self._add("eps_learned", "learned_epsilon", (1,))
        self.gamma = self._add("gamma", "gamma", (1, 1, 1, input_shape[-1]))
        self.beta = self._add("beta", "beta", (1, 1, 1, input_shape[-1]))

    def call(self, inputs: Tensor) -> Tensor:
        epsilon = abs(self.epsilon) + (ops.abs(self.eps_learned) if self.learned_epsilon else 0)
        return (
            self.gamma * inputs * ops.rsqrt(ops.mean(ops.square(inputs), self.axis, keepdims=True) + epsilon)
            + self.beta
        )

    def get_config(self) -> dict[str, Any]:
        own = {"epsilon": self.epsilon, "axis": self.axis, "learned_epsilon": self.learned_epsilon}
        return {**super().get_config(), **own, **self._parts}
