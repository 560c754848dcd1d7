"""Puts stored optimizer state into a Keras 3 optimizer, by weight and role."""

from collections.abc import Sequence
from typing import Any

import keras

from legacy_opt.errors import MigrationError
from legacy_opt.files.source import OptimizerState, Weight
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from migration import keras_private
from migration.rules import slots
from migration.rules.slots import Slot
from modern_opt.core import keras_private as optimizer_private


def chain(optimizer: Any) -> list[Any]:
    """`optimizer`, then each that it wraps."""
    inner = getattr(optimizer, "inner_optimizer", None)
    return [optimizer, *(chain(inner) if inner is not None else ())]


def stored_slots(spec: OptimizerSpec, state: OptimizerState, weights: Sequence[Weight]) -> list[Slot]:
    """`weights` are those that have slots, in the order in which the old optimizer had them."""
    position = {weight: index for index, weight in enumerate(weights)}
    named = [
        Slot(position[weight], slots.slot_name(name, spec), array)
        for weight, name, array in state.slots
        if weight in position
    ]
    arrays = slots.split_scalars(spec, state.listed)[1]
    listed = slots.by_position(spec, arrays, [weight.array.shape for weight in weights]) if arrays else []
    if listed is None:
        raise MigrationError(
            f"The {len(arrays)} stored arrays do not fit {spec} on the {len(weights)} trainable weights.",
            "Check the config in --optimizer, if you gave one, or convert the model alone with --no-optimizer.",
        )
    return named + listed


def assign_slots(
    optimizer: Any, spec: OptimizerSpec, found: Sequence[Slot], variables: Sequence[Any], *, exact: bool = True
) -> list[str]:
    """Returns the names of the slots that have no place. With `exact`, that is an error."""
    homeless = []
    for slot in found:
        target = optimizer_private.slots_of(optimizer, variables[slot.weight]).get(slot.name)
        if target is not None:
            target.assign(slot.array.read())
        elif not slots.is_idle(slot.name, spec):
            homeless.append(slot.name)
    if homeless and exact:
        raise MigrationError(
            f"The state has the slot {homeless[0]!r}, "
            f"which {type(optimizer).__name__} does not have with these settings.",
            "Check the optimizer's class and config.",
        )
    return list(dict.fromkeys(homeless))


def assign_scalars(optimizer: Any, spec: OptimizerSpec, state: OptimizerState, weight_count: int) -> None:
    steps = state.steps or 0
    if steps >= 2**31:
        raise MigrationError(
            f"The step counter, {steps}, does not fit Keras 3's 32 bits.", "Convert with --no-optimizer."
        )
    for part in chain(optimizer):
        if isinstance(part, keras.optimizers.LossScaleOptimizer):
            for name, variable in keras_private.scale_variables(part).items():
                if name in state.scalars:
                    variable.assign(state.scalars[name].read().astype(variable.dtype))
        else:
            optimizer_private.counter_of(part).assign(steps)
        if (product := optimizer_private.momentum_product_of(part)) is not None:
            product.assign(slots.nadam_product(spec, state, weight_count))
