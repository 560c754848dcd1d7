"""Rebuilds a saved optimizer, and puts its state back the way its own Keras would have."""

import copy
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.bert import WarmUp
from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.optimizer_spec import MAY_BE_SCHEDULES, OptimizerSpec, clips_each_tensor
from legacy_opt.files.training.optimizers import RECORDS, Generation
from legacy_opt.files.training.slots import is_idle
from legacy_opt.files.training.state import COUNTER, PRODUCT, OptimizerState
from legacy_opt.files.weights.weight import Weight
from legacy_opt.loading.user_code import UserCode
from legacy_opt.optimizers import lookup, scaled_ftrl
from legacy_opt.optimizers.base import Optimizer
from legacy_opt.optimizers.builtin import BuiltIn
from legacy_opt.optimizers.multiplier import LearningRateMultiplier
from legacy_opt.optimizers.nadam import momentum_product

K = tf_private.backend


def _settings(spec: OptimizerSpec, code: UserCode) -> Settings:
    def resolve(key: str, value: object) -> object:
        if not (isinstance(value, dict) and key in MAY_BE_SCHEDULES):
            return copy.deepcopy(value)
        if code.supplied.has(value["class_name"]):
            return code.find(value["class_name"]).from_config(dict(arguments_of(value)))
        return tf_keras.optimizers.schedules.deserialize(value, {"WarmUp": WarmUp}, use_legacy_format=True)

    return {key: resolve(key, value) for key, value in spec.settings.items() if value is not None}


def create(spec: OptimizerSpec, origin: Origin, code: UserCode) -> Any:
    if spec.is_among(code.supplied.optimizers):
        return _create_from_code(spec, code)
    cls, settings = pkgutil.resolve_name(spec.record.runs_as), _settings(spec, code)
    if spec.generation is Generation.GET_UPDATES:
        return _create_get_updates(cls, spec, settings, origin, code)
    if spec.name == "LossScaleOptimizer" and spec.inner:
        if not settings["dynamic"]:
            settings["dynamic_growth_steps"] = None
        return cls(create(spec.inner, origin, code), **settings)
    if spec.generation is Generation.KERAS_211:
        excluded = settings.pop("exclude_from_weight_decay", None)
        optimizer = cls(jit_compile=False, **settings)
        optimizer.exclude_from_weight_decay(var_names=excluded)
        return optimizer
    return _create_v2(scaled_ftrl.Ftrl if spec.scaled_its_linear_slot(origin) else cls, spec, settings, origin, code)


def _create_from_code(spec: OptimizerSpec, code: UserCode) -> Any:
    """The user's class, or a known wrapper around one, reads its own config."""
    name = spec.saved["class_name"]
    with tf_keras.utils.custom_object_scope(code.objects):
        if code.supplied.has(name):
            cls = code.find(name)
        elif (spec.generation, spec.name) in RECORDS and spec.record.is_wrapper:
            cls = pkgutil.resolve_name(spec.record.runs_as)
        else:
            cls = lookup.find_class(name)
        config = copy.deepcopy(spec.saved["config"])
        optimizer = cls.from_config(config) if hasattr(cls, "from_config") else code.instantiate(name, config)
    tf_private.let_steps_return_nothing(optimizer)
    return optimizer


def _create_get_updates(cls: Any, spec: OptimizerSpec, settings: Settings, origin: Origin, code: UserCode) -> Any:
    if inner := spec.inner:
        if cls is LearningRateMultiplier:  # It takes a class.
            return cls(lambda: create(inner, origin, code), **settings)
        return cls(create(inner, origin, code), **settings)
    # A built-in takes the name of the rate as a sign of the release, whose layout of state it then follows.
    if not (issubclass(cls, BuiltIn) and "learning_rate" in spec.saved["config"]):
        settings["lr"] = settings.pop("learning_rate")
    if not settings.get("decay"):  # Not every class has it.
        settings.pop("decay", None)
    optimizer = cls(**settings)
    clip_as(origin, optimizer)
    return optimizer


EARLY_EPSILON = 1e-8


def by_name(name: str, origin: Origin) -> object:
    """The optimizer that `compile` made of a name."""
    if not origin.has(changes.OPTIMIZER_V2):
        optimizer = lookup.get(name)
        clip_as(origin, optimizer)
        if origin.has(changes.EPSILON_IS_SMALLER_BY_DEFAULT) and "epsilon" in vars(optimizer):
            optimizer.epsilon = EARLY_EPSILON
        return optimizer
    if name.lower() == "adagrad" and origin.has(changes.ADAGRAD_BY_NAME_STARTS_AT_ZERO):
        return tf_keras.optimizers.legacy.Adagrad(initial_accumulator_value=0.0)
    return tf_keras.optimizers.get(name, use_legacy_optimizer=not origin.has(changes.KERAS_211_OPTIMIZERS))


def clip_as(origin: Origin, optimizer: Optimizer) -> None:
    """Give a `get_updates` optimizer the clipping of `origin`."""
    if clips_each_tensor(origin):
        optimizer.clips_each_tensor = True
    keeps_rows = {"clipnorm": changes.CLIP_BY_NORM_KEEPS_ROWS, "clipvalue": changes.CLIP_BY_VALUE_KEEPS_ROWS}
    optimizer.sums_rows_before = tuple(limit for limit, change in keeps_rows.items() if not origin.has(change))


def _create_v2(cls: Any, spec: OptimizerSpec, settings: Settings, origin: Origin, code: UserCode) -> Any:
    if spec.ignored_its_clipping(origin):
        settings = {key: value for key, value in settings.items() if key not in ("clipnorm", "clipvalue")}
    elif {"clipnorm", "clipvalue"} <= settings.keys() and not origin.has(changes.CLIPS_VALUES_FIRST):
        return _norm_first(create(_without_clipping(spec), origin, code), settings["clipnorm"], settings["clipvalue"])
    if spec.members:
        groups = [{"optimizer": create(member, origin, code), "weights": names} for member, names in spec.members]
        return cls(optimizer_specs=groups)
    if not settings.get("global_clipnorm") and "global_clipnorm" not in spec.limits_of_zero:
        settings.pop("global_clipnorm", None)
    if spec.inner:
        settings["optimizer"] = create(spec.inner, origin, code)
    return cls(**settings)


def _without_clipping(spec: OptimizerSpec) -> OptimizerSpec:
    spec = copy.copy(spec)
    spec.settings = {key: value for key, value in spec.settings.items() if key not in ("clipnorm", "clipvalue")}
    return spec


def _norm_first(optimizer: Any, clipnorm: float, clipvalue: float) -> Any:
    """Before TensorFlow 2.4, the norm was clipped before the values."""

    def clip(pairs: Any) -> Any:
        return [(tf.clip_by_value(tf.clip_by_norm(g, clipnorm), -clipvalue, clipvalue), v) for g, v in pairs]

    config = optimizer.get_config
    optimizer.gradient_transformers = [clip]
    optimizer.get_config = lambda: {
        **{k: v for k, v in config().items() if k != "gradient_transformers"},
        "clipnorm": clipnorm,
        "clipvalue": clipvalue,
    }
    return optimizer


def restore_listed(optimizer: Any, state: OptimizerState) -> None:
    """Restore the state of an optimizer whose `get_updates` has run."""
    if len(state.listed) > 1 or (state.listed and len(optimizer.weights) == 1):
        try:
            optimizer.set_weights([array.read() for array in state.listed])
        except ValueError as error:
            raise MigrationError(
                f"The saved state does not fit {type(optimizer).__name__}: it has {len(optimizer.weights)} arrays, "
                f"and the file has {len(state.listed)}, or their shapes differ.",
                "Check that the code is the version that saved the file, "
                "or leave the optimizer out with --no-optimizer.",
            ) from error
    if COUNTER in state.scalars:
        K.set_value(optimizer.iterations, state.scalars[COUNTER].read())


def restore(
    optimizer: Any,
    spec: OptimizerSpec,
    state: OptimizerState,
    variables: Mapping[Weight, tf.Variable],
    params: Sequence[tf.Variable],
) -> None:
    """Restore the state of an optimizer that applies gradients."""
    trained = set(map(id, params))  # Only the code of a custom layer tells which of its weights are frozen.
    state = replace(state, slots=[slot for slot in state.slots if id(variables[slot.weight]) in trained])
    if isinstance(optimizer, tf.compat.v1.train.Optimizer):
        _restore_tf_train(optimizer, state, variables, params)
        return
    scaled = spec.name == "LossScaleOptimizer"
    inner = optimizer.inner_optimizer if scaled else optimizer
    values = [(inner.iterations, np.asarray(state.steps or 0))]
    if isinstance(inner, tf_keras.optimizers.Optimizer):
        tf_private.build_once(inner, params)
        slots = [variable for variable in inner.variables if variable is not inner.iterations]
        if len(state.listed) > 1:
            if [tuple(slot.shape) for slot in slots] != [array.shape for array in state.listed[1:]]:
                raise MigrationError(
                    f"The saved state does not fit {spec}.", "Leave the optimizer out with --no-optimizer."
                )
            values += [(slot, array.read()) for slot, array in zip(slots, state.listed[1:], strict=True)]
    else:
        tf_private.create_slots(inner, params)
        if state.listed:
            restore_listed(inner, state)
        kept = [slot for slot in state.slots if not _is_left_over(slot.name, spec)]
        values += [(_slot(inner, variables[weight], name), array.read()) for weight, name, array in kept]
    core = getattr(inner, "inner_optimizer", inner)
    if (product := tf_private.momentum_product(core)) is not None:
        values.append((product, _momentum_product(spec.core, state, len(params))))
        tf_private.resume_product_counter(core, state.steps or 0)
    scale = tf_private.loss_scale_variables(optimizer) if scaled else {}
    values += [(variable, state.scalars[name].read()) for name, variable in scale.items() if name in state.scalars]
    K.batch_set_value(values)


def _restore_tf_train(
    optimizer: tf.compat.v1.train.Optimizer,
    state: OptimizerState,
    variables: Mapping[Weight, tf.Variable],
    params: Sequence[tf.Variable],
) -> None:
    tf_private.create_slots_of_tf_train(optimizer, params)
    values = [(_slot(optimizer, variables[weight], name), array.read()) for weight, name, array in state.slots]
    for name, variable in tf_private.shared_state_of_tf_train(optimizer).items():
        if name in state.scalars:
            values.append((variable, state.scalars[name].read()))
        elif state.slots:
            raise MigrationError(
                f"The file lacks `{name}` of {type(optimizer).__name__}.", "Check the class in --optimizer."
            )
    K.batch_set_value(values)


def _is_left_over(name: str, spec: OptimizerSpec) -> bool:
    """Whether it is the slot of a momentum that was set to zero. An SGD that is made with none has no such slot."""
    return name == "momentum" and not spec.unknown and is_idle(name, spec)


def _slot(optimizer: Any, variable: tf.Variable, name: str) -> tf.Variable:
    for holder in (optimizer, getattr(optimizer, "inner_optimizer", optimizer)):
        if name in holder.get_slot_names():
            return holder.get_slot(variable, name)
    raise MigrationError(
        f"The file holds the slot {name!r}, which {type(optimizer).__name__} does not have with these settings.",
        "Check the class and the config in --optimizer.",
    )


def _momentum_product(spec: OptimizerSpec, state: OptimizerState, weight_count: int) -> np.ndarray:
    if PRODUCT in state.scalars:
        return state.scalars[PRODUCT].read()
    beta_1 = spec.settings["beta_1"]
    if spec.generation is Generation.KERAS_211:  # Its traced step multiplied it once for each weight.
        return np.asarray(momentum_product(state.steps or 0, beta_1, 1.0) ** weight_count)
    speed = spec.settings["decay" if spec.unknown else "schedule_decay"]  # The user's subclass keeps the stored key.
    return np.asarray(momentum_product(state.steps or 0, beta_1, speed))
