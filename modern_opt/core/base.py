"""What rules and wrappers have in common: clipping, slots and configs."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import keras

from modern_opt.core import gradients
from modern_opt.core.keras_private import HookedOptimizer, index_of
from modern_opt.core.types import Rate, Tensor, Variable

register = keras.saving.register_keras_serializable


class Optimizer(HookedOptimizer):
    """A Keras 3 optimizer that can clip as any Keras 2 generation did.

    Args:
        clip_order: The order of `"clipnorm"`, `"global_clipnorm"`, `"clipvalue"`
            and `"sum_rows"`, which sums the repeated rows of a sparse gradient.
            `"global_clipnorm_of_sums"` in its place measures those sums, and leaves the rows apart.
            Unlike in stock Keras 3, several kinds of clipping can be combined.
        **kwargs: The arguments of `keras.optimizers.Optimizer`.
    """

    config_keys: ClassVar[tuple[str, ...]] = ("clip_order",)
    """The attributes that this class adds to `get_config`."""
    scalar_slots: ClassVar[tuple[str, ...]] = ()
    """The slots that hold one number for a whole weight."""

    def __init__(
        self,
        learning_rate: Rate,
        *,
        clip_order: Sequence[str] = gradients.DEFAULT_CLIP_ORDER,
        **kwargs: Any,
    ) -> None:
        if sorted(map(gradients.limit_of, clip_order)) != sorted(gradients.DEFAULT_CLIP_ORDER):
            raise ValueError(
                f"`clip_order` must list each of {gradients.DEFAULT_CLIP_ORDER} once. Received: clip_order={clip_order}"
            )
        limits = {kind: kwargs.pop(kind, None) for kind in gradients.CLIPPERS}
        super().__init__(learning_rate if callable(learning_rate) else float(learning_rate), **kwargs)
        for kind, limit in limits.items():
            setattr(self, kind, limit)
        self.clip_order = list(clip_order)

    def slot_values(self) -> dict[str, float]:
        """The name and first value of each slot, in the order of `variables`."""
        return {}

    def build(self, variables: Sequence[Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._slots = {name: self._add_slots(variables, name, value) for name, value in self.slot_values().items()}

    def _add_slots(self, variables: Sequence[Variable], name: str, value: float) -> list[Variable]:
        first = keras.initializers.Constant(value)
        if name not in self.scalar_slots:
            return list(self.add_optimizer_variables(variables, name, first))
        return [
            self.add_variable((), first, variable.dtype, name=f"{name}_{n}") for n, variable in enumerate(variables)
        ]

    def apply(self, grads: Sequence[Tensor], trainable_variables: Sequence[Variable] | None = None) -> None:
        if self.loss_scale_factor is not None:  # Keras divides each gradient by it.
            grads = [gradients.divisible(gradient) for gradient in grads]
        super().apply(grads, trainable_variables)

    def slots_of(self, variable: Variable) -> dict[str, Variable]:
        return {name: slots[index_of(self, variable)] for name, slots in self._slots.items()}

    def clip(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        for stage in self.clip_order:
            if stage == "sum_rows":
                grads = [gradients.sum_repeated_rows(gradient) for gradient in grads]
            elif (limit := getattr(self, gradients.limit_of(stage)) or 0) > 0:
                grads = gradients.STAGES[stage](grads, limit)
        return grads

    def get_config(self) -> dict[str, Any]:
        config: dict[str, Any] = super().get_config()
        for cls in reversed(type(self).__mro__):
            for key in vars(cls).get("config_keys", ()):
                config[key] = getattr(self, key)
        return {key: _plain(value) for key, value in config.items()}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**keras.saving.deserialize_keras_object(dict(config), custom_objects))


def _plain(value: Any) -> Any:
    """`value` without the tracking containers that Keras puts around attributes."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return keras.saving.serialize_keras_object(value) if hasattr(value, "get_config") else value
