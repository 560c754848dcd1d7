"""Which layers of a built model no config can stand for. Those are taken from the user's code as objects."""

import functools
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras.layers import Layer

from legacy_opt import tf_private
from legacy_opt.files.config import blockers, catalog, penalties, tree
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import RECORDS, Masks
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied
from legacy_opt.loading.user_code import is_constant, is_from_a_library, own_member

_MODULES = ("keras", "tf_keras", "tensorflow", "legacy_opt", "numpy", "math")
_OPERATIONS = ("TFOpLambda", "SlicingOpLambda", "InstanceMethod", "InstanceProperty", "ClassMethod")


def has_graph(layer: Layer) -> bool:
    """Whether it is a model that does just what its graph of layers says."""
    is_network = isinstance(layer, tf_keras.Sequential) or tf_private.is_functional(layer)
    return is_network and "call" not in vars(layer) and not own_member(type(layer), "call")


def leaves(model: tf_keras.Model) -> Iterator[Layer]:
    """In an order that every run repeats. A layer that two models share comes twice."""
    for layer in model.layers:
        yield from leaves(layer) if has_graph(layer) else [layer]


def stored_form(layer: Layer) -> Settings:
    """For a layer of Keras or of Addons."""
    registered = tf_keras.utils.get_registered_name(type(layer))
    name = registered if registered.startswith("Addons>") else type(layer).__name__
    return {"class_name": name, "config": _without_start_values(as_plain_values(layer.get_config()))}


def as_plain_values(value: object) -> object:
    """A config, with the objects of TensorFlow in it as a file holds them."""
    if isinstance(value, tf.TensorShape | tf.DType) or value is Ellipsis:
        return tf_private.as_stored(value)
    if isinstance(value, tf.Tensor) and (constant := tf.get_static_value(value)) is not None:
        return constant.tolist()
    if isinstance(value, list | tuple):
        return [as_plain_values(item) for item in value]
    return {key: as_plain_values(item) for key, item in value.items()} if isinstance(value, dict) else value


def _without_start_values(value: object) -> object:
    """An initializer may hold a whole table of embeddings, and has no effect on weights that are loaded."""
    if isinstance(value, list):
        return [_without_start_values(item) for item in value]
    if not isinstance(value, dict):
        return value
    is_bulky = {key for key, item in value.items() if np.ndim(tree.arguments_of(item).get("value", 0))}
    return {
        key: "zeros" if key in is_bulky and str(key).endswith("initializer") else _without_start_values(item)
        for key, item in value.items()
    }


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


class Sorter:
    """Attributes:
    constants: The globals that the Lambda layers which it let pass read.
    """

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self.constants: dict[str, object] = {}

    def is_own(self, layer: Layer) -> bool:
        if not all(map(self._is_of_keras, tf_private.all_layers(layer))):
            return True
        described = tree.parse(plain_config(stored_form(layer)))
        if _has_idle_settings(layer, described) or any(map(_was_told_about_masks, tf_private.all_layers(layer))):
            return True
        return bool(blockers.find_blockers(described, self._origin, Supplied(constants=self.constants)))

    def _is_of_keras(self, layer: Layer) -> bool:
        """A config would name the user's `gelu` just as it names that of Keras, so the objects decide."""
        if type(layer).__name__ in _OPERATIONS:
            return True
        if not is_from_a_library(type(layer)) or {"call", "compute_mask"} & vars(layer).keys():
            return False
        if _would_lose_its_penalty(layer) or tf_private.added_penalties(layer):
            return False
        if type(layer).__name__ == "Lambda":
            return self._has_plain_function(layer)
        parts = [getattr(layer, key, None) for key in (*vars(layer), "activity_regularizer") if _is_a_part(key)]
        parts = [getattr(part, "original", part) for part in parts]
        return all(is_from_a_library(part) and not isinstance(part, functools.partial) for part in parts)

    def _has_plain_function(self, layer: tf_keras.layers.Lambda) -> bool:
        """Whether its bytecode and some constants say all that it does."""
        function = layer.function
        if not isinstance(function, FunctionType):
            return False
        given = [*(function.__defaults__ or ()), *layer.arguments.values()]
        given += [cell.cell_contents for cell in function.__closure__ or ()]
        if not all(value is None or is_constant(value) for value in given):
            return False
        used = {name: function.__globals__[name] for name in _names_in(function.__code__) & function.__globals__.keys()}
        for name, value in () if is_from_a_library(function) else used.items():
            if is_constant(value):
                if self.constants.setdefault(name, plain_config(value)) != plain_config(value):
                    return False
            elif not (isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _MODULES):
                return False
        return True


def _would_lose_its_penalty(layer: Layer) -> bool:
    """Every layer of tf.keras takes an `activity_regularizer`, and only some have it in their config."""
    if isinstance(layer, tf_keras.layers.ActivityRegularization) or not tf_private.has_activity_penalty(layer):
        return False
    return "activity_regularizer" not in layer.get_config()


def _has_idle_settings(layer: Layer, described: tree.Layer) -> bool:
    """A regularizer or a constraint that was assigned to a built layer is in its config, and has no effect."""
    keys = [key for part in described.walk() for key, value in part.settings.items() if value]
    names_constraint = any(catalog.part_of(key) is catalog.Part.CONSTRAINT for key in keys)
    return bool(layer.weights) and (
        (penalties.on_weights(described) and not tf_private.weight_penalties(layer))
        or (names_constraint and not any(weight.constraint for weight in layer.weights))
    )


def _is_a_part(key: str) -> bool:
    return catalog.part_of(key) not in (None, catalog.Part.INITIALIZER) or key in ("_standardize", "_split")


def reaches_across_layers(model: tf_keras.Model) -> bool:
    """Whether code gave a model a penalty, or one layer the weight of another. No graph of layers says so."""
    parts = list(tf_private.all_layers(model))
    holders = Counter(id(weight) for part in parts for weight in _held_by(part))
    is_tied = any(count > 1 for count in holders.values())
    return is_tied or any(tf_private.added_penalties(part) for part in parts if has_graph(part))


def _held_by(layer: Layer) -> list[tf.Variable]:
    """SpectralNormalization keeps the kernel of its layer in an attribute too."""
    wrapped = layer.layer.weights if isinstance(layer, tf_keras.layers.SpectralNormalization) else []
    return [weight for weight in tf_private.own_weights(layer) if not any(weight is other for other in wrapped)]


def stand_alone(own: list[Layer], model: tf_keras.Model) -> bool:
    """Whether these layers can be taken out of `model`: they share no weight with another, and read none."""
    holders = Counter(id(weight) for layer in leaves(model) for weight in layer.weights)
    return all(holders[id(weight)] == 1 for layer in own for weight in layer.weights) and all(map(_reads_only_own, own))


def ties_variables(model: tf_keras.Model) -> bool:
    """Whether different layers use one variable, as RNNs with one cell do. A config only repeats whole layers."""
    holders: Counter[int] = Counter()
    for layer in _unwrapped(model).values():
        cells = getattr(getattr(layer, "cell", None), "cells", [layer])
        holders.update(id(weight) for part in cells for weight in part.weights)
    return any(count > 1 for count in holders.values())


def _unwrapped(layer: Layer) -> dict[int, Layer]:
    if isinstance(layer, tf_keras.layers.TimeDistributed):
        return _unwrapped(layer.layer)
    if not has_graph(layer):
        return {id(layer): layer}
    return {key: found for inner in layer.layers for key, found in _unwrapped(inner).items()}


def _reads_only_own(layer: Layer) -> bool:
    if not layer.inbound_nodes:  # The model has not been built.
        return True
    node = layer.inbound_nodes[-1]
    flat = tf.nest.flatten([node.call_args, node.call_kwargs])
    places = [index for index, item in enumerate(flat) if tf.is_tensor(item)]

    def call(*tensors: tf.Tensor) -> object:
        given = dict(zip(places, tensors, strict=True))
        filled = [given.get(index, item) for index, item in enumerate(flat)]
        args, kwargs = tf.nest.pack_sequence_as([node.call_args, node.call_kwargs], filled)
        return layer(*args, **kwargs), [penalty() for penalty in tf_private.weight_penalties(layer)]

    specs = [tf.TensorSpec(flat[index].shape, flat[index].dtype) for index in places]
    try:
        read = tf.function(call, autograph=False).get_concrete_function(*specs).trainable_variables
    except Exception:  # It cannot run alone, as without its mask. The whole model runs it as it was made.
        return False
    return {id(variable) for variable in read} <= {id(weight) for weight in layer.weights}


def _was_told_about_masks(layer: Layer) -> bool:
    """Whether the script set `supports_masking`. Only where the catalog disagrees is a fresh layer made to tell."""
    record = RECORDS.get(type(layer).__name__)
    unexpected = Masks.DROPS if layer.supports_masking else Masks.PASSES
    if record is None or record.masks is not unexpected or record.keys is None:
        return False
    return bool(type(layer).from_config(layer.get_config()).supports_masking != layer.supports_masking)
