"""Wrappers that rescale each gradient by a norm of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.optimizers.base import clip_norm
from legacy_opt.optimizers.norms import NORMS
from legacy_opt.optimizers.wrapper import OptimizerWrapper


class _Rescaling(OptimizerWrapper):
    def __init__(self, optimizer: Any, normalization: str = "l2") -> None:
        super().__init__(optimizer)
        if normalization not in NORMS:
            raise ValueError(f"Unknown normalization {normalization!r}. The known ones are {sorted(NORMS)}.")
        self.normalization = normalization

    @classmethod
    def set_normalization_function(cls, name: str, func: Callable[[tf.Tensor], tf.Tensor]) -> None:
        """Register a norm: a function from a gradient to a positive scalar."""
        NORMS[name] = func

    @classmethod
    def get_normalization_functions(cls) -> list[str]:
        return sorted(NORMS)

    def rescale(self, gradient: tf.Tensor, norm: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def get_gradients(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads = map(tf.convert_to_tensor, super().get_gradients(loss, params))
        return [self.rescale(g, NORMS[self.normalization](g)) for g in grads]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "normalization": self.normalization}


class NormalizedOptimizer(_Rescaling):
    """Steps with `g / norm(g)` for each weight, after the inner optimizer's own clipping."""

    def rescale(self, gradient: tf.Tensor, norm: tf.Tensor) -> tf.Tensor:
        return gradient / norm


class ClippedOptimizer(_Rescaling):
    """Scales each gradient down to the norm `clipnorm`. Zero or less turns that off."""

    def __init__(self, optimizer: Any, normalization: str = "l2", clipnorm: float = 1.0) -> None:
        super().__init__(optimizer, normalization)
        self.clipnorm = clipnorm

    def rescale(self, gradient: tf.Tensor, norm: tf.Tensor) -> tf.Tensor:
        return clip_norm(gradient, self.clipnorm, norm)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "clipnorm": self.clipnorm}
