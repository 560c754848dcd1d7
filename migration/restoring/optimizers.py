"""Puts the state in a file into an optimizer that the user made."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import keras
import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files.training import slots
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.training.slots import PlacedSlot
from legacy_opt.files.training.state import COUNTER, OptimizerState
from legacy_opt.files.weights.array import Array
from migration.building import state as building
from migration.optimizer_objects import likely_specs
from migration.reporting.restoration import Restored
from migration.rules.state import NewState, new_state


class Stored(NamedTuple):
    """An optimizer in a file.

    Attributes:
        variables: The new ones for the weights that it trained, in its order.
        named: The slots whose weight the file states. The others are in `state.listed`.
    """

    generation: Generation
    state: OptimizerState
    variables: Sequence[keras.Variable]
    named: Sequence[PlacedSlot] = ()


def plan(stored: Stored, optimizer: keras.Optimizer) -> NewState:
    """Changes nothing yet."""
    name = type(building.chain(optimizer)[-1]).__name__
    generation = Generation.V2 if stored.generation is Generation.TF_TRAIN else stored.generation
    shapes = [tuple(variable.shape) for variable in stored.variables]
    for spec in (spec for spec in likely_specs(optimizer) if spec.generation is generation):
        listed = slots.by_position(spec, stored.state.listed, shapes)
        named = [slot._replace(name=slots.new_name(slot.name, spec)) for slot in stored.named]
        if listed is not None and _is_complete(spec, [*named, *listed]):
            return new_state(spec, stored.state, [*named, *listed], len(shapes))
    raise MigrationError(
        f"The stored state does not fit this {name} on the {len(shapes)} weights that train.",
        "Make it of the old one's class, with its settings, and freeze the same layers. Nothing has been changed.",
    )


def _is_complete(spec: OptimizerSpec, placed: Sequence[PlacedSlot]) -> bool:
    return not placed or slots.used_slots(spec) <= {slot.name for slot in placed}


def assign(stored: Stored, state: NewState, optimizer: keras.Optimizer, name: str) -> Iterator[Restored]:
    if not optimizer.built:
        optimizer.build(list(stored.variables))
    building.assign_state(optimizer, state, stored.variables)
    for slot in state.slots:
        target = f"{name}: {slot.name} of {stored.variables[slot.weight].path}"
        yield Restored(slot.array.name, target, slot.array.shape, "slot")
    if counter := stored.state.counter:
        yield Restored(counter.name or COUNTER, f"{name}: iterations", (), "role")
    rate = stored.state.scalars.get("learning_rate")
    if rate and isinstance(building.chain(optimizer)[-1].get_config()["learning_rate"], float):
        optimizer.learning_rate = float(rate.read())
        yield Restored(rate.name, f"{name}: learning_rate", (), "role")


def other_settings(stored: Stored, optimizer: keras.Optimizer, name: str) -> Iterator[str]:
    """An OptimizerV2 kept its settings in a checkpoint, and they overruled those of the constructor."""
    config = building.chain(optimizer)[-1].get_config()
    for key, array in stored.state.scalars.items():
        ours = config.get(key, 0.0 if key == "decay" else None)
        if key != "learning_rate" and isinstance(ours, int | float) and not _is_close(array, ours):
            yield f"The old {name} had {key}={float(array.read()):g}, and this one has {ours:g}."


def _is_close(array: Array, value: float) -> bool:
    return bool(np.asarray(value, array.dtype) == array.read())
