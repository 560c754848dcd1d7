"""Finding `get_updates` optimizers by name or config."""

from collections.abc import Mapping
from typing import Any

import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.optimizers.adabound import AdaBound
from legacy_opt.optimizers.adadelta import Adadelta
from legacy_opt.optimizers.adagrad import Adagrad
from legacy_opt.optimizers.adam import Adam
from legacy_opt.optimizers.adamax import Adamax
from legacy_opt.optimizers.base import Optimizer
from legacy_opt.optimizers.nadam import Nadam
from legacy_opt.optimizers.rmsprop import RMSprop
from legacy_opt.optimizers.sgd import SGD

BUILT_INS = (SGD, RMSprop, Adagrad, Adadelta, Adam, Adamax, Nadam)


def find_class(name: str, custom_objects: Mapping[str, Any] | None = None) -> Any:
    """The class called `name` in any letter case, since wrappers saved it in lower case.

    What the caller offers comes first, then the built-in classes, then a subclass that is alone in having the name.
    """
    offered = {**tf_keras.utils.get_custom_objects(), **tf_private.custom_objects_in_scope(), **(custom_objects or {})}
    if isinstance(offered.get(name), type) and hasattr(offered[name], "get_updates"):
        return offered[name]
    for cls in (*reversed(offered.values()), *BUILT_INS, AdaBound):
        if isinstance(cls, type) and issubclass(cls, Optimizer) and cls.__name__.lower() == name.lower():
            return cls
    defined = [cls for cls in subclasses_of(Optimizer) if cls.__name__.lower() == name.lower()]
    if len(defined) == 1:
        return defined[0]
    cause = f"{len(defined)} optimizer classes are called {name!r}." if defined else f"Unknown optimizer {name!r}."
    raise MigrationError(cause, "Pass its class in `custom_objects`, or its source as `code`.")


def subclasses_of(root: type) -> set[type]:
    """The classes below `root` that this process has defined, at any depth."""
    found: set[type] = set()
    pending = [root]
    while pending:
        fresh: set[type] = set(type.__subclasses__(pending.pop())) - found
        found |= fresh
        pending += fresh
    return found


def serialize(optimizer: Any) -> dict[str, Any]:
    return {"class_name": type(optimizer).__name__, "config": optimizer.get_config()}


def deserialize(config: Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Any:
    with tf_keras.utils.custom_object_scope(dict(custom_objects or {})):
        return find_class(config["class_name"], custom_objects).from_config(dict(config["config"]))


def get(identifier: Any) -> Any:
    """An optimizer from a name, a config or itself, as `keras.optimizers.get` gave it."""
    if isinstance(identifier, str):
        return find_class(identifier)()
    if isinstance(identifier, Mapping):
        return deserialize(identifier)
    return identifier if isinstance(identifier, Optimizer) else tf_keras.optimizers.get(identifier)
