"""tf_keras's layers, with the arguments, defaults and habits of standalone Keras."""

import abc
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt import running_release, tf_private
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.loading import changed_layers, dropped_layers, unlisted
from legacy_opt.loading.user_code import is_from_a_library, named_in_own_methods
from legacy_opt.old_code.imitation import signatures
from legacy_opt.old_code.imitation.updates import assigning_pairs, without_pairs

# Keras 2 went on accepting these Keras 1 arguments.
_KERAS1_ARGUMENTS = {
    "init": "kernel_initializer", "border_mode": "padding", "subsample": "strides", "nb_filter": "filters",
    "filter_length": "kernel_size", "pool_length": "pool_size", "W_regularizer": "kernel_regularizer",
    "b_regularizer": "bias_regularizer", "W_constraint": "kernel_constraint", "output_dim": "units",
    "dropout_W": "dropout", "dropout_U": "recurrent_dropout", "inner_activation": "recurrent_activation",
    "bias": "use_bias", "p": "rate", "subsample_length": "strides", "stride": "strides",
}  # fmt: skip


class Shape(tuple[Any, ...]):
    """A tuple, as standalone Keras passed it, that also passes for a TensorShape."""

    def as_list(self) -> list[Any]:
        return list(self)


def _as_tuples(shapes: Any) -> Any:
    if isinstance(shapes, tf.TensorShape):
        return Shape(shapes.as_list()) if shapes.rank is not None else shapes
    return [_as_tuples(shape) for shape in shapes] if isinstance(shapes, list) else shapes


class StandsFor(abc.ABCMeta):
    """An instance of the tf_keras class counts as one of its stand-in."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return super().__instancecheck__(instance) or isinstance(instance, vars(cls).get("stands_for", ()))

    def __subclasscheck__(cls, subclass: type) -> bool:
        # `issubclass` would not end where the tf_keras class is abstract, since that asks its subclasses in turn.
        return super().__subclasscheck__(subclass) or vars(cls).get("stands_for") in subclass.__mro__


def _taking_tuples(method: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(method)(lambda self, input_shape: method(self, _as_tuples(input_shape)))


class _Weights(list[tf.Variable]):
    """Standalone Keras handed out the layer's own list, so that a variable could be appended to it."""

    def __init__(self, variables: Iterable[tf.Variable], store: Callable[[list[tf.Variable]], None]) -> None:
        super().__init__(variables)
        self._store = store

    def append(self, variable: tf.Variable) -> None:
        self.extend([variable])

    def extend(self, variables: Iterable[tf.Variable]) -> None:
        added = list(variables)
        super().extend(added)
        self._store(added)


def _settable(name: str, trainable: bool) -> property:
    def append(layer: tf_keras.layers.Layer, variables: list[tf.Variable]) -> None:
        tf_private.append_own_weights(layer, variables, trainable)
        unlisted.note_listed(layer, variables)

    def get(layer: tf_keras.layers.Layer) -> _Weights:
        return _Weights(getattr(tf_keras.layers.Layer, name).fget(layer), functools.partial(append, layer))

    def set_(layer: tf_keras.layers.Layer, variables: Iterable[tf.Variable]) -> None:
        given = list(variables)
        tf_private.add_own_weights(layer, given, trainable)
        unlisted.note_listed(layer, given)

    return property(get, set_)


def _old_defaults(name: str, origin: Origin) -> dict[str, Any]:
    defaults: dict[str, Any] = {"reset_after": False} if name in ("GRU", "GRUCell") else {}
    if name in ("LSTM", "GRU", "LSTMCell", "GRUCell") and not origin.has(changes.SIGMOID_GATES):
        defaults |= {"recurrent_activation": "hard_sigmoid", "implementation": 1}
    return defaults


@functools.cache
def changed_layer(stock: type, origin: Origin) -> type:
    """A class of tf_keras with the mathematics of `origin`, and its reading of the arguments."""
    changed = changed_layers.classes_for(origin).get(stock.__name__)
    changed = stock if changed in (None, changed_layers.ON_ANY_DEVICE.get(stock.__name__)) else changed
    if (changed := signatures.with_old_signature(changed, origin, stock)) is stock:
        return stock
    return StandsFor(stock.__name__, (changed,), {"stands_for": stock, "__module__": stock.__module__})


@functools.cache
def old_layer(stock: Any, origin: Origin) -> Any:
    """The stand-in for a layer class of tf_keras, before TensorFlow 2."""
    base: Any = changed_layers.classes_for(origin).get(stock.__name__, stock)

    def release() -> Origin:
        return running_release.running() or origin

    class Old(base, metaclass=StandsFor):
        stands_for = stock

        def __init_subclass__(cls, **kwargs: Any) -> None:
            super().__init_subclass__(**kwargs)
            for name in ("build", "compute_output_shape"):
                if name in vars(cls):
                    setattr(cls, name, _taking_tuples(vars(cls)[name]))
            if "call" in vars(cls):  # There was no AutoGraph.
                tf_private.without_autograph(vars(cls)["call"])
                if {"add_update", "updates"} & named_in_own_methods(cls):
                    cls.call = assigning_pairs(vars(cls)["call"])

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            masking = vars(self).get("_supports_masking", vars(self).get("supports_masking"))
            is_of_keras_2 = bool(kwargs.keys() & {"padding", "strides", "data_format"})
            if stock.__name__ != "Embedding" and stock is not tf_keras.layers.Layer:
                kwargs = {_KERAS1_ARGUMENTS.get(key, key): value for key, value in kwargs.items()}
            if (
                stock.__name__ == "Conv2D"
                and len(args) == 3
                and isinstance(args[2], int)
                and isinstance(args[1], int)
                and not is_of_keras_2
                and release().has(changes.TAKES_KERAS_1_KERNEL_SIZE)
            ):
                args = (args[0], args[1:])  # Convolution2D(32, 3, 3)
            _as_in(release(), type(self), kwargs)
            args, kwargs = signatures.as_meant(stock, origin, args, kwargs, **_old_defaults(stock.__name__, origin))
            super().__init__(*args, **kwargs)
            if masking:  # Old layers often set this before calling the base class.
                self.supports_masking = True
            if release().has(changes.LAYERS_LIST_CONSTRAINTS):
                self.constraints: object = {}

        def add_weight(self, *args: Any, **kwargs: Any) -> Any:
            if args and isinstance(args[0], tuple | list):  # Keras 2.0 took the shape first.
                args, kwargs = (), dict(zip(("shape", "initializer"), args, strict=False)) | kwargs
            return super().add_weight(*args, **kwargs)

        def add_loss(self, losses: object, inputs: object = None) -> None:
            super().add_loss(losses, inputs=inputs)

        def add_update(self, updates: object, inputs: object = None) -> None:
            super().add_update(without_pairs(updates) if release().standalone else updates)

        @property
        def activity_regularizer(self) -> object:
            """Code that applies it itself must get the plain one. Keras reads a private attribute."""
            penalty = super().activity_regularizer
            is_own = not (is_from_a_library(type(self)) or isinstance(self, tf_keras.layers.Wrapper))
            return penalty.original if is_own and isinstance(penalty, changed_layers.SummedOverBatch) else penalty

        @activity_regularizer.setter
        def activity_regularizer(self, given: object) -> None:
            base.activity_regularizer.fset(self, _activity_penalty(release(), given))

        def __setattr__(self, name: str, value: object) -> None:
            if isinstance(value, tf.Variable) and not is_from_a_library(type(self)):
                unlisted.note_assigned(self, value)
            if name == "updates":  # Keras 1 had no other way at first.
                self.add_update(value)
            elif name == "name":  # Standalone Keras had plain attributes for these two.
                tf_private.rename_layer(self, str(value))
            elif name != "dtype" or value != tf_private.backend.floatx():
                super().__setattr__(name, _as_assigned_in(release(), name, value))

    if stock is tf_keras.layers.Layer:
        Old.trainable_weights = _settable("trainable_weights", True)
        Old.non_trainable_weights = _settable("non_trainable_weights", False)
    Old.__name__ = Old.__qualname__ = stock.__name__
    Old.__module__ = stock.__module__  # `to_json` names it.
    return Old


class _FollowsFiles(StandsFor):
    """Makes the layer of the release whose file is being built, and gives the user's subclass that as its base."""

    stands_for: type
    is_tf1_code: bool

    def __call__(cls, *args: object, **kwargs: object) -> tf_keras.layers.Layer:
        origin = running_release.running()
        if origin and "stands_for" in vars(cls):
            is_tf2 = origin.has(changes.TENSORFLOW_2) and not origin.standalone
            return (changed_layer if is_tf2 else old_layer)(cls.stands_for, origin)(*args, **kwargs)
        if origin:
            _rebase(cls, origin)
        return super().__call__(*args, **kwargs)


def _rebase(subclass: type, origin: Origin) -> None:
    """Each import of the user's code has its own classes, so no other model notices."""

    def of_origin(base: type) -> type:
        if not (isinstance(base, _FollowsFiles) and "stands_for" in vars(base)):
            return base
        made = (old_layer if base.is_tf1_code else changed_layer)(base.stands_for, origin)
        return following_files(base.stands_for, made, base.is_tf1_code)

    for cls in subclass.__mro__:
        if (bases := tuple(map(of_origin, cls.__bases__))) != cls.__bases__:
            cls.__bases__ = bases


@functools.cache
def following_files(stock: type, guessed: type, is_tf1_code: bool) -> type:
    """The stand-in for `--code`, so that the layers in the user's are those of the file's release."""
    if stock.__name__ not in changed_layers.CHANGED | signatures.CHANGED:
        return guessed
    namespace = {"stands_for": stock, "is_tf1_code": is_tf1_code, "__module__": guessed.__module__}
    return _FollowsFiles(stock.__name__, (guessed,), namespace)


def _as_in(origin: Origin, cls: type, kwargs: dict[str, Any]) -> None:
    if not kwargs.get("name") and origin.has(changes.NAMES_COUNT_FROM_ONE):
        prefix = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", cls.__name__).lower().lstrip("_")
        kwargs["name"] = f"{prefix}_{tf_private.backend.get_uid(f'standalone {prefix}')}"
    if "activity_regularizer" in kwargs:
        kwargs["activity_regularizer"] = _activity_penalty(origin, kwargs["activity_regularizer"])


def _activity_penalty(origin: Origin, given: object) -> object:
    if given is None or origin.has(changes.ACTIVITY_PENALTY_IS_AVERAGED):
        return given
    regularizer = tf_keras.regularizers.get(given)
    is_summed = isinstance(regularizer, changed_layers.SummedOverBatch)
    return regularizer if is_summed else changed_layers.SummedOverBatch(regularizer)


class _Constraints:
    """A layer's dictionary of constraints by weight. tf_keras cannot track a real one with such keys."""

    def __init__(self, first: Mapping[tf.Variable, object], *, apply: bool) -> None:
        self._apply = apply
        for variable, constraint in first.items():
            self[variable] = constraint

    def __setitem__(self, variable: tf.Variable, constraint: object) -> None:
        if self._apply:
            tf_private.set_constraint(variable, constraint)


def _as_assigned_in(origin: Origin, name: str, value: object) -> object:
    if name == "constraints" and isinstance(value, dict):
        apply = origin.has(changes.LAYERS_LIST_CONSTRAINTS)
        if apply or any(isinstance(key, tf.Variable) for key in value):
            return _Constraints(value, apply=apply)
    return value


def gpu_layers(origin: Origin) -> dict[str, Any]:
    """The CuDNN layers, on any device."""
    gru = functools.partial(old_layer(tf_keras.layers.GRU, origin), reset_after=True, recurrent_activation="sigmoid")
    return {"CuDNNLSTM": dropped_layers.CuDNNLSTM, "CuDNNGRU": gru}
