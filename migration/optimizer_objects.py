"""Converts optimizer objects that are in memory, and their state."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import NOTHING
from legacy_opt.files.training import slots
from legacy_opt.files.training.optimizer_spec import OptimizerSpec, check_types, describe_optimizer
from legacy_opt.files.training.optimizers import Generation, records_named
from legacy_opt.files.training.slots import PlacedSlot
from legacy_opt.files.training.state import COUNTER, PRODUCT, OptimizerState
from legacy_opt.files.weights.array import Array
from legacy_opt.optimizers.base import Optimizer
from legacy_opt.optimizers.eager import EagerAdapter
from migration.building import state
from migration.building.objects import ObjectBuilder
from migration.building.weights import unique_tails
from migration.rules.optimizers import Context, rewrite_optimizer
from migration.rules.state import new_state
from modern_opt.core import keras_private as optimizer_private

K = tf_private.backend
_LIBRARIES = ("legacy_opt", "tf_keras")
_ORIGINS = {
    Generation.TF_TRAIN: Origin("2.2.4-tf", (1, 13)),
    Generation.V2: Origin("2.10.0", (2, 10)),
    Generation.KERAS_211: Origin("2.15.0", (2, 15)),
}


def _parts(old: Any) -> list[Any]:
    inner = next(
        (vars(old)[name] for name in ("optimizer", "_optimizer", "inner_optimizer") if name in vars(old)), None
    )
    return [old, *(_parts(inner) if inner is not None else ())]


def describe(old: Any) -> tuple[OptimizerSpec, Origin]:
    """Describe an optimizer object or a config, and name a release that it could be from."""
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
    if obstacle := spec.obstacle(NOTHING):
        raise MigrationError(obstacle.cause, remedy)
    check_types(spec)
    if spec.generation is not Generation.GET_UPDATES:
        return spec, _ORIGINS[spec.generation]
    summed = getattr(parts[-1], "sums_rows_before", ()) if parts else Optimizer.sums_rows_before
    below = (1, 12) if "clipnorm" in summed else (1, 13) if summed else (1, 15)
    per_tensor = any(getattr(part, "clips_each_tensor", False) for part in parts)
    return spec, Origin("2.2.4-tf", below) if per_tensor else Origin("2.2.4", None, runs_on=below)


def _is_table(variable: Any) -> bool:
    return str(variable.name).removesuffix(":0").rpartition("/")[2] == "embeddings"


def convert_optimizer(old: Any, variables: Sequence[Any] | None) -> keras.optimizers.Optimizer:
    spec, origin = describe(old)
    _report_what_stays_behind(spec.core, _parts(old)[-1] if hasattr(old, "get_config") else None)
    tables = [
        f"{tail}:0"
        for tail, variable in zip(unique_tails(variables or ()), variables or (), strict=True)
        if _is_table(variable)
    ]
    with tf_private.outside_graph_mode():
        new = ObjectBuilder().make(rewrite_optimizer(spec, Context(origin, tables=tables)))
    # These tell `transfer_state` the order of a bare list.
    new.converted_from = (spec, *(() if hasattr(old, "get_config") else _other_generations(spec)))
    return new


def _report_what_stays_behind(spec: OptimizerSpec, old: object) -> None:
    """Settings that no Keras 3 config holds."""
    clips_twice = spec.settings.get("clipnorm") and spec.settings.get("clipvalue")  # `legacy_opt` needs one for that.
    if getattr(old, "gradient_transformers", None) and not clips_twice:
        warnings.warn(
            f"The `gradient_transformers` of {spec} are not carried over. "
            "Put them in `transform_gradients` of a `modern_opt.OptimizerWrapper`.",
            stacklevel=4,
        )
    decays = spec.generation is Generation.KERAS_211 and spec.settings.get("weight_decay")
    if decays and (spec.settings.pop("exclude_from_weight_decay", None) or tf_private.spares_weights_from_decay(old)):
        warnings.warn(
            f"{spec} excluded weights from its decay, which is not carried over. "
            "Call `exclude_from_weight_decay` on the new optimizer before it is built.",
            stacklevel=4,
        )


def _other_generations(spec: OptimizerSpec) -> list[OptimizerSpec]:
    """What else the config may describe. One that was written by hand may bear no mark of its generation."""
    readings = [describe_optimizer(spec.saved, assumed) for assumed in Generation if assumed is not Generation.TF_TRAIN]
    return [other for other in readings if other.generation is not spec.generation and not other.unknown]


def _state_of(old: Any, spec: OptimizerSpec, variables: Sequence[Any]) -> tuple[OptimizerState, list[PlacedSlot]]:
    is_scaled = spec.name == "LossScaleOptimizer"
    scale = tf_private.loss_scale_variables(old) if is_scaled else {}
    old = _parts(old)[1] if is_scaled or isinstance(old, EagerAdapter) else old
    core = _parts(old)[-1]
    scalars = {
        COUNTER: old.iterations,
        PRODUCT: getattr(core, "m_schedule", tf_private.momentum_product(core)),
        **scale,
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
        PlacedSlot(index, slots.new_name(name, spec), Array.holding(name, K.get_value(slot)))
        for index, name, slot in stored
    ]


def likely_specs(new: keras.Optimizer) -> list[OptimizerSpec]:
    """The old optimizers that `new` may continue. A bare list does not say which generation wrote it."""
    if hasattr(new, "converted_from"):
        return list(new.converted_from)
    parts = state.chain(new)
    core, config = parts[-1], parts[-1].get_config()
    specs = [
        OptimizerSpec(
            record.name, record.generation, {key: config.get(key, value) for key, value in record.defaults.items()}, {}
        )
        for record in records_named(type(core).__name__)
        if record.generation is not Generation.TF_TRAIN
    ]
    if any(part.use_ema for part in parts):  # The old one may have kept the averages too.
        latest = [spec for spec in specs if spec.generation is Generation.KERAS_211]
        specs += [replace(spec, settings=spec.settings | {"use_ema": True}) for spec in latest]
    return specs


def _in_built_order(
    old: tf_keras.optimizers.Optimizer, old_variables: Sequence[tf.Variable], new_variables: Sequence[keras.Variable]
) -> list[keras.Variable]:
    """`new_variables`, in the order in which `old` lists the slots of their old counterparts."""
    if isinstance(old, EagerAdapter):
        positions = {id(variable): place for place, variable in enumerate(old.params)}
        places = [positions.get(id(variable)) for variable in old_variables]
    else:
        places = [tf_private.position_of(old, variable) for variable in old_variables]
    if None in places:
        raise MigrationError(
            f"{type(old).__name__} has no slots for one of `old_variables`.", "Pass the weights that it trained."
        )
    return [new_variables[index] for index in np.argsort(np.array(places))]


def _listed_slots(
    specs: Sequence[OptimizerSpec], found: OptimizerState, shapes: Sequence[tuple[int, ...]]
) -> tuple[OptimizerSpec, list[PlacedSlot]]:
    readings = [
        (spec, placed) for spec in specs if (placed := slots.by_position(spec, found.listed, shapes)) is not None
    ]
    if not readings:
        raise MigrationError(
            f"The {len(found.listed)} arrays do not fit this optimizer on these {len(shapes)} variables.",
            "Pass the variables that it trained, in its order.",
        )
    meanings = {frozenset(slot for slot in placed if not slots.is_idle(slot.name, spec)) for spec, placed in readings}
    if len(meanings) > 1:
        raise MigrationError(
            "The list fits the layouts of several Keras generations.",
            "Make `new` with `convert_optimizer`, from the old optimizer or from all of its `get_config()`.",
        )
    return readings[0]


def transfer_state(old: Any, new: Any, old_variables: Sequence[Any] | None, new_variables: Sequence[Any]) -> None:
    shapes = [tuple(variable.shape) for variable in new_variables]
    if old_variables is not None and [tuple(variable.shape) for variable in old_variables] != shapes:
        raise MigrationError(
            "`old_variables` and `new_variables` differ in number or in shape.",
            "Pass the same weights, in the same order.",
        )
    named: list[PlacedSlot]
    as_listed = new_variables
    if isinstance(old, list | tuple):
        specs = likely_specs(new)
        found, named = OptimizerState(listed=[Array.holding("", np.asarray(value)) for value in old]), []
    else:
        specs = [describe(old)[0]]
        found, named = _state_of(old, specs[0], old_variables or ())
        if specs[0].generation is Generation.KERAS_211 and old_variables and len(found.listed) > 1:
            as_listed = _in_built_order(_parts(old)[-1], old_variables, new_variables)
        elif isinstance(old, EagerAdapter) and old_variables:
            as_listed = _in_built_order(old, old_variables, new_variables)
    with tf_private.outside_graph_mode():
        if not new.built:
            new.build(list(new_variables))
        core = state.chain(new)[-1]
        with_slots = [variable for variable in as_listed if optimizer_private.knows(core, variable)]
        spec, listed = _listed_slots(specs, found, [tuple(variable.shape) for variable in with_slots])
        if isinstance(old, list | tuple) and hasattr(new, "converted_from") and spec is not specs[0]:
            raise MigrationError(
                f"The list is in the layout of {spec.generation}, but `new` continues {specs[0].generation}.",
                "Make `new` from the old optimizer, or from all of its `get_config()`.",
            )
        placed, variables = (named, new_variables) if named else (listed, with_slots)
        state.assign_state(new, new_state(spec, found, placed, len(with_slots)), variables)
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
