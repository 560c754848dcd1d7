import keras

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


@register
class MissingLoss(keras.losses.Loss):
    """Holds the place of a loss whose code is lost, since Keras saves no optimizer without one."""

    def __init__(self, cause: str, name: str | None = None, reduction: str = "sum_over_batch_size") -> None:
        super().__init__(name=name, reduction=reduction)
        self.cause = cause

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        raise ValueError(f"{self.cause} Name it first, which keeps the state: model.compile(model.optimizer, loss=...)")

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"cause": self.cause}
