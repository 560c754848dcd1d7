"""Builds the model with tf_keras's own deserializer, from a config that has been vetted."""

import copy
import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.files import changes, limits
from legacy_opt.files.config import blockers, catalog
from legacy_opt.files.config.tree import SUBCLASS, Config, all_layers
from legacy_opt.files.source import Source
from legacy_opt.files.weights.owners import mismatch
from legacy_opt.files.weights.sharing import SHARED
from legacy_opt.loading import changed_layers, dropped_layers, scopes
from legacy_opt.loading.expression import Lambda
from legacy_opt.old_code.user_code import UserCode

_ACTIVATIONS = {
    "relu6": tf.nn.relu6,
    "leaky_relu": tf.nn.leaky_relu,
    "log_softmax": tf.nn.log_softmax,
    "silu": tf.nn.silu,
    "softmax_v2": tf.nn.softmax,
}
_NOISE_KEYS = ("dropout", "recurrent_dropout", "stddev")


def _correct(layer: Config, source: Source, code: UserCode, quiet: bool) -> None:
    kind, config = layer["class_name"], layer["config"]
    if kind in ("Addons>GroupNormalization", "Addons>InstanceNormalization"):
        layer["class_name"] = "GroupNormalization"
        config["groups"] = -1 if "Instance" in kind else config["groups"]
    if layer.get(SUBCLASS):
        layer["class_name"], layer["config"] = "Subclass", {"cls": code.find(kind), "config": config}
    if kind not in catalog.LAYERS:
        return
    if not source.origin.has(changes.ACTIVITY_PENALTY_IS_AVERAGED) and config.get("activity_regularizer"):
        config["activity_regularizer"] = {
            "class_name": "legacy_opt>Corrected",
            "config": {"original": config["activity_regularizer"]},
        }
    if kind == "Lambda":
        name = code.supplied.function_for(layer)
        steps = None if name else blockers.recover_lambda(layer, source, code.supplied).steps
        layer["config"] = {
            "name": config["name"],
            "saved": config,
            "steps": steps,
            "function": name and code.find(name),
        }
    if kind == "MultiHeadAttention":  # Early releases did not save these.
        config.update({key: config.get(key) for key in ("query_shape", "key_shape", "value_shape")})
    if kind == "SlicingOpLambda":
        layer["inbound_nodes"] = _with_ellipses(layer["inbound_nodes"])
    if kind == "InputLayer":
        config.pop("optional", None)
    if quiet:
        keys = ("rate",) if "Dropout" in kind else _NOISE_KEYS
        config.update({key: 0.0 for key in keys if config.get(key)})


def _with_ellipses(value: Any) -> Any:
    if isinstance(value, dict):
        return (
            Ellipsis
            if value.get("class_name") == "__ellipsis__"
            else {key: _with_ellipses(item) for key, item in value.items()}
        )
    return [_with_ellipses(item) for item in value] if isinstance(value, list) else value


class _LambdaFromConfig:
    @staticmethod
    def from_config(config: Config) -> Lambda:
        return Lambda(config["saved"], config["steps"], config["function"])


class _Opaque:
    """Keeps tf_keras from looking inside a config value."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __deepcopy__(self, memo: Any) -> "_Opaque":
        return self


class _SharedFromConfig:
    """tf_keras shares layers within one model only."""

    @staticmethod
    def from_config(config: Config) -> Any:
        layer, key, built = config["layer"].value
        if key not in built:
            built[key] = tf_keras.layers.deserialize(layer, use_legacy_format=True)
        return built[key]


class _SequentialFromConfig:
    """`Sequential.add` maps the whole model anew, which makes loading quadratic in the layers."""

    @staticmethod
    def from_config(config: Config) -> tf_keras.Sequential:
        if len(config["layers"]) < 3 or config["layers"][0]["class_name"] != "InputLayer":
            return tf_keras.Sequential.from_config(config)
        layers = (tf_keras.layers.deserialize(layer, use_legacy_format=True) for layer in config["layers"])
        model = tf_keras.Sequential([next(layers)], config.get("name"))
        tensor = model.outputs[0]
        for layer in itertools.islice(layers, len(config["layers"]) - 2):
            tensor = layer(tensor)
        tf_private.continue_from(model, tensor)
        model.add(next(layers))
        return model


class _SubclassFromConfig:
    """A subclassed model saved its arguments only if it had a `get_config`."""

    @staticmethod
    def from_config(config: Config) -> Any:
        arguments = {key: value for key, value in config["config"].items() if key not in ("name", "trainable", "dtype")}
        model = config["cls"](**arguments)
        tf_private.rename_layer(model, config["config"]["name"])
        return model


def custom_objects_for(source: Source, code: UserCode) -> dict[str, Any]:
    own = {
        **tf_private.GRAPH_LAYERS,
        **_ACTIVATIONS,
        **dropped_layers.CLASSES,
        "Lambda": _LambdaFromConfig,
        "Sequential": _SequentialFromConfig,
        "Subclass": _SubclassFromConfig,
        "Shared": _SharedFromConfig,
    }
    foreign = {f.name: code.find(f.name) for f in catalog.foreign_names(source.model) if code.supplied.has(f.name)}
    return own | changed_layers.classes_for(source.origin) | code.objects | foreign


@contextmanager
def _within_budget(source: Source) -> Iterator[None]:
    """Refuse a variable that the file cannot fill, before it is allocated."""
    largest, left = limits.weight_budget([weight.array.size for weight in source.weights])

    def create(next_creator: Any, **kwargs: Any) -> tf.Variable:
        nonlocal left
        shape = tf.TensorShape(kwargs.get("shape"))
        size = math.prod(shape.as_list()) if shape.is_fully_defined() else 0
        left -= size
        if size > largest or left < 0:
            raise mismatch(f"it asks for an array of shape {shape}, which is more than the file holds")
        return next_creator(**kwargs)

    with tf.variable_creator_scope(create):
        yield


def build(source: Source, code: UserCode, *, quiet: bool, within_budget: bool = True) -> tf_keras.Model:
    """The model, or any one layer, without its weights. `quiet` sets dropout and noise to zero."""
    config = copy.deepcopy(source.model)
    for foreign in catalog.foreign_names(config):
        if foreign.kind == "initializer" and not code.supplied.has(foreign.name):
            foreign.layer["config"][foreign.key] = "zeros"
    scopes.make_names_legal(config)
    shared: dict[int, Any] = {}
    for layer in list(all_layers(config)):
        _correct(layer, source, code, quiet)
        if SHARED in layer:
            inner = {"class_name": layer["class_name"], "config": layer["config"]}
            layer.update(class_name="Shared", config={"layer": _Opaque((inner, layer.pop(SHARED), shared))})
    objects = custom_objects_for(source, code)
    budget = _within_budget(source) if within_budget else nullcontext()
    with budget, tf_keras.utils.custom_object_scope(objects):
        model = tf_keras.layers.deserialize(config, objects, use_legacy_format=True)
    return model


def silence(model: Any) -> None:
    """Turn off what `quiet` cannot reach in a config: augmentation, and noise inside custom layers."""
    for layer in tf_private.all_layers(model):
        if type(layer).__name__ in catalog.AUGMENTATIONS:
            layer.call = _as_in_inference(layer.call)
        keys = ("rate",) if "Dropout" in type(layer).__name__ else (*_NOISE_KEYS, "_dropout")
        vars(layer).update({key: 0.0 for key in keys if isinstance(vars(layer).get(key), float)})


def _as_in_inference(call: Any) -> Any:
    return lambda inputs, training=None: call(inputs, training=False)


def check_activation_sizes(model: Any) -> None:
    for layer in model.layers:
        for node in layer.inbound_nodes:
            for tensor in tf.nest.flatten(node.outputs):
                sizes = [size for size in tensor.shape[1:] if size] if getattr(tensor, "shape", None) else []
                limits.enforce(math.prod(sizes), limits.TENSOR_VALUES, f"values in the output of {layer.name!r}")


def cannot_build(source: Source, detail: str) -> MigrationError:
    return MigrationError(
        f"{source.path} cannot be rebuilt: {detail}", "If the file loads in its old environment, please report this."
    )
