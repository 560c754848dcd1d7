"""Models that compile, train and save as in an era, however old code came by them."""

import functools
from collections.abc import Callable

import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.origin import STAMP, Origin
from legacy_opt.loading import changed_layers
from legacy_opt.loading.old_model import OldModel, adopt
from legacy_opt.loading.user_code import is_from_a_library
from legacy_opt.old_code.imitation.layers import StandsFor

_KERAS_1_ARGUMENTS = {"input": "inputs", "output": "outputs"}


@functools.cache
def _habits(origin: Origin) -> type:
    # A subclass gets its config back as the arguments of its constructor.
    return type("Habits", (OldModel,), {"origin": origin, "stamps_its_config": False})


class _StandsForModel(StandsFor):
    """A subclass derives from tf_keras's class itself, whose bases tf_keras rewrites. Its own methods come first."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, object]) -> type:
        if "stands_for" in namespace:
            return super().__new__(cls, name, bases, namespace)
        real = [vars(base).get("replaced_by", (base,)) for base in bases]
        return type(name, tuple(base for group in real for base in group), namespace)


@functools.cache
def old_model(stock: type, origin: Origin) -> type:
    """`Model` or `Sequential`."""

    def new(cls: type, *args: object, **kwargs: object) -> tf_keras.Model:
        return adopt(stock(*args, **{_KERAS_1_ARGUMENTS.get(key, key): value for key, value in kwargs.items()}), origin)

    def from_config(config: dict[str, object], custom_objects: dict[str, object] | None = None) -> tf_keras.Model:
        plain = {key: value for key, value in config.items() if key != STAMP} if isinstance(config, dict) else config
        return adopt(stock.from_config(plain, custom_objects), origin)  # type: ignore[attr-defined]

    namespace = {"stands_for": stock, "replaced_by": (_habits(origin), stock), "__new__": new}
    return _StandsForModel(stock.__name__, (stock,), namespace | {"from_config": staticmethod(from_config)})


def returning_old_models(
    origin: Origin, class_of_then: Callable[[type], type], function: Callable[..., object]
) -> Callable[..., object]:
    """`function` of tf_keras. Where it makes a model, that has the layers and the habits of `origin`."""

    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        classes = {name: class_of_then(getattr(tf_keras.layers, name)) for name in changed_layers.classes_for(origin)}
        with tf_private.finding_layers_as(classes):
            made = function(*args, **kwargs)
        is_plain = hasattr(made, "compile") and is_from_a_library(type(made)) and not isinstance(made, OldModel)
        return adopt(made, origin) if is_plain else made

    return call
