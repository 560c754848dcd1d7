"""From a model in memory to the config that a file would have held."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras.layers import Layer

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError, library_errors_as
from legacy_opt.files import changes
from legacy_opt.files.built import Whole
from legacy_opt.files.config.inputs import InputSpec, input_layer
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.subclasses import SETTING_UP, STEP_METHODS
from legacy_opt.files.origin import Origin
from legacy_opt.loading.own_steps import Around, AroundParts, parts_of
from legacy_opt.loading.user_code import is_a_layer, is_from_a_library, own_methods
from legacy_opt.loading.weights import listed_weights
from legacy_opt.old_code.builders import own_layers
from legacy_opt.old_code.builders.compiling import optimizer_config
from legacy_opt.old_code.builders.running import Made

WHOLE = 0
"""The number of the model itself. Its leaves count from 1."""


def _lacks_call(model: tf_keras.Model) -> bool:
    return not own_layers.has_graph(model) and "call" not in own_methods(type(model)) and bool(parts_of(model))


def part_of(model: tf_keras.Model, number: int) -> Layer:
    part = [model, *own_layers.leaves(model)][number]
    if number == WHOLE and _lacks_call(model):
        return AroundParts(model)
    return Around(part) if tf_private.is_functional(part) else part


@dataclass
class Description:
    """Attributes:
    own: The classes of the layers that come from the user's code, by the name that the config gives each.
    """

    config: Settings
    own: dict[str, type]
    constants: dict[str, object]
    whole: Whole | None = None


def key_of(layer: Layer, number: int) -> str:
    return f"{type(layer).__name__}#{number}"


def describe(made: Made, origin: Origin, stored_inputs: Sequence[InputSpec]) -> Description:
    model, sorter = made.model, own_layers.Sorter(origin)
    as_columns = origin.has(changes.VECTORS_BECOME_COLUMNS) and fits_on_vectors(made)
    methods = set(own_methods(type(model)))  # Steps of its own may use whatever the others have set.
    has_state_for_steps = methods & set(SETTING_UP) and methods & set(STEP_METHODS)
    if own_layers.has_graph(model) and not has_state_for_steps:
        specs = None if model.built else _specs_of(made.sample, as_columns=as_columns)
        if specs is not None:
            model(_as_inputs(specs))
        own = {number: leaf for number, leaf in enumerate(own_layers.leaves(model), 1) if sorter.is_own(leaf)}
        keys = {id(leaf): key_of(leaf, number) for number, leaf in own.items()}
        config = _stored(model, keys)
        if isinstance(specs, tf.TensorSpec) and not tf_private.is_functional(model):  # In a graph, it stays a list.
            config["config"]["layers"].insert(0, _input_layer(f"{model.layers[0].name}_input", specs))
            config["config"]["build_input_shape"] = list(specs.shape)
        is_entangled = own_layers.reaches_across_layers(model) or own_layers.ties_variables(model)
        if not is_entangled and own_layers.stand_alone(list(own.values()), model):
            classes = {key_of(leaf, number): type(leaf) for number, leaf in own.items()}
            classes |= {type(part).__name__: type(part) for part in tf_private.all_layers(model) if _is_subclass(part)}
            return Description(config, classes, sorter.constants)
    return _as_one_layer(made, _input_specs(made, stored_inputs, as_columns))


def fits_on_vectors(made: Made) -> bool:
    """Whether only `fit` shows the model's inputs, and gives the stock step one that has a single axis."""
    if made.model.built or "train_step" in own_methods(type(made.model)):
        return False
    specs = _specs_of(made.sample)
    return specs is not None and any(spec.shape.rank == 1 for spec in tf.nest.flatten(specs))


def words_of(model: tf_keras.Model) -> dict[str, list[str | int]]:
    """No config has the words that a layer adapted."""
    lookups = tf_keras.layers.TextVectorization, tf_keras.layers.StringLookup, tf_keras.layers.IntegerLookup
    adapted = [layer for layer in own_layers.leaves(model) if isinstance(layer, lookups) and layer.is_adapted]
    return {layer.name: np.array(layer.get_vocabulary(include_special_tokens=False)).tolist() for layer in adapted}


def _is_subclass(layer: Layer) -> bool:
    return own_layers.has_graph(layer) and not is_from_a_library(type(layer))


def _graph_of(model: tf_keras.Model) -> tf_keras.Model | None:
    """None for a Sequential that its list of layers describes. That has a repeated layer only once, and no branch."""
    if not isinstance(model, tf_keras.Sequential):
        return model
    if not tf_private.is_functional(model):
        return None
    graph = tf_keras.Model(model.inputs, model.outputs, name=model.name)
    in_the_chain = len(graph.layers)
    for layer in model.layers:
        if type(layer).__name__ == "AddLoss":
            graph.add_loss(layer.input)
        elif type(layer).__name__ == "AddMetric":
            graph.add_metric(layer.input, layer.metric_name, aggregation=layer.aggregation)
    members = tf_private.network_config(graph, lambda _: {})["layers"]
    repeats = isinstance(members, list) and any(len(found["inbound_nodes"]) > 1 for found in members)
    return graph if repeats or len(graph.layers) > in_the_chain else None


def _stored(layer: Layer, keys: dict[int, str]) -> Settings:
    plain = {"name": layer.name, "trainable": layer.trainable}
    if id(layer) in keys:
        return {"class_name": keys[id(layer)], "config": plain}
    if not own_layers.has_graph(layer):
        return own_layers.stored_form(layer)
    if (graph := _graph_of(layer)) is not None:
        config = tf_private.network_config(graph, lambda inner: _nested(inner, keys))
        config = {key: own_layers.as_plain_values(value) for key, value in config.items()}
        return {"class_name": type(layer).__name__ if _is_subclass(layer) else "Functional", "config": config | plain}
    members = [_nested(inner, keys) for inner in layer.layers]
    for tensor in layer.inputs[:1] if tf_private.is_functional(layer) else ():
        members.insert(0, _input_layer(layer.input_names[0], tensor))
        if not tf_private.declares_its_input(layer):
            plain["build_input_shape"] = list(tensor.shape)
    name = type(layer).__name__ if _is_subclass(layer) else "Sequential"
    return {"class_name": name, "config": plain | {"layers": members}}


def _input_layer(name: str, like: tf.TensorSpec) -> Settings:
    return input_layer(name, InputSpec(tuple(like.shape), like.dtype.name)).to_config()


def _nested(layer: Layer, keys: dict[int, str]) -> Settings:
    """Keys that are numbers would become text, which sorts otherwise. Only the order of the outputs counts here."""
    stored = _stored(layer, keys)
    match stored["config"]:
        case {"output_layers": dict(outputs)} as config if not all(isinstance(key, str) for key in outputs):
            config["output_layers"] = [outputs[key] for key in sorted(outputs)]
    return stored


def _specs_of(sample: object, *, with_targets: bool = False, as_columns: bool = False) -> object:
    """Those of the inputs in what `fit` got, if that shows them."""
    inputs = tf_keras.utils.unpack_x_y_sample_weight(sample)[0]
    batch = inputs.element_spec if isinstance(inputs, tf.data.Dataset) else sample
    wanted = batch if with_targets else tf_keras.utils.unpack_x_y_sample_weight(batch)[0]
    if not all(hasattr(item, "dtype") and len(item.shape) for item in tf.nest.flatten(wanted)):
        return None
    return tf.nest.map_structure(lambda item: _spec(list(item.shape[1:]) or [1] * as_columns, item.dtype), wanted)


def _spec(shape: Sequence[int | None], dtype: object) -> tf.TensorSpec:
    found = tf.as_dtype(dtype)
    return tf.TensorSpec([None, *shape], tf_keras.backend.floatx() if found.is_floating else found)


def _input_specs(made: Made, stored: Sequence[InputSpec], as_columns: bool) -> object:
    model = made.model
    if tf_private.is_functional(model):
        return tf.nest.map_structure(lambda tensor: tf.TensorSpec(tensor.shape, tensor.dtype), model.input)
    if called := model.save_spec():
        return called[0][0]
    if (specs := _specs_of(made.sample, with_targets=_lacks_call(model), as_columns=as_columns)) is not None:
        return specs
    if stored:
        specs = [tf.TensorSpec(*spec) for spec in stored]
        return specs if len(specs) > 1 else specs[0]
    raise MigrationError(
        f"The model of the class {type(model).__name__} has never been called, so its inputs are unknown.",
        "Name a function in --build that shows them to it. Nothing is trained:\n"
        "    def build():\n"
        f"        model = {type(model).__name__}(...)\n"
        "        model.fit(np.zeros((1, ...)))  # one sample, in the shape and type of your data",
    )


def _as_inputs(specs: object, names: Sequence[str] = ()) -> object:
    inputs = [
        tf_keras.Input(batch_shape=spec.shape, dtype=spec.dtype, name=names[place] if names else f"input_{place + 1}")
        for place, spec in enumerate(tf.nest.flatten(specs))
    ]
    return tf.nest.pack_sequence_as(specs, inputs)


def _as_one_layer(made: Made, specs: object) -> Description:
    model, layer = made.model, part_of(made.model, WHOLE)
    inputs = _as_inputs(specs, model.input_names if tf_private.is_functional(model) else ())

    def cannot_call(gist: str) -> MigrationError:
        remedy = "If it holds other models, name one of those, as in --build FILE.py:NAME.generator"
        return MigrationError(f"The model of the class {type(model).__name__} cannot be called: {gist}", remedy)

    with library_errors_as(cannot_call):
        outer = tf_keras.Model(inputs, layer(inputs), name=f"around_{model.name}")
    key = key_of(model, WHOLE)
    return Description(_stored(outer, {id(layer): key}), {key: type(model)}, {}, _whole(model))


def _whole(model: tf_keras.Model) -> Whole:
    places = {id(weight): place for place, weight in enumerate(listed_weights(model))}
    parts = {
        layer.name: [places[id(weight)] for weight in listed_weights(layer)] for layer in model.layers if layer.weights
    }
    attributes = [
        name
        for name, child in tf.train.TrackableView.children(model).items()
        if is_a_layer(type(child)) and child.trainable_weights and not name.startswith("layer-")
    ]
    own = [places[id(weight)] for weight in tf_private.own_weights(model)]
    in_layers = {*own, *(place for found in parts.values() for place in found)}
    of_metrics = {
        place: tuple(weight.shape) for place, weight in enumerate(listed_weights(model)) if place not in in_layers
    }
    optimizers = {
        name: optimizer_config(value)
        for name, value in vars(model).items()
        if name != "optimizer" and hasattr(value, "apply_gradients") and hasattr(value, "get_config")
    }
    return Whole(model.name, frozenset(attributes), parts, own, of_metrics, optimizers)
