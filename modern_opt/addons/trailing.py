"""Wrappers that keep a second, slowly following copy of the weights."""

from collections.abc import Sequence
from typing import Any, ClassVar

from keras import ops

from modern_opt.core.execution import for_each_variable, snapshot
from modern_opt.core.keras_private import knows
from modern_opt.core.types import Tensor, Variable
from modern_opt.wrappers.wrapper import OptimizerWrapper


class TrailingWrapper(OptimizerWrapper):
    """Calls `follow` for each weight and its copy after the inner optimizer's step."""

    slot_name: ClassVar[str]

    def follow(self, variable: Variable, copy: Variable, done: Tensor) -> None:
        raise NotImplementedError

    def slot_values(self) -> dict[str, float]:
        return {self.slot_name: 0.0}

    def copy_slots(self) -> tuple[str, ...]:
        return (self.slot_name,)

    def update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        # The copy starts at the first step, since weights may be loaded after `build`.
        def start(variable: Variable, _: Any, done: Tensor) -> None:
            copy = self.slots_of(variable)[self.slot_name]
            self.assign(copy, ops.where(ops.equal(done, 0), *map(ops.convert_to_tensor, (variable, copy))))

        def follow(variable: Variable, _: Any, done: Tensor) -> None:
            self.follow(variable, self.slots_of(variable)[self.slot_name], done)

        done, nothing = snapshot(self.iterations), [None] * len(variables)
        for_each_variable(start, variables, nothing, done)
        super().update(grads, variables, learning_rate)
        for_each_variable(follow, variables, nothing, done)


class Averaging(TrailingWrapper):
    """The copy is an average, which can take the place of the weights."""

    slot_name = "average"

    def assign_average_vars(self, variables: Sequence[Variable]) -> None:
        """Overwrite each trained weight among `variables` with its average."""
        if not self.built or not int(ops.convert_to_numpy(self.iterations)):
            return  # Before the first step, the average is the weight.
        for variable in variables:
            if knows(self, variable):
                variable.assign(self.slots_of(variable)[self.slot_name])
