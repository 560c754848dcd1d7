"""Rebuilds a saved optimizer, and puts its state back the way its own Keras would have."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import addons, tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import OptimizerState, Weight
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.old_code.user_code import UserCode
from legacy_opt.optimizers import lookup
from legacy_opt.optimizers.adamw import AdamW
from legacy_opt.optimizers.lars import LARSOptimizer
from legacy_opt.optimizers.multiplier import LearningRateMultiplier
from legacy_opt.optimizers.nadam import momentum_product
from legacy_opt.optimizers.rescaling import ClippedOptimizer, NormalizedOptimizer

K = tf_private.backend
_WRAPPERS = {"NormalizedOptimizer": NormalizedOptimizer, "ClippedOptimizer": ClippedOptimizer}
_OWN_V2 = {"AdamW": AdamW, "LARSOptimizer": LARSOptimizer}


def is_users(spec: OptimizerSpec, code: UserCode) -> bool:
    return spec.is_among(code.supplied.optimizers)


def gap(spec: OptimizerSpec, code: UserCode) -> str | None:
    """Why the optimizer cannot be rebuilt, if it cannot."""
    return None if is_users(spec, code) else spec.obstacle(code.supplied.has)


def _settings(spec: OptimizerSpec, code: UserCode) -> dict[str, Any]:
    def resolve(key: str, value: Any) -> Any:
        if not (isinstance(value, dict) and key in ("learning_rate", "weight_decay")):
            return copy.deepcopy(value)
        name = catalog.object_name(value)
        cls = code.find(name) if code.supplied.has(name) else getattr(tf_keras.optimizers.schedules, name)
        return cls.from_config(dict(value["config"]))

    return {key: resolve(key, value) for key, value in spec.settings.items() if value is not None}


def create(spec: OptimizerSpec, origin: Origin, code: UserCode) -> Any:
    if is_users(spec, code):
        with tf_keras.utils.custom_object_scope(code.objects):
            name = spec.saved["class_name"]
            cls = code.find(name) if code.supplied.has(name) else _WRAPPERS.get(name) or lookup.find_class(name)
            return cls.from_config(copy.deepcopy(spec.saved["config"]))
    settings = _settings(spec, code)
    if spec.generation is Generation.GET_UPDATES:
        return _create_get_updates(spec, settings, origin, code)
    if spec.name == "LossScaleOptimizer" and spec.inner:
        settings["dynamic_growth_steps"] = settings["dynamic_growth_steps"] if settings["dynamic"] else None
        return tf_keras.mixed_precision.LossScaleOptimizer(create(spec.inner, origin, code), **settings)
    if spec.generation is Generation.KERAS_211:
        excluded = settings.pop("exclude_from_weight_decay", None)
        optimizer = getattr(tf_keras.optimizers, spec.name)(jit_compile=False, **settings)
        optimizer.exclude_from_weight_decay(var_names=excluded)
        return optimizer
    return _create_v2(spec, settings, origin, code)


def _create_get_updates(spec: OptimizerSpec, settings: dict[str, Any], origin: Origin, code: UserCode) -> Any:
    if spec.inner and spec.name in _WRAPPERS:
        return _WRAPPERS[spec.name](create(spec.inner, origin, code), **settings)
    if spec.inner:
        return LearningRateMultiplier(lambda: create(spec.inner, origin, code), **settings)
    if "learning_rate" not in spec.saved["config"] or spec.name == "AdaBound":
        settings["lr"] = settings.pop("learning_rate")
    if spec.name in ("AdaBound", "Nadam") and not settings.get("decay"):
        settings.pop("decay", None)
    optimizer = lookup.find_built_in(spec.name)(**settings)
    if origin.has(changes.CLIPNORM_IS_PER_TENSOR):
        optimizer.clips_each_tensor = True
    return optimizer


def _create_v2(spec: OptimizerSpec, settings: dict[str, Any], origin: Origin, code: UserCode) -> Any:
    if origin.has(changes.IGNORES_CLIPPING) and not spec.given_by_user:
        for key in ("clipnorm", "clipvalue"):  # Saved, but never applied.
            settings.pop(key, None)
    elif {"clipnorm", "clipvalue"} <= settings.keys() and not origin.has(changes.CLIPS_VALUES_FIRST):
        return _norm_first(create(_without_clipping(spec), origin, code), settings["clipnorm"], settings["clipvalue"])
    if spec.inner:
        settings["optimizer"] = create(spec.inner, origin, code)
    if spec.name == "Nadam":
        settings["schedule_decay"] = settings.pop("decay")
    if spec.name.startswith("Addons>"):
        return getattr(addons, spec.name.removeprefix("Addons>"))(**settings)
    return (_OWN_V2.get(spec.name) or getattr(tf_keras.optimizers.legacy, spec.name))(**settings)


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
    """For an optimizer whose `get_updates` has run."""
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
    if "iterations" in state.scalars:
        K.set_value(optimizer.iterations, state.scalars["iterations"].read())


def restore(
    optimizer: Any,
    spec: OptimizerSpec,
    state: OptimizerState,
    variables: Mapping[Weight, tf.Variable],
    params: Sequence[tf.Variable],
) -> None:
    """For an OptimizerV2 or a Keras 2.11 optimizer."""
    scaled = spec.name == "LossScaleOptimizer"
    inner = optimizer.inner_optimizer if scaled else optimizer
    values = [(inner.iterations, np.asarray(state.steps or 0))]
    if spec.generation is Generation.KERAS_211 and not isinstance(inner, tf_keras.optimizers.legacy.Optimizer):
        inner.build(list(params))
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
        values += [(_slot(inner, variables[weight], name), array.read()) for weight, name, array in state.slots]
    core = getattr(inner, "inner_optimizer", inner)
    if (product := tf_private.momentum_product(core)) is not None:
        values.append((product, _nadam_product(spec.core, state, len(params))))
        tf_private.resume_product_counter(core, state.steps or 0)
    scale = tf_private.loss_scale_variables(optimizer) if scaled else {}
    values += [(variable, state.scalars[name].read()) for name, variable in scale.items() if name in state.scalars]
    K.batch_set_value(values)


def _slot(optimizer: Any, variable: tf.Variable, name: str) -> tf.Variable:
    for holder in (optimizer, getattr(optimizer, "inner_optimizer", optimizer)):
        if name in holder.get_slot_names():
            return holder.get_slot(variable, name)
    raise MigrationError(
        f"The file holds the slot {name!r}, which {type(optimizer).__name__} does not have with these settings.",
        "Check the class and the config in --optimizer.",
    )


def _nadam_product(spec: OptimizerSpec, state: OptimizerState, weight_count: int) -> np.ndarray:
    if "momentum_cache" in state.scalars:
        return state.scalars["momentum_cache"].read()
    is_v2 = spec.generation is Generation.V2
    product = momentum_product(state.steps or 0, spec.settings["beta_1"], spec.settings["decay"] if is_v2 else 1.0)
    # Keras 2.11's traced step multiplied it once for each weight.
    return np.asarray(product if is_v2 else product**weight_count)
