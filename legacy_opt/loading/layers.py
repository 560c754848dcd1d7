"""Builds layers and models with tf_keras's own deserializer, from a config that has been vetted."""

import copy
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import addons, running_release, tf_private
from legacy_opt.files import changes, limits
from legacy_opt.files.config import blockers, functions, graph, lambda_masks
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import PADDING_BEFORE, Family, is_random_in_training
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.origin import Origin
from legacy_opt.files.weights.weight import Weight
from legacy_opt.loading import (
    changed_layers,
    derived_tensors,
    dropped_layers,
    model_inputs,
    own_calls,
    own_layers,
    rnn_dropout,
    scopes,
    theano_windows,
)
from legacy_opt.loading.expression import Lambda, handing_on
from legacy_opt.loading.translated import TranslatedLayer
from legacy_opt.loading.user_code import UserCode, is_from_a_library

_ACTIVATIONS = {
    "relu6": tf.nn.relu6,
    "leaky_relu": tf.nn.leaky_relu,
    "log_softmax": tf.nn.log_softmax,
    "log_softmax_v2": tf.nn.log_softmax,
    "silu": tf.nn.silu,
    "softmax_v2": tf.nn.softmax,
}
_ADDONS_WRAPPERS = {
    "Addons>SpectralNormalization": dropped_layers.SpectralNormalization,
    "Addons>WeightNormalization": addons.layers.WeightNormalization,
}
"""The real Addons takes these names when it is imported, and keeps its weights in other places."""


@dataclass
class _Deferred:
    """A layer that we make ourselves. In a config, tf_keras does not look inside it."""

    make: Callable[[], tf_keras.layers.Layer]

    def __deepcopy__(self, memo: object) -> "_Deferred":
        return self

    def in_place_of(self, stored: Settings) -> Settings:
        return stored | {"class_name": "_Deferred", "config": {"deferred": self}}

    @staticmethod
    def from_config(config: Settings) -> tf_keras.layers.Layer:
        return config["deferred"].make()


def _deserialize(stored: Settings) -> tf_keras.layers.Layer:
    return tf_keras.layers.deserialize(stored, use_legacy_format=True)


def _as_class(cls: type[tf_keras.layers.Layer], stored: Settings) -> Settings:
    """`stored`, to be built as `cls`, whatever else has been registered under its name."""

    def make() -> tf_keras.layers.Layer:
        with tf_keras.utils.custom_object_scope({stored["class_name"]: cls}):
            return _deserialize(stored)

    return _Deferred(make).in_place_of(stored)


def _as_nested(stored: Settings, origin: Origin) -> Settings:
    return _Deferred(lambda: model_inputs.as_nested(_deserialize(stored), origin)).in_place_of(stored)


def _with_calls_as_counted(stored: Settings) -> Settings:
    """A functional model with a Sequential in it.

    tf_keras numbers the calls of a Sequential from 0 or from 1, as only the finished object tells, and waits
    forever for a call of any other number.
    """

    def make() -> tf_keras.layers.Layer:
        config = copy.deepcopy(stored["config"])
        made = {each["name"]: _deserialize(each) for each in config["layers"]}
        sequentials = [name for name, layer in made.items() if isinstance(layer, tf_keras.Sequential)]
        uses = [config["output_layers"], [each["inbound_nodes"] for each in config["layers"]]]
        graph.count_calls_from({name: tf_private.first_call_number(made[name]) for name in sequentials}, uses)
        config["layers"] = [
            _Deferred(functools.partial(made.__getitem__, each["name"])).in_place_of(each) for each in config["layers"]
        ]
        return _deserialize(stored | {"config": config})

    return _Deferred(make).in_place_of(stored)


def _without_masks(stored: Settings) -> Settings:
    def make() -> tf_keras.layers.Layer:
        layer = _deserialize(stored)
        call = layer.call
        layer.call = functools.wraps(call)(
            lambda *args, **kwargs: tf.nest.map_structure(tf.identity, call(*args, **kwargs))
        )
        layer.compute_mask = lambda inputs, mask=None: None
        return layer

    return _Deferred(make).in_place_of(stored)


def _as_own(stored: Settings, name: str, code: UserCode, origin: Origin) -> Settings:
    return _Deferred(lambda: own_layers.make(stored, name, code, origin)).in_place_of(stored)


def _called_as_in_a_graph(stored: Settings, layer: Layer, origin: Origin) -> Settings:
    def make() -> tf_keras.layers.Layer:
        built = _deserialize(stored)
        own_calls.call_as_in_a_graph(
            built,
            origin,
            is_told_the_phase=_names_the_phase(layer.inbound_nodes),
            is_believed=origin.standalone and not layer.ignores_declared_sizes,
        )
        return built

    return _Deferred(make).in_place_of(stored)


def _names_the_phase(nodes: object) -> bool:
    if isinstance(nodes, dict):
        return nodes.get("training") is not None
    return isinstance(nodes, list) and any(map(_names_the_phase, nodes))


class _SequentialFromConfig:
    """`Sequential.add` maps the whole model anew, which makes loading quadratic in the layers."""

    @staticmethod
    def from_config(config: Settings) -> tf_keras.Sequential:
        if len(config["layers"]) < 3 or config["layers"][0]["class_name"] != "InputLayer":
            return tf_keras.Sequential.from_config(config)
        layers = map(_deserialize, config["layers"])
        model = tf_keras.Sequential([next(layers)], config.get("name"))
        tensor = model.outputs[0]
        for layer in itertools.islice(layers, len(config["layers"]) - 2):
            tensor = layer(tensor)
        tf_private.continue_from(model, tensor)
        model.add(next(layers))
        return model


class _ConfigWriter:
    """Writes the config from which tf_keras builds what `origin` would have built."""

    def __init__(self, root: Layer, origin: Origin, code: UserCode, quiet: bool) -> None:
        self._root = root
        self._origin, self._code, self._supplied, self._quiet = origin, code, code.supplied, quiet
        self._shared: dict[int, tf_keras.layers.Layer] = {}

    def write(self, layer: Layer) -> Settings:
        stored = self._unshared(layer)
        if isinstance(layer, Model) and layer is not self._root:
            stored = _as_nested(stored, self._origin)
        if layer.ends_masks:
            stored = _without_masks(stored)
        if (shared_id := layer.shared_id) is None:
            return stored

        def make_once() -> tf_keras.layers.Layer:  # tf_keras shares layers within one model only.
            if shared_id not in self._shared:
                self._shared[shared_id] = _deserialize(stored)
            return self._shared[shared_id]

        return _Deferred(make_once).in_place_of(stored)

    def _unshared(self, layer: Layer) -> Settings:
        stored = layer.to_config(self.write)
        if layer.translation:
            return _Deferred(lambda: TranslatedLayer(layer)).in_place_of(stored)
        if layer.is_whole_model:
            return _Deferred(lambda: self._subclassed_model(layer)).in_place_of(stored)
        if layer.class_name == "Sequential" and layer.inbound_nodes:
            stored["config"].pop("build_input_shape", None)  # Its calls build it, on what it really gets.
        if isinstance(layer, Model) and not layer.is_sequential and layer.sequentials:
            return _with_calls_as_counted(stored)
        if layer.record is None:
            if layer.needs_code and self._supplied.has_layer(layer.class_name):
                stored = _as_own(stored, layer.name, self._code, self._origin)
            is_from_a_graph = layer.needs_code and not self._origin.has(changes.EAGER_EXECUTION)
            return _called_as_in_a_graph(stored, layer, self._origin) if is_from_a_graph else stored
        config = stored["config"]
        if config.get("activity_regularizer") and not self._origin.has(changes.ACTIVITY_PENALTY_IS_AVERAGED):
            original = {"original": config["activity_regularizer"]}
            config["activity_regularizer"] = {"class_name": "legacy_opt>Corrected", "config": original}
        if self._quiet:
            config.update({key: 0.0 for key in layer.record.noise if config.get(key)})
        if layer.kind == "Lambda":
            return _Deferred(lambda: self._lambda(layer)).in_place_of(stored)
        if layer.kind in ("Addons>GroupNormalization", "Addons>InstanceNormalization"):
            stored["class_name"] = "GroupNormalization"
            config["groups"] = -1 if "Instance" in layer.class_name else config["groups"]
            # From Keras 2.14, the stock layer would apply a mask that the Addons ones passed by.
            return _as_class(changed_layers.GroupNormalization, stored)
        if PADDING_BEFORE in config:
            cls = changed_layers.classes_for(self._origin)[layer.class_name]
            return _as_class(theano_windows.placed_as_on_theano(cls), stored)
        if layer.kind in _ADDONS_WRAPPERS:
            return _as_class(_ADDONS_WRAPPERS[layer.kind], stored)
        if layer.kind == "TextVectorization" and (steps := list(blockers.foreign_names(layer))):
            own = {step.key: self._code.find(step.name) for step in steps}  # Its `from_config` takes no function.
            return _Deferred(lambda: tf_keras.layers.TextVectorization(**config | own)).in_place_of(stored)
        if layer.inbound_nodes and layer.family is not Family.OPERATION:
            stored["inbound_nodes"] = _with_arrays(layer.inbound_nodes)
            if functions.dtype_of(layer) == "float64":
                _widen_constants(stored["inbound_nodes"])
        if layer.kind == "MultiHeadAttention":  # Early releases did not save these.
            config.update({key: config.get(key) for key in ("query_shape", "key_shape", "value_shape")})
        elif layer.kind in ("SlicingOpLambda", "TFOpLambda"):
            stored["inbound_nodes"] = _as_objects(layer.inbound_nodes)
        elif layer.family is Family.MERGE:
            return _Deferred(lambda: tf_private.keep_single_lists(_deserialize(stored))).in_place_of(stored)
        elif layer.kind == "InputLayer":
            config.pop("optional", None)
        elif self._origin.has(changes.RNN_DROPOUT_IS_DRAWN_ONCE) and not self._quiet and rnn_dropout.is_in(layer):
            made = _Deferred(lambda: rnn_dropout.drawn_once(_deserialize(stored), layer, self._origin))
            return made.in_place_of(stored)
        return stored

    def _lambda(self, layer: Layer) -> Lambda:
        origin = self._origin
        name = functions.supplied_function(layer, self._supplied)
        function = self._function_named(name)
        of_masks = self._function_named(lambda_masks.supplied_function(layer, self._supplied))
        return Lambda(
            layer.settings,
            None if function else functions.recover_lambda(layer, origin, self._supplied).steps,
            function,
            mask_function=of_masks or handing_on(lambda_masks.handed_on(layer) or []),
            from_keras=self._arguments_from_keras(name) if name else (),
            keeps_masks=origin.has(changes.UNCHANGED_TENSORS_KEEP_MASKS),
            keeps_logits=bool(function) or origin.has(changes.SOFTMAX_LAYER_KEEPS_LOGITS),
            known_sizes=layer.known_sizes,
        )

    def _arguments_from_keras(self, name: str) -> set[str]:
        """It did not look behind a decorator, or at parameters after a `*`."""
        offered = {"mask", "training"} if self._origin.has(changes.LAMBDA_PASSES_THE_PHASE) else {"mask"}
        return offered.intersection(inspect.getfullargspec(self._code.find(name)).args)

    def _function_named(self, name: str | None) -> Callable[..., object] | None:
        return running_release.bound_to(self._origin, self._code.find(name)) if name else None

    def _subclassed_model(self, layer: Layer) -> tf_keras.Model:
        """A subclassed model saved its arguments only if it had a `get_config`."""
        config = layer.to_config()["config"]
        arguments = {key: value for key, value in config.items() if key not in ("name", "trainable", "dtype")}
        model = self._code.instantiate(layer.class_name, arguments)
        tf_private.rename_layer(model, layer.name)
        return model


def _with_arrays(value: object) -> object:
    """An array under a keyword was stored as a list. A tensor's reference starts with the name of its layer."""
    if isinstance(value, list):
        return [_with_arrays(item) for item in value]
    if not isinstance(value, dict):
        return value
    lists = {key: np.array(value[key], object) for key in graph.TENSOR_KEYWORDS if isinstance(value.get(key), list)}
    numbers = [key for key, items in lists.items() if all(isinstance(item, int | float) for item in items.flat)]
    return value | {key: np.array(value[key], "bool" if key == "mask" else "float32") for key in numbers}


def _widen_constants(nodes: object) -> None:
    """tf_keras would read a list of floats as float32."""
    for entry in graph.stored_constants(nodes):
        if isinstance(entry[2], list) and (values := np.array(entry[2])).dtype.kind == "f":
            entry[2] = values


def _as_objects(value: object) -> object:
    """The arguments of an op layer, with the objects that its function does not take in their stored form."""
    if isinstance(value, list):
        return [_as_objects(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") == "__ellipsis__":
        return Ellipsis
    return {key: tf.as_dtype(item) if key == "out_type" and item else _as_objects(item) for key, item in value.items()}


def build(root: Layer, origin: Origin, code: UserCode, *, quiet: bool = False) -> tf_keras.layers.Layer:
    """A model, or any one layer, without its weights. `quiet` sets dropout and noise to zero."""
    root, supplied = copy.deepcopy(root), code.supplied
    objects = {
        **tf_private.GRAPH_LAYERS,
        **({} if tf.executing_eagerly() else {"TFOpLambda": tf_private.TFOpLambda}),
        **_ACTIVATIONS,
        **dropped_layers.CLASSES,
        **changed_layers.classes_for(origin),
        "Sequential": _SequentialFromConfig,
        "_Deferred": _Deferred,
        **code.meant_for(root),
    }
    for foreign in list(blockers.foreign_names(root)):
        if supplied.has(foreign.name):
            objects[foreign.name] = code.find(foreign.name)
        elif foreign.key and foreign.is_initializer:
            foreign.layer.settings[foreign.key] = "zeros"
    scopes.make_names_legal(root)
    with (
        tf_keras.utils.custom_object_scope(objects),
        running_release.running_as(origin),
        derived_tensors.building_as(origin),
    ):
        built = _deserialize(_ConfigWriter(root, origin, code, quiet).write(root))
    for layer in tf_private.all_layers(built):
        if not is_from_a_library(type(layer)):
            layer.call = running_release.bound_to(origin, own_calls.in_its_phase(layer.call, origin))
            if not layer.trainable and not code.built:
                layer.trainable = False  # As an argument of the constructor, the flag does not reach sublayers.
    return built


@contextmanager
def within_budget(weights: Sequence[Weight]) -> Iterator[None]:
    """Refuse a variable that the stored weights cannot fill, before it is allocated."""
    budget = limits.WeightBudget([weight.array.size for weight in weights])

    def create(next_creator: Callable[..., tf.Variable], **kwargs: object) -> tf.Variable:
        shape = tf.TensorShape(kwargs.get("shape"))
        if shape.is_fully_defined():
            budget.spend(shape.as_list())
        return next_creator(**kwargs)

    with tf.variable_creator_scope(create):
        yield


def silence(model: tf_keras.layers.Layer) -> None:
    """Turn off what `quiet` cannot reach in a config: augmentation. `old_draws` fixes the noise in custom layers."""
    for layer in tf_private.all_layers(model):
        if is_random_in_training(layer):
            layer.call = _as_in_inference(layer.call)


def _as_in_inference(call: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    return lambda inputs, training=None: call(inputs, training=False)


def check_activation_sizes(model: tf_keras.Model) -> None:
    for layer in model.layers:
        for tensor in tf.nest.flatten([node.outputs for node in layer.inbound_nodes]):
            size = limits.count_values(tensor.shape[1:]) if getattr(tensor, "shape", None) else 0
            limits.enforce(size, limits.TENSOR_VALUES, f"values in the output of {layer.name!r}")
