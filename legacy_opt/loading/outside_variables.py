"""Variables that the user's code reads, and that are no weights of the model. No file holds their values."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import FunctionType, MethodType, ModuleType

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.config import blockers, catalog, functions, lambda_masks
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.training.optimizer_spec import MAY_BE_SCHEDULES
from legacy_opt.loading.habits import closure_of, functions_in, globals_in, names_in, sets_a_flag
from legacy_opt.loading.user_code import UserCode, is_a_layer, is_from_a_library

K = tf_private.backend
Named = tuple[str, object]
_CROSSENTROPY = re.compile(r"(binary|(sparse_?)?categorical)_?crossentropy", re.IGNORECASE)
_ASSIGNS = re.compile(r"(batch_)?set_value|assign(_add|_sub)?|update(_add|_sub)?|moving_average_update")


def _used_by(function: FunctionType) -> Iterator[Named]:
    names = list(names_in(function.__code__))
    yield from closure_of(function)
    yield from (("an argument", value) for value in function.__defaults__ or ())
    for name in globals_in(function.__code__):
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType):
            yield from ((attribute, vars(value).get(attribute)) for attribute in names)
        else:
            yield name, value


def _parts(name: str, value: object) -> Iterable[Named]:
    match value:
        case Mapping():
            return [(name, item) for item in value.values()]
        case list() | tuple():
            return [(name, item) for item in value]
        case functools.partial():
            return [(name, (value.func, value.args)), *value.keywords.items()]
        case MethodType():
            return [(name, value.__self__), (name, value.__func__)]
        case property():
            return [(name, value.fget)]
        case staticmethod() | classmethod():
            return [(name, value.__func__)]
        case _ if is_from_a_library(value) or isinstance(value, ModuleType):
            return []
        case FunctionType():
            return _used_by(value)
        case type():
            return [*vars(value).items(), (name, value.__bases__)]
    return [*getattr(value, "__dict__", {}).items(), (name, type(value))]


def _holds_state(value: object) -> bool:
    return isinstance(value, tf.Variable) or is_a_layer(type(value))


def reached_from(roots: Iterable[object]) -> Iterator[Named]:
    """All that the user's functions and classes can read, each with a name for it."""
    pending, seen = [("", root) for root in roots], {}
    attributes: list[Named] = []
    named = {"__call__", "__getitem__", "__getattr__"}
    while pending:
        name, value = pending.pop()
        if id(value) not in seen:
            seen[id(value)] = value
            yield name, value
            if isinstance(value, FunctionType):
                named.update(names_in(value.__code__))
            if _is_a_plain_object(value):
                attributes += _attributes_of(value)
            elif not _holds_state(value):
                pending += _parts(name, value)
        if not pending:
            pending = [(key, item) for key, item in attributes if key in named and id(item) not in seen]


def _is_a_plain_object(value: object) -> bool:
    """Only what the code names of it counts. An agent holds its model, which the loss among its methods never reads."""
    classes = type(value).__mro__[:-1]
    return bool(classes) and not (isinstance(value, Mapping) or any(map(is_from_a_library, classes)))


def _attributes_of(value: object) -> list[Named]:
    return [item for owner in (value, *type(value).__mro__[:-1]) for item in getattr(owner, "__dict__", {}).items()]


def own_functions(reached: Iterable[Named]) -> list[FunctionType]:
    return [value for _, value in reached if isinstance(value, FunctionType) and not is_from_a_library(value)]


def names_reached_from(roots: Iterable[object]) -> set[str]:
    """The globals and attributes that these functions and classes name, and the user's others that they can call."""
    return {name for function in own_functions(reached_from(roots)) for name in names_in(function.__code__)}


def crossentropies(roots: Sequence[object]) -> set[str]:
    """The names of those of Keras that they reach, as functions, classes or objects."""
    known = [value for _, value in reached_from(roots) if is_from_a_library(value)]
    classes = {(value if isinstance(value, type) else type(value)).__name__ for value in known}
    return {name for name in names_reached_from(roots) | classes if _CROSSENTROPY.fullmatch(name)}


def passes_logits(roots: Iterable[object]) -> bool:
    """Whether they reach a loss object that has `from_logits=True`, or a function that may say so in a call."""

    def says_so(value: object) -> bool:
        if isinstance(value, FunctionType) and not is_from_a_library(value):
            return sets_a_flag(value.__code__, "from_logits")
        return (
            isinstance(value, tf_keras.losses.Loss)
            and is_from_a_library(value)
            and value.get_config().get("from_logits")
        )

    return any(says_so(value) for _, value in reached_from(roots))


def reads_a_models_tensor(objective: object) -> bool:
    """As the loss of many a VAE does, which closes over the mean and the variance that the encoder gives."""
    values = (value for _, value in reached_from([objective]))
    return any(tf.is_tensor(value) and K.is_keras_tensor(value) for value in values)


def in_use(source: Source, code: UserCode) -> list[object]:
    supplied = code.supplied
    names = [foreign.name for foreign in blockers.foreign_names(source.model) if not foreign.is_initializer]
    lambdas = [layer for layer in source.model.walk() if layer.kind == "Lambda"]
    names += filter(None, (functions.supplied_function(layer, supplied) for layer in lambdas))
    names += filter(None, (lambda_masks.supplied_function(layer, supplied) for layer in lambdas))
    if compiled := source.objectives:
        names += [loss.name for loss in compiled.losses if loss]
        names += [metric.name for metric in compiled.all_metrics]
    names += [part.name for part in source.optimizer.chain] if source.optimizer else []
    names += map(catalog.object_name, schedules_of(source))
    return [code.find(name) for name in dict.fromkeys(names) if supplied.has(name)]


def schedules_of(source: Source) -> list[Settings]:
    parts = source.optimizer.chain if source.optimizer else ()
    return [value for part in parts for key in MAY_BE_SCHEDULES if isinstance(value := part.settings.get(key), dict)]


def made_with_the_code(source: Source, code: UserCode) -> list[tf.Variable]:
    """Those that existed before the model, such as a loss's class weights, or the network of a perceptual loss."""
    found = [value for _, value in reached_from(in_use(source, code)) if _holds_state(value)]
    variables = [weight for value in found for weight in getattr(value, "weights", [value])]
    return list({id(variable): variable for variable in variables}.values())


def _is_in_config(layer: tf_keras.layers.Layer, variable: tf.Variable) -> bool:
    """Whether the layer's config follows the variable, so that the file had its last value."""
    value = K.get_value(variable)
    try:
        before = repr(layer.get_config())
        K.set_value(variable, value == 0)
        return repr(layer.get_config()) != before
    except NotImplementedError:
        return False
    finally:
        K.set_value(variable, value)


def gaps(source: Source, code: UserCode, model: tf_keras.Model) -> list[Problem]:
    """A gap for each that holds one number. Old code kept constant arrays in variables, but numbers to change them."""
    weights = {id(weight) for weight in model.weights}

    def is_a_setting(value: object) -> bool:
        return isinstance(value, tf.Variable) and value.shape.num_elements() == 1 and id(value) not in weights

    found = [(name, value) for name, value in reached_from(in_use(source, code)) if is_a_setting(value)]
    found += [
        (f"{layer.name}.{name}", value)
        for layer in tf_private.all_layers(model)
        if not is_from_a_library(type(layer)) and not isinstance(layer, tf_keras.Model | tf_keras.metrics.Metric)
        for name, value in vars(layer).items()
        if is_a_setting(value) and not _is_in_config(layer, value)
    ]
    return [_starts_again(name, variable) for name, variable in found]


def _starts_again(name: str, variable: tf.Variable) -> Problem:
    return Problem(
        f"Your code reads the variable `{name}`, which is no weight, so no file holds its last value. "
        f"It starts at {K.get_value(variable).item():.6g} again.",
        "If a callback changed it, start it at the value that it had reached. If none did, make it a plain number.",
    )


def of_an_object(made: object, saved: Settings) -> Iterator[Problem]:
    """Likewise for a loss, a regularizer or a schedule. A variable that starts from its config is a mere setting."""
    given = [value for value in saved.values() if isinstance(value, int | float)]
    for name, value in getattr(made, "__dict__", {}).items():
        is_a_number = isinstance(value, tf.Variable) and value.shape.num_elements() == 1
        if is_a_number and not np.isclose(K.get_value(value).item(), given).any():
            yield _starts_again(f"{type(made).__name__}.{name}", value)


def assigned_arrays(code: UserCode, reached: Sequence[Named]) -> Iterator[Problem]:
    """Variables with several numbers that some function of the user's names together with an assignment."""
    bodies = [body for top in code.top_levels for body in functions_in(top.code)]
    assigned = {name for body in bodies if any(map(_ASSIGNS.fullmatch, body.co_names)) for name in body.co_names}
    for name, value in reached:
        if name in assigned and isinstance(value, tf.Variable) and value.shape.num_elements() != 1:
            yield Problem(
                f"Your code assigns to the variable `{name}`, which is no weight, so no file holds its last values.",
                "Start it at the values that it had reached, if you have them.",
            )
