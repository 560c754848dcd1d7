from typing import Any, Self

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


@register
class SumOverBatch(keras.regularizers.Regularizer):
    """An activity regularizer that grows with the batch, as in standalone Keras.

    Keras 3 divides an activity penalty by the batch size; this undoes that.
    """

    def __init__(self, regularizer: Any) -> None:
        self.regularizer = keras.regularizers.get(regularizer)

    def __call__(self, x: Tensor) -> Tensor:
        penalty = self.regularizer(x)
        return penalty * ops.cast(ops.shape(x)[0], penalty.dtype)

    def get_config(self) -> dict[str, Any]:
        return {"regularizer": keras.regularizers.serialize(self.regularizer)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
