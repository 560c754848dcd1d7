"""Standalone Keras built each layer for the shape that the one before it declared, and not for the inferred one."""

import contextlib

import tensorflow as tf
from tf_keras import Model, layers

from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.source import Source
from legacy_opt.loading import scopes
from legacy_opt.loading.user_code import own_member

_DECLARING = ("compute_output_shape", "get_output_shape_for")


def with_sizes(output: object, sizes: Shape | None) -> object:
    """`output`, with `sizes` in place of those that TensorFlow cannot infer."""
    if not (sizes and isinstance(output, tf.Tensor) and output.shape.rank in (None, len(sizes))):
        return output
    inferred = [None] * len(sizes) if output.shape.rank is None else output.shape.as_list()
    filled = [size if own is None else own for own, size in zip(inferred, sizes, strict=True)]
    return output if output.shape.rank is not None and filled == inferred else tf.ensure_shape(output, filled)


def declared_by(layer: layers.Layer, inputs: object) -> Shape | None:
    """What the user's `compute_output_shape` says of a single output, without the size of the batch."""
    name = next((name for name in _DECLARING if own_member(type(layer), name)), None)
    if name is None or not all(tf.is_tensor(x) and x.shape for x in tf.nest.flatten(inputs)):
        return None
    shapes = tf.nest.map_structure(lambda x: tuple(x.shape.as_list()), inputs)
    # It may need a size that was declared then, and is open here. The next layer tells if that matters.
    with contextlib.suppress(TypeError, ValueError, AssertionError):
        return None, *tf.TensorShape(getattr(layer, name)(shapes)).as_list()[1:]
    return None


def as_declared(layer: layers.Layer, inputs: object, output: object) -> object:
    is_open = isinstance(output, tf.Tensor) and not output.shape[1:].is_fully_defined()
    return with_sizes(output, declared_by(layer, inputs)) if is_open else output


def true_shape(model: Model, name: str) -> Shape | None:
    layer = scopes.LayerIndex().find(model, name)
    output = layer.get_output_at(0) if layer else None
    return tuple(output.shape) if output is not None and tf.is_tensor(output) and output.shape.rank else None


def of_own_layers(source: Source, model: Model) -> dict[Layer, Shape]:
    index = scopes.LayerIndex()
    built = {layer: index.find(model, layer.name) for layer in source.model.layers if layer.needs_code}
    return {
        layer: shape
        for layer, own in built.items()
        if source.origin.standalone and own and own.inbound_nodes and (shape := declared_by(own, own.get_input_at(0)))
    }
