from collections.abc import Sequence
from typing import Any

import keras

from modern_opt.core import gradients, keras_private, stock
from modern_opt.core.base import register
from modern_opt.core.keras_private import HookedOptimizer
from modern_opt.core.types import Rate, Tensor, Variable
from modern_opt.wrappers.composite import Composite

# Keras applies these around a step, and only for the optimizer that it calls.
_SWITCHES = ("use_ema", "loss_scale_factor", "gradient_accumulation_steps")
OUTER_OPTIONS = (*_SWITCHES, "ema_momentum", "ema_overwrite_frequency")


@register("modern_opt")
class OptimizerWrapper(Composite):
    """Drives another optimizer, with gradients that subclasses may change.

    The inner optimizer's own clipping comes first, then `transform_gradients`,
    then the inner update. `learning_rate` and `iterations` are the inner ones. Assigning
    `weight_decay`, or a setting of the inner rule such as `momentum`, sets it there.

    By itself, the wrapper makes a stock optimizer sum the repeated rows of sparse
    gradients, clip after the sum over replicas, and run on the fast path.

    Args:
        optimizer: A Keras 3 optimizer, or the name of one.
        **kwargs: The arguments of `keras.optimizers.Optimizer`. `use_ema`,
            `loss_scale_factor` and `gradient_accumulation_steps` belong here, and
            `weight_decay` belongs to the inner optimizer.
    """

    def __init__(self, optimizer: Any, **kwargs: Any) -> None:
        inner = keras.optimizers.get(optimizer)
        if isinstance(inner, keras.optimizers.LossScaleOptimizer):
            raise ValueError("Put the LossScaleOptimizer around this wrapper, not inside it.")
        for option in _SWITCHES:
            if getattr(inner, option):
                raise ValueError(f"Pass `{option}` to {type(self).__name__}, not to the optimizer inside it.")
        for option in ("weight_decay", "decay", "learning_rate"):
            if kwargs.get(option) is not None:
                raise ValueError(f"Pass `{option}` to the optimizer inside {type(self).__name__}.")
        super().__init__(_no_rate_of_its_own, **kwargs)
        self.inner_optimizer = inner
        if not isinstance(inner, HookedOptimizer):
            keras_private.adopt_stock(inner)

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._inner_settings():
            setattr(self.inner_optimizer, name, value)
            if name == "weight_decay":  # Keras would apply it here as well.
                return
        super().__setattr__(name, value)

    def _inner_settings(self) -> set[str]:
        inner = vars(self).get("inner_optimizer")
        # An attribute of a user's subclass may share its name with one of the rule.
        if inner is None or not type(self).__module__.startswith("modern_opt."):
            return set()
        while isinstance(inner, OptimizerWrapper):
            inner = inner.inner_optimizer
        numbers = {key for key, value in vars(inner).items() if isinstance(value, int | float) and key[0] != "_"}
        return (numbers | {"weight_decay"}) - {"built", *OUTER_OPTIONS, *gradients.CLIPPERS}

    def transform_gradients(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        """Return the gradients to step with. On TensorFlow, some may be `IndexedSlices`."""
        return grads

    @property
    def learning_rate(self) -> Tensor:
        return self.inner_optimizer.learning_rate

    @learning_rate.setter
    def learning_rate(self, value: Rate) -> None:
        self.inner_optimizer.learning_rate = value

    @property
    def iterations(self) -> Tensor:
        return super().iterations if self.counts_own_steps else self.inner_optimizer.iterations

    def parts(self) -> list[keras.Optimizer]:
        return [self.inner_optimizer]

    def build(self, variables: Sequence[Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self.inner_optimizer.build([variable for variable in variables if self.trains(variable)])
        if self.use_ema:
            keras_private.show_averages(self, self.inner_optimizer)

    def trains(self, variable: Variable) -> bool:
        return not isinstance(self.inner_optimizer, HookedOptimizer) or self.inner_optimizer.trains(variable)

    def slots_of(self, variable: Variable) -> dict[str, Variable]:
        return keras_private.slots_of(self.inner_optimizer, variable) | super().slots_of(variable)

    def clip(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        return self.transform_gradients(self.clip_both(grads, variables), variables)

    def clip_both(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        if any(getattr(self, kind) for kind in gradients.CLIPPERS):
            grads = super().clip(grads, variables)
        return self.clip_inner(grads, variables)

    def clip_inner(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        if isinstance(self.inner_optimizer, HookedOptimizer):
            return self.inner_optimizer.clip(grads, variables)
        clipped = keras_private.clip_with_stock(self.inner_optimizer, grads)
        return [gradients.to_dense(g, v.shape) for g, v in zip(clipped, variables, strict=True)]

    def update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        self.update_inner(grads, variables, learning_rate)
        keras_private.counter_of(self.inner_optimizer).assign_add(1)

    def update_inner(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        if isinstance(self.inner_optimizer, HookedOptimizer):
            self.inner_optimizer.update(grads, variables, learning_rate)
        else:
            stock.update(self.inner_optimizer, grads, variables, learning_rate)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["learning_rate"]
        return config | {"optimizer": keras.saving.serialize_keras_object(self.inner_optimizer)}


@register("modern_opt")
def _no_rate_of_its_own() -> Tensor:
    """Given to Keras as the rate, so that it makes no variable for one."""
    raise AssertionError("A wrapper's rate is that of its inner optimizer.")
