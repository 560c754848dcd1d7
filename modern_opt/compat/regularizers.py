from typing import Any, Self

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


class _Wrapper(keras.regularizers.Regularizer):
    def __init__(self, regularizer: Any) -> None:
        self.regularizer = keras.regularizers.get(regularizer)

    def get_config(self) -> dict[str, Any]:
        return {"regularizer": keras.regularizers.serialize(self.regularizer)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


@register
class SumOverBatch(_Wrapper):
    """An activity regularizer that grows with the batch, as in standalone Keras.

    Keras 3 divides an activity penalty by the batch size; this undoes that.
    """

    def __call__(self, x: Tensor) -> Tensor:
        penalty = self.regularizer(x)
        return penalty * ops.cast(ops.shape(x)[0], penalty.dtype)


@register
class CastPenalty(_Wrapper):
    """Gives a penalty in `floatx`. Keras 3 holds the loss in that, and cannot add another precision to it."""

    def __call__(self, x: Tensor) -> Tensor:
        return ops.cast(self.regularizer(x), keras.config.floatx())
