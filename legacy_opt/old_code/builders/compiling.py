"""From the arguments of `compile` to the training config that a file would have held."""

import contextlib
import inspect
import json
import math
from collections.abc import Iterator, Mapping
from types import FunctionType

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras.optimizers.schedules import LearningRateSchedule

from legacy_opt import tf_private
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Findings, Option, Problem
from legacy_opt.files.training.built_objectives import OBJECTIVES
from legacy_opt.files.training.objectives import Objective
from legacy_opt.files.unsaved_arguments import is_saved
from legacy_opt.loading.lost_arguments import IN_KEYWORDS
from legacy_opt.loading.user_code import defaults_of, is_an_optimizer, is_constant, is_from_a_library, library_base

_PLAIN = ("loss_weights", "sample_weight_mode")


def training_config(arguments: Mapping[str, object], objects: dict[str, object], findings: Findings) -> Settings:
    """The user's own losses and metrics are added to `objects`, under the names that the config gives them."""
    config: Settings = {key: _stored(arguments.get(key), objects) for key in OBJECTIVES}
    config |= {key: arguments.get(key) for key in _PLAIN}
    if any(map(tf.is_tensor, tf.nest.flatten(config["loss_weights"]))):
        cause = "The code's `loss_weights` are variables. They keep the values that it starts them with."
        findings.gap(Problem(cause, "If training changed them, write their last values there.", training_only=True))
        config["loss_weights"] = tf.nest.map_structure(tf_keras.backend.get_value, config["loss_weights"])
    optimizer = arguments["optimizer"]
    if hasattr(optimizer, "get_config"):
        findings.gap(*_not_in_the_config(optimizer))
        return config | {"optimizer_config": optimizer_config(optimizer)}
    cause = f"The code's optimizer, a {type(optimizer).__name__}, does not tell its settings."
    findings.gap(Problem(cause, "Give them with --optimizer.", (Option.OPTIMIZER,), training_only=True))
    return config


def saved_form(objective: object) -> Objective:
    """One of the user's losses or metrics, as a whole model's file has it."""
    if isinstance(objective, tf_keras.losses.Loss | tf_keras.metrics.Metric):
        # A script that saved only weights never called `get_config`. Without one, a file's own settings apply.
        with contextlib.suppress(Exception):
            text = json.dumps(objective.get_config(), default=lambda array: array.tolist())
            return Objective(type(objective).__name__, json.loads(text))
    return Objective(getattr(objective, "__name__", type(objective).__name__))


def optimizer_config(optimizer: tf_keras.optimizers.Optimizer) -> Settings:
    return {"class_name": tf_keras.utils.get_registered_name(type(optimizer)), "config": optimizer.get_config()}


def _not_in_the_config(optimizer: tf_keras.optimizers.Optimizer) -> Iterator[Problem]:
    """The optimizer and its schedules are made anew from their configs."""
    for part in _parts(optimizer):
        name, saved = type(part).__name__, part.get_config()
        if getattr(part, "gradient_transformers", None):
            yield Problem(f"The `gradient_transformers` of {name} are left out.", training_only=True)
        if "get_gradients" in vars(part):
            yield Problem(f"The `get_gradients` that the code gives {name} is left out.", training_only=True)
        if tf_private.spares_weights_from_decay(part):
            cause = f"The code's call of `exclude_from_weight_decay` is left out, so {name} decays every weight."
            remedy = 'Remove it. For AdamW, add "exclude_from_weight_decay": [patterns] to a config in --optimizer.'
            yield Problem(cause, remedy, training_only=True)
        for key, value, default in _settings(part):
            if not is_saved(key, saved) and is_constant(value) and _differ(value, default):
                cause = f"`get_config` of {name} leaves out {key}={value!r}, so that becomes {default!r}."
                yield Problem(cause, "Make that value its default.", training_only=True)


def _settings(part: tf_keras.optimizers.Optimizer) -> Iterator[tuple[str, object, object]]:
    """The name, the value and the default of each, including those that only its built-in base class would save."""
    own = defaults_of(type(part))
    yield from ((key, vars(part).get(key, default), default) for key, default in own.items())
    base = library_base(type(part))
    if base is type(part) or not is_an_optimizer(base):
        return
    try:
        of_the_base = base.get_config(part)  # type: ignore[attr-defined]
    except AttributeError:  # Many a wrapper never calls the constructor of its base, and so has none of its settings.
        return
    defaults = IN_KEYWORDS | {key: found.default for key, found in inspect.signature(base).parameters.items()}
    for key in sorted(of_the_base.keys() & defaults.keys() - own.keys() - {"name"}):
        yield key, np.asarray(of_the_base[key]).tolist(), defaults[key]


def _differ(value: object, default: object) -> bool:
    """A setting may have been kept in float32."""
    if isinstance(value, float) and isinstance(default, float):
        return not math.isclose(value, default, rel_tol=1e-6)
    return value != default


def _parts(optimizer: tf_keras.optimizers.Optimizer) -> Iterator[tf_keras.optimizers.Optimizer]:
    """It, and the optimizers and schedules inside it."""
    pending, seen = [optimizer], set()
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            pending += part.values()
        elif id(part) not in seen and (is_an_optimizer(part) or isinstance(part, LearningRateSchedule)):
            seen.add(id(part))
            pending += vars(part).values()
            if hasattr(part, "get_config"):
                yield part


def _stored(value: object, objects: dict[str, object]) -> object:
    if isinstance(value, list | tuple):
        return [_stored(item, objects) for item in value]
    if isinstance(value, dict):
        return {key: _stored(item, objects) for key, item in value.items()}
    if not callable(value):
        return value
    if is_from_a_library(value) and isinstance(value, FunctionType):
        return value.__name__
    if is_from_a_library(value) and hasattr(value, "get_config") and is_from_a_library(getattr(value, "_fn", None)):
        return {"class_name": type(value).__name__, "config": value.get_config()}
    name = getattr(value, "__name__", None) or getattr(value, "name", None) or type(value).__name__
    while objects.setdefault(name, value) is not value:  # Closures share their name.
        name += "_"
    return name
