"""What goes into a Keras 3 optimizer of the state that an old one stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files.training import slots
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.training.slots import PlacedSlot
from legacy_opt.files.training.state import PRODUCT, OptimizerState
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight

_STEPS_TO_UNDERFLOW = 100_000


@dataclass
class NewState:
    """The state under Keras 3's names.

    Attributes:
        product: The running product of momenta, for an optimizer that keeps one.
        scalars: The other named values, such as a loss scale.
    """

    slots: list[PlacedSlot]
    steps: int
    product: float | None = None
    scalars: dict[str, Array] = field(default_factory=dict)


def place_slots(spec: OptimizerSpec, state: OptimizerState, weights: Sequence[Weight]) -> list[PlacedSlot]:
    """`weights` are those that have slots, in the order in which the old optimizer had them."""
    listed = slots.by_position(spec, state.listed, [weight.array.shape for weight in weights])
    if listed is None:
        count = len(slots.split_scalars(spec, state.listed)[1])
        raise MigrationError(
            f"The {count} stored arrays do not fit {spec} on the {len(weights)} trainable weights.",
            "Check the config in --optimizer, if you gave one, or convert the model alone with --no-optimizer.",
        )
    position = {weight: index for index, weight in enumerate(weights)}
    named = [slot for slot in state.slots if slot.weight in position]
    return [PlacedSlot(position[weight], slots.new_name(name, spec), array) for weight, name, array in named] + listed


def new_state(spec: OptimizerSpec, state: OptimizerState, placed: Sequence[PlacedSlot], weight_count: int) -> NewState:
    """Refuses what the exact Keras 3 optimizer has no place for, and leaves out what no step depends on."""
    steps, used = state.steps or 0, slots.used_slots(spec)
    if steps >= 2**31:
        raise MigrationError(
            f"The step counter, {steps}, does not fit Keras 3's 32 bits.", "Convert with --no-optimizer."
        )
    for slot in placed:
        if slot.name not in used and not slots.is_idle(slot.name, spec):
            raise MigrationError(
                f"The state has the slot {slot.name!r}, which {spec} does not have with these settings.",
                "Check the optimizer's class and config.",
            )
    product = momentum_product(spec, state, weight_count) if spec.core.record.keeps_product else None
    return NewState([slot for slot in placed if slot.name in used], steps, product, state.scalars)


def momentum_product(spec: OptimizerSpec, state: OptimizerState, weight_count: int) -> float:
    """The product as stored, or else recomputed from the counter."""
    core, listed = spec.core, slots.split_scalars(spec, state.listed)[0][1:]
    if stored := state.scalars.get(PRODUCT, next(iter(listed), None)):
        return float(stored.read())
    steps = 1 + np.arange(min(state.steps or 0, _STEPS_TO_UNDERFLOW))
    speed = core.settings.get("schedule_decay", 1.0)
    product = float(np.prod(core.settings["beta_1"] * (1 - 0.96 ** (speed * steps) / 2)))
    return product**weight_count if core.generation is Generation.KERAS_211 else product
