from collections.abc import Iterator, Sequence

import keras

from modern_opt.core import gradients, keras_private, names
from modern_opt.core.base import register
from modern_opt.core.types import Rate, Tensor, Variable
from modern_opt.wrappers.composite import Composite
from modern_opt.wrappers.wrapper import OptimizerWrapper


@register("modern_opt.addons")
class MultiOptimizer(Composite):
    """Trains groups of weights, each with an optimizer of its own.

    Args:
        optimizers: Keras 3 optimizers. Each does its own clipping, within its group.
        groups: For each of them, keys of which one occurs in the path of each of its weights, as `"/head/"` does.
            A weight goes to the first group that has it. One that is in no group does not train.
        learning_rate: A factor on all their rates, for callbacks and schedules.
        **kwargs: The arguments of `keras.optimizers.Optimizer`, apart from `weight_decay`.

    Reference: Howard and Ruder 2018, arXiv:1801.06146, "discriminative fine-tuning".
    """

    config_keys = ("groups",)

    def __init__(
        self,
        optimizers: Sequence[keras.Optimizer],
        groups: Sequence[Sequence[str]],
        learning_rate: Rate = 1.0,
        **kwargs: object,
    ) -> None:
        if kwargs.get("weight_decay") is not None:
            raise ValueError("Pass `weight_decay` to the optimizers inside MultiOptimizer.")
        if len(optimizers) != len(groups):
            raise ValueError(f"Each optimizer needs a group. Received: {len(optimizers)} and {len(groups)}")
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.drivers = [OptimizerWrapper(optimizer) for optimizer in optimizers]
        self.groups = [list(keys) for keys in groups]

    @property
    def inner_optimizers(self) -> list[keras.Optimizer]:
        """Under the name `optimizers`, Keras's callbacks would give all of them one rate."""
        return [driver.inner_optimizer for driver in self.drivers]

    def parts(self) -> list[OptimizerWrapper]:
        return self.drivers

    def _group_of(self, variable: Variable) -> int | None:
        found = (names.first_match(keys, variable, names.contains) is not None for keys in self.groups)
        return next((number for number, has_it in enumerate(found) if has_it), None)

    def _shares(self, variables: Sequence[Variable]) -> Iterator[tuple[OptimizerWrapper, list[int]]]:
        """Each optimizer that has any of `variables`, with their places."""
        numbers = [self._group_of(variable) for variable in variables]
        for number, driver in enumerate(self.drivers):
            if places := [place for place, found in enumerate(numbers) if found == number]:
                yield driver, places

    def trains(self, variable: Variable) -> bool:
        return self._group_of(variable) is not None

    def build(self, variables: Sequence[Variable]) -> None:
        if self.built:
            return
        names.warn_of_unused("groups", [key for keys in self.groups for key in keys], variables, names.contains)
        super().build(variables)
        for driver, places in self._shares(variables):
            driver.build([variables[place] for place in places])

    def slots_of(self, variable: Variable) -> dict[str, Variable]:
        number = self._group_of(variable)
        return {} if number is None else keras_private.slots_of(self.drivers[number], variable)

    def clip(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        has_limits = any(getattr(self, kind) for kind in gradients.CLIPPERS)
        clipped = dict(enumerate(super().clip(grads, variables) if has_limits else grads))
        for driver, places in self._shares(variables):
            own = driver.clip([clipped[place] for place in places], [variables[place] for place in places])
            clipped.update(zip(places, own, strict=True))
        return list(clipped.values())

    def update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        for driver, places in self._shares(variables):
            rate = driver.learning_rate * learning_rate
            driver.update([grads[place] for place in places], [variables[place] for place in places], rate)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"optimizers": keras.saving.serialize_keras_object(self.inner_optimizers)}
