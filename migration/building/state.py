"""Puts stored optimizer state into a Keras 3 optimizer, by weight and role."""

from collections.abc import Collection, Sequence

import keras

from legacy_opt.errors import MigrationError
from legacy_opt.files.training.optimizers import EMA
from migration import keras_private
from migration.rules.state import NewState
from modern_opt.core import keras_private as optimizer_private


def chain(optimizer: keras.Optimizer) -> list[keras.Optimizer]:
    """`optimizer`, then each that it wraps."""
    inner = getattr(optimizer, "inner_optimizer", None)
    return [optimizer] if inner is None else [optimizer, *chain(inner)]


def assign_state(
    optimizer: keras.Optimizer,
    state: NewState,
    variables: Sequence[keras.Variable],
    only: Collection[str] | None = None,
) -> None:
    """`variables` are those that the slots refer to. `only` names the slots that an inexact optimizer takes."""
    for variable in variables:
        # Keras 3 fills the average in its first step. Past that step, the zeros would end up in the weights.
        if (average := optimizer_private.slots_of(optimizer, variable).get(EMA.name)) is not None:
            average.assign(variable)
    for slot in state.slots:
        if only is not None and slot.name not in only:
            continue
        target = optimizer_private.slots_of(optimizer, variables[slot.weight]).get(slot.name)
        if target is None:
            raise MigrationError(
                f"The state has the slot {slot.name!r}, "
                f"which {type(optimizer).__name__} does not have with these settings.",
                "Check the optimizer's class and config.",
            )
        target.assign(slot.array.read())
    for part in chain(optimizer):
        if isinstance(part, keras.optimizers.LossScaleOptimizer):
            for name, variable in keras_private.scale_variables(part).items():
                if name in state.scalars:
                    variable.assign(state.scalars[name].read().astype(variable.dtype))
        else:
            optimizer_private.counter_of(part).assign(state.steps)
        product = optimizer_private.momentum_product_of(part)
        if product is not None and state.product is not None:
            product.assign(state.product)
