"""The names that TensorFlow 1 and 2 both have, often with other arguments or results.

An era is a guess from the looks of code. So while that code runs for a file, the file's release decides at each call.
"""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType

import tensorflow as tf

from legacy_opt import old_functions, running_release, tf_private
from legacy_opt.files import changes
from legacy_opt.old_code.era import Era
from legacy_opt.old_code.proxy import Proxy

Function = Callable[..., tf.Tensor]
_WITH_LOGITS = (
    "sigmoid_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits",
    "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
)
_signature = functools.cache(inspect.signature)


def _takes(function: Function, args: tuple[object, ...], kwargs: dict[str, object]) -> bool:
    try:
        _signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _of_either(first: Function, second: Function, era: Era) -> Function:
    @tf_private.without_autograph
    @functools.wraps(first if era.is_tf1 else second)
    def call(*args: object, **kwargs: object) -> tf.Tensor:
        origin = running_release.running()
        is_second = not era.is_tf1 if origin is None else origin.has(changes.TF2_FUNCTIONS)
        likely, other = (second, first) if is_second else (first, second)
        # Arguments that only the other version takes show that the call was written for that one.
        is_ported = not _takes(likely, args, kwargs) and _takes(other, args, kwargs)
        return (other if is_ported else likely)(*args, **kwargs)

    return call


def _logits_first(function: Function) -> Function:
    def call(logits: tf.Tensor, *args: object, **kwargs: object) -> tf.Tensor:
        given = dict(zip(("labels", "pos_weight"), args, strict=False)) | kwargs
        return function(logits=logits, **{"labels" if key == "targets" else key: value for key, value in given.items()})

    return call


def _seeding_initializers(set_seed: Function) -> Function:
    @functools.wraps(set_seed)
    def call(seed: int | None) -> None:
        set_seed(seed)
        tf_private.seed_initializers(seed)

    return call


def _as_changed_within_a_version(name: str, function: Function, era: Era) -> Function:
    if name in ("set_seed", "set_random_seed") and not era.tf_keras.has(changes.INITIALIZERS_REPEAT_THEMSELVES):
        return _seeding_initializers(function)
    if name in _WITH_LOGITS:
        change, then = changes.LOGITS_COME_FIRST, _logits_first(function)
    elif name == "per_image_standardization":
        change, then = changes.STANDARDIZATION_KEEPS_DTYPE, old_functions.standardize_in_own_dtype
    else:
        return function
    return functools.wraps(function)(running_release.by_release(change, then, function, lambda: era.keras.has(change)))


class BothVersions(Proxy):
    """A module of TensorFlow with the names of both versions. Classes and constants are those of `era`."""

    def __init__(self, name: str, first: ModuleType, second: ModuleType, era: Era, /, **own: object) -> None:
        super().__init__(name, *((first, second) if era.is_tf1 else (second, first)))
        vars(self).update(own, __versions__=(first, second, era))

    def __getattr__(self, name: str) -> object:
        found = super().__getattr__(name)
        if name.startswith("__"):
            return found
        first, second, era = vars(self)["__versions__"]
        pair = getattr(first, name, None), getattr(second, name, None)
        if pair[0] is not pair[1] and isinstance(pair[0], ModuleType) and isinstance(pair[1], ModuleType):
            found = BothVersions(f"{self.__name__}.{name}", pair[0], pair[1], era)
        elif pair[0] is not pair[1] and inspect.isfunction(pair[0]) and inspect.isfunction(pair[1]):
            found = _of_either(pair[0], pair[1], era)
        vars(self)[name] = _as_changed_within_a_version(name, found, era)
        return vars(self)[name]
