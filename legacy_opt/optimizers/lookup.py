"""Finding `get_updates` optimizers by name or config."""

from collections.abc import Mapping
from typing import Any

import tf_keras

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


def find_built_in(name: str) -> Any:
    return next(cls for cls in (*BUILT_INS, AdaBound) if cls.__name__ == name)


def find_class(name: str, custom_objects: Mapping[str, Any] | None = None) -> Any:
    """The class called `name` in any letter case, since wrappers saved it in lower case."""
    with tf_keras.utils.custom_object_scope(dict(custom_objects or {})):
        if isinstance(exact := tf_keras.utils.get_registered_object(name), type) and hasattr(exact, "get_updates"):
            return exact
    offered = [*(custom_objects or {}).values(), *tf_keras.utils.get_custom_objects().values()]
    for cls in (*offered, *BUILT_INS, AdaBound, *_descendants(Optimizer)):
        if isinstance(cls, type) and issubclass(cls, Optimizer) and cls.__name__.lower() == name.lower():
            return cls
    raise ValueError(f"Unknown optimizer {name!r}. Pass its class in `custom_objects`, or its source as `code`.")


def _descendants(cls: type) -> list[type]:
    """Newest first, so that a class that was defined again wins."""
    children: list[type] = cls.__subclasses__()
    return [found for child in reversed(children) for found in (child, *_descendants(child))]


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
