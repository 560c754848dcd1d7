"""Converts optimizer objects that are in memory, and their state."""

import warnings
import weakref
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Array, OptimizerState
from legacy_opt.files.training.optimizer_spec import OptimizerSpec, describe_optimizer
from legacy_opt.files.training.optimizers import DEFAULTS, Generation
from legacy_opt.files.training.settings import check_types
from legacy_opt.optimizers.eager import EagerAdapter
from migration.building import state
from migration.building.objects import Maker
from migration.building.weights import unique_tails
from migration.rules import slots
from migration.rules.optimizers import Setting, rewrite_optimizer
from migration.rules.slots import Slot
from modern_opt.core import keras_private as optimizer_private

K = tf_private.backend
_LIBRARIES = ("legacy_opt", "tf_keras")
_ORIGINS = {
    Generation.GET_UPDATES: Origin("2.2.4", None),
    Generation.TF_TRAIN: Origin("2.2.4-tf", (1, 13)),
    Generation.V2: Origin("2.10.0", (2, 10)),
    Generation.KERAS_211: Origin("2.15.0", (2, 15)),
}
_made_from: weakref.WeakKeyDictionary[Any, OptimizerSpec] = weakref.WeakKeyDictionary()


def _parts(old: Any) -> list[Any]:
    inner = next(
        (vars(old)[name] for name in ("optimizer", "_optimizer", "inner_optimizer") if name in vars(old)), None
    )
    return [old, *(_parts(inner) if inner is not None else ())]


def describe(old: Any) -> tuple[OptimizerSpec, Origin]:
    """Of an optimizer object, or of a config."""
    remedy = "`migration.lift` runs any get_updates optimizer under Keras 3."
    if isinstance(old, keras.optimizers.Optimizer):
        raise MigrationError(f"{type(old).__name__} is a Keras 3 optimizer already.")
    parts = _parts(old) if hasattr(old, "get_config") else []
    if foreign := [
        type(part).__name__
        for part in parts
        if not type(part).__module__.startswith(_LIBRARIES) and not isinstance(part, EagerAdapter)
    ]:
        raise MigrationError(f"{foreign[0]} is not an optimizer that keras-migrate knows.", remedy)
    saved = {"class_name": tf_keras.utils.get_registered_name(type(old)), "config": old.get_config()} if parts else old
    spec = describe_optimizer(plain_config({"class_name": saved} if isinstance(saved, str) else saved))
    if spec.obstacle(lambda name: False):
        raise MigrationError(str(spec.obstacle(lambda name: False)).partition(" The model")[0], remedy)
    for part in spec.chain:
        check_types(part)
    per_tensor = any(getattr(part, "clips_each_tensor", False) for part in parts)
    return spec, _ORIGINS[Generation.TF_TRAIN if per_tensor else spec.generation]


def _is_table(variable: Any) -> bool:
    return str(variable.name).removesuffix(":0").rpartition("/")[2] == "embeddings"


def convert_optimizer(old: Any, variables: Sequence[Any] | None) -> keras.optimizers.Optimizer:
    spec, origin = describe(old)
    tables = [
        f"{tail}:0"
        for tail, variable in zip(unique_tails(variables or ()), variables or (), strict=True)
        if _is_table(variable)
    ]
    with tf_private.outside_graph_mode():
        new = Maker().make(rewrite_optimizer(spec, Setting(origin, tables=tables)))
    _made_from[new] = spec
    return new


def _state_of(old: Any, spec: OptimizerSpec, variables: Sequence[Any]) -> tuple[OptimizerState, list[Slot]]:
    old = _parts(old)[1] if spec.name == "LossScaleOptimizer" or isinstance(old, EagerAdapter) else old
    core = _parts(old)[-1]
    scalars = {
        "iterations": old.iterations,
        "momentum_cache": getattr(core, "m_schedule", tf_private.momentum_product(core)),
    }
    found = OptimizerState(
        scalars={name: Array.holding(name, K.get_value(value)) for name, value in scalars.items() if value is not None}
    )
    if spec.generation is not Generation.V2:
        values = old.get_weights() if spec.generation is Generation.GET_UPDATES else K.batch_get_value(old.variables)
        found.listed = [Array.holding("", value) for value in values]
        return found, []
    holders = [(part, name) for part in _parts(old) for name in part.get_slot_names()]
    try:
        stored = [
            (index, name, part.get_slot(variable, name))
            for index, variable in enumerate(variables)
            for part, name in holders
        ]
    except KeyError as error:
        raise MigrationError(
            f"{spec} has no slots for one of `old_variables`.", "Pass the weights that it trained."
        ) from error
    return found, [
        Slot(index, slots.slot_name(name, spec), Array.holding(name, K.get_value(slot))) for index, name, slot in stored
    ]


def _likely_specs(new: Any) -> list[OptimizerSpec]:
    """A bare list does not say which generation wrote it."""
    core = state.chain(new)[-1]
    name, config = type(core).__name__, core.get_config()
    specs = [
        OptimizerSpec(name, generation, known[name], {})
        for generation, known in DEFAULTS.items()
        if name in known and generation is not Generation.TF_TRAIN
    ]
    for spec in specs:
        spec.settings = {key: config.get(key, default) for key, default in spec.settings.items()}
    return specs


def _listed_slots(
    specs: Sequence[OptimizerSpec], found: OptimizerState, shapes: Sequence[tuple[int, ...]]
) -> tuple[OptimizerSpec, list[Slot]]:
    readings = []
    for spec in specs:
        arrays = slots.split_scalars(spec, found.listed)[1]
        if (placed := slots.by_position(spec, arrays, shapes) if arrays else []) is not None:
            readings.append((spec, placed))
    if not readings:
        raise MigrationError(
            f"The {len(found.listed)} arrays do not fit this optimizer on these {len(shapes)} variables.",
            "Pass the variables that it trained, in its order.",
        )
    if any(
        {slot for slot in placed if not slots.is_idle(slot.name, spec)}
        != {slot for slot in readings[0][1] if not slots.is_idle(slot.name, spec)}
        for spec, placed in readings
    ):
        raise MigrationError(
            "The list fits the layouts of several Keras generations.",
            "Make `new` with `convert_optimizer`, from the old config.",
        )
    return readings[0]


def transfer_state(old: Any, new: Any, old_variables: Sequence[Any] | None, new_variables: Sequence[Any]) -> None:
    shapes = [tuple(variable.shape) for variable in new_variables]
    if old_variables is not None and [tuple(variable.shape) for variable in old_variables] != shapes:
        raise MigrationError(
            "`old_variables` and `new_variables` differ in number or in shape.",
            "Pass the same weights, in the same order.",
        )
    named: list[Slot]
    if isinstance(old, list | tuple):
        specs = [_made_from[new]] if new in _made_from else _likely_specs(new)
        found, named = OptimizerState(listed=[Array.holding("", np.asarray(value)) for value in old]), []
    else:
        specs = [describe(old)[0]]
        found, named = _state_of(old, specs[0], old_variables or ())
    with tf_private.outside_graph_mode():
        if not new.built:
            new.build(list(new_variables))
        core = state.chain(new)[-1]
        with_slots = [variable for variable in new_variables if optimizer_private.knows(core, variable)]
        spec, listed = _listed_slots(specs, found, [tuple(variable.shape) for variable in with_slots])
        state.assign_slots(new, spec, named, new_variables)
        state.assign_slots(new, spec, listed, with_slots)
        state.assign_scalars(new, spec, found, len(with_slots))
    if found.steps is None and spec.core.settings.get("decay"):
        warnings.warn("The list has no step counter, which `decay` needs. Set `new.iterations` yourself.", stacklevel=3)
    if (
        any(map(_is_table, new_variables))
        and type(new).__module__.startswith("keras.")
        and type(core).__name__ != "SGD"
    ):
        warnings.warn(
            "The stock class is not exact for an Embedding. Use `convert_optimizer(old, new_variables)`.", stacklevel=3
        )
