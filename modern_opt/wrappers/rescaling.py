"""Wrappers that rescale each gradient by a norm of its own."""

from collections.abc import Callable
from typing import Any

from keras import ops

from modern_opt.core import keras_private, stock
from modern_opt.core.base import register
from modern_opt.core.execution import compiled
from modern_opt.core.gradients import to_dense
from modern_opt.core.types import Tensor, Variable
from modern_opt.wrappers import norms
from modern_opt.wrappers.wrapper import OptimizerWrapper

_NORMS = dict(norms.BUILT_IN)


class _Rescaling(OptimizerWrapper):
    config_keys = ("normalization",)

    def __init__(self, optimizer: Any, normalization: str = "l2", **kwargs: Any) -> None:
        if normalization not in _NORMS:
            raise ValueError(
                f"`normalization` must be one of {sorted(_NORMS)}, or be registered with "
                f"`set_normalization_function`. Received: normalization={normalization!r}"
            )
        super().__init__(optimizer, **kwargs)
        self.normalization = normalization

    @classmethod
    def set_normalization_function(cls, name: str, func: Callable[[Tensor], Tensor]) -> None:
        """Register a norm: a function from a gradient to a positive scalar."""
        _NORMS[name] = func

    @classmethod
    def get_normalization_functions(cls) -> list[str]:
        return sorted(_NORMS)

    def rescale(self, gradient: Tensor, norm: Tensor) -> Tensor:
        raise NotImplementedError

    def _transform(self, gradient: Tensor) -> Tensor:
        return self.rescale(gradient, _NORMS[self.normalization](gradient))

    def _compiles(self) -> bool:
        """A user's norm or subclass may hold operations that XLA lacks."""
        is_ours = type(self) in (NormalizedOptimizer, ClippedOptimizer)
        return is_ours and _NORMS[self.normalization] in norms.BUILT_IN.values()

    def transform_gradients(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        run = compiled(self._transform, variables) if self._compiles() else self._transform
        return [run(to_dense(g, v.shape)) for g, v in zip(grads, variables, strict=True)]

    def clip_and_update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        inner = self.inner_optimizer
        if isinstance(inner, keras_private.HookedOptimizer) or not self._compiles():
            super().clip_and_update(grads, variables, learning_rate)
            return
        # Compiled together with the update, the rescaled gradient never goes to memory.
        stock.update(inner, self.clip_both(grads, variables), variables, learning_rate, self._transform)
        keras_private.counter_of(inner).assign_add(1)


@register("modern_opt")
class NormalizedOptimizer(_Rescaling):
    """Steps with `g / norm(g)` for each weight.

    Args:
        optimizer: A Keras 3 optimizer, or the name of one. Its own clipping comes first.
        normalization: One of `get_normalization_functions()`.
        **kwargs: See `OptimizerWrapper`.

    Reference: Yu et al. 2017, "Block-Normalized Gradient Method", arXiv:1707.04822.
    """

    def rescale(self, gradient: Tensor, norm: Tensor) -> Tensor:
        return gradient * (1 / norm)  # Far cheaper than a division for each value.


@register("modern_opt")
class ClippedOptimizer(_Rescaling):
    """Steps with `g * clipnorm / max(norm(g), clipnorm)` for each weight.

    Args:
        optimizer: A Keras 3 optimizer, or the name of one. Its own clipping comes first.
        normalization: One of `get_normalization_functions()`.
        clipnorm: The largest norm allowed. Zero or less turns clipping off.
        **kwargs: See `OptimizerWrapper`.

    Reference: Pascanu, Mikolov and Bengio 2013, arXiv:1211.5063.
    """

    def __init__(self, optimizer: Any, normalization: str = "l2", clipnorm: float = 1.0, **kwargs: Any) -> None:
        super().__init__(optimizer, normalization, **kwargs)
        self.norm_limit = clipnorm  # Keras's own `clipnorm` attribute means the L2 norm.

    def rescale(self, gradient: Tensor, norm: Tensor) -> Tensor:
        if self.norm_limit <= 0:
            return gradient
        return gradient * (self.norm_limit / ops.maximum(norm, self.norm_limit))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"clipnorm": self.norm_limit}
