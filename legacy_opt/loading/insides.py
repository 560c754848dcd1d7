"""What is inside the user's layers. No config has that, so it shows only once they are built."""

from collections.abc import Iterator

import tensorflow as tf
import tf_keras
from tf_keras.layers import Layer

from legacy_opt import tf_private
from legacy_opt.files.config import tree
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.source import Source
from legacy_opt.loading import scopes
from legacy_opt.loading.expression import Lambda
from legacy_opt.loading.user_code import is_a_model, is_from_a_library, own_member


def _has_mask(tensors: object) -> bool:
    return any(map(tf_private.has_mask, tf.nest.flatten(tensors)))


def mark_masks(source: Source, model: tf_keras.Model) -> bool:
    """Note in `source` which of the user's layers give a mask. Returns whether any does."""
    masking = {
        layer.name
        for layer in tf_private.all_layers(model)
        if layer is not model and any(_has_mask(node.output_tensors) for node in layer.inbound_nodes)
    }
    found = [layer for layer in source.model.leaves() if layer.needs_code and scopes.legal(layer.name) in masking]
    for layer in found:
        layer.makes_a_mask = True
    return bool(found)


def making_masks_for_each_step(model: tf_keras.Model) -> Iterator[Layer]:
    """Each TimeDistributed whose output has a mask that the user's code inside it made."""
    for wrapper in tf_private.all_layers(model):
        inner = wrapper.layer if isinstance(wrapper, tf_keras.layers.TimeDistributed) else None
        calls = wrapper.inbound_nodes if isinstance(inner, Lambda) or not is_from_a_library(type(inner)) else ()
        if any(_has_mask(call.output_tensors) and not _has_mask(call.input_tensors) for call in calls):
            yield wrapper


def may_make_a_mask(layer: Layer) -> bool:
    is_stock_maker = getattr(layer, "mask_zero", False) or isinstance(layer, tf_keras.layers.Masking)
    return bool(is_stock_maker or own_member(type(layer), "compute_mask"))


def sublayers(source: Source, model: tf_keras.Model) -> Iterator[tuple[Layer, Source]]:
    """Each stock layer in one of the user's: its owner, and a model of it alone, with any mask that could reach it."""
    owners = [own for own in tf_private.all_layers(model) if not is_from_a_library(type(own)) and own is not model]
    innermost = {inner: own for own in owners for inner in tf_private.all_layers(own)}
    masked = {inner for own in filter(_holds_a_mask, owners) for inner in tf_private.all_layers(own)}
    for inner, own in innermost.items():
        if layer := _described(inner):
            before = [tree.Layer("Masking", {"name": f"mask of {own.name}"})] if inner in masked else []
            alone = tree.Model("Sequential", {}, layers=[*before, layer])
            yield own, Source(source.path, source.origin, alone, optimizer=source.optimizer)


def _holds_a_mask(own: Layer) -> bool:
    is_given = any(_has_mask(node.input_tensors) for node in own.inbound_nodes)
    return is_given or any(may_make_a_mask(inner) for inner in tf_private.all_layers(own) if inner is not own)


def _described(layer: Layer) -> tree.Layer | None:
    """None for a layer with code in it."""
    parts = list(tf_private.all_layers(layer))
    if is_a_model(layer) or any(type(part).__name__ == "Lambda" or not is_from_a_library(type(part)) for part in parts):
        return None
    try:
        stored = tf_private.as_stored(tf_keras.layers.serialize(layer, use_legacy_format=True))
    except (NotImplementedError, TypeError, ValueError):  # A regularizer of the user's may have no config.
        return None
    return tree.parse(plain_config(stored))


def gives_probabilities(model: tf_keras.Model) -> bool:
    """Whether a softmax or a sigmoid makes one of the outputs. It may in a model that cannot be traced."""

    def is_last(output: tf.Tensor) -> bool:
        while output.op.type == "Identity" and not tf_private.has_logits(output):
            output = output.op.inputs[0]
        return tf_private.has_logits(output) or output.op.type in ("Softmax", "Sigmoid")

    if model.dynamic:
        return True
    if not tf.executing_eagerly():
        return any(map(is_last, model.outputs))
    found: list[bool] = []

    def look(inputs: object) -> None:
        found.extend(map(is_last, tf.nest.flatten(model(inputs, training=False))))

    specs = tf.nest.map_structure(lambda tensor: tf.TensorSpec(tensor.shape, tensor.dtype), model.input)
    tf.function(look).get_concrete_function(specs)
    return any(found)
