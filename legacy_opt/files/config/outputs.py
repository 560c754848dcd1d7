"""The outputs of a model."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from legacy_opt.files.config import functions, graph
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.expressions.nodes import Node
from legacy_opt.files.supplied import Supplied


def output_refs(model: Model) -> list[graph.Ref]:
    return graph.refs_in(graph.graph_of(model).outputs)


def output_names(model: Model) -> list[str]:
    """The keys by which `compile` knew the outputs, in the order of the flattened outputs."""
    outputs = graph.graph_of(model).outputs
    if isinstance(outputs, dict) and all(isinstance(ref, graph.Ref) for ref in outputs.values()):
        return sorted(outputs)
    return logged_output_names(model)


def logged_output_names(model: Model) -> list[str]:
    """The names of the flattened outputs in a log. They are those of their layers, even in a dictionary."""
    return numbered([ref.layer for ref in output_refs(model)])


def numbered(layers: Sequence[str]) -> list[str]:
    """The names of outputs that come from these layers. One that has several numbers them."""
    seen: Counter[str] = Counter()
    names = []
    for layer in layers:
        names.append(f"{layer}_{seen[layer]}" if seen[layer] else layer)
        seen[layer] += 1
    return names


def inner_output(nested: Model, ref: graph.Ref) -> graph.Ref:
    """What `ref`, an output of a call of `nested`, is inside that."""
    return output_refs(nested)[0 if nested.is_sequential else ref.index]


def final_activation(model: Model, ref: graph.Ref) -> str | None:
    layer = last_layer(model, ref)
    if layer is None or layer.record is None or layer.family is Family.RECURRENT or layer.kind == "Highway":
        return None
    activation = "softmax" if layer.kind == "Softmax" else layer.settings.get("activation")
    return activation if isinstance(activation, str) else None


def last_layer(model: Model, ref: graph.Ref) -> Layer | None:
    layer = graph.graph_of(model).layers.get(ref.layer)
    if isinstance(layer, Model):
        return last_layer(layer, inner_output(layer, ref))
    return layer


class LastOperation(NamedTuple):
    """A softmax or sigmoid that made an output, and was no `activation` of a layer.

    Attributes:
        by_backend: Whether it went through Keras's backend, as the Softmax layer does, and not straight to TensorFlow.
    """

    activation: str
    axis: object = -1
    by_backend: bool = True
    is_layer: bool = False


def last_operation(model: Model, ref: graph.Ref, supplied: Supplied) -> LastOperation | None:
    call = next((call for call in graph.graph_of(model).calls if call.key == ref.key), None)
    if call is None:
        return None
    layer = call.layer
    if isinstance(layer, Model):
        return last_operation(layer, inner_output(layer, ref), supplied)
    if layer.kind == "Softmax":
        axis = layer.settings.get("axis", -1)
        return LastOperation("softmax", axis[0] if isinstance(axis, list) and len(axis) == 1 else axis, is_layer=True)
    return operation_in(functions.result_of(call, supplied))


def operation_in(result: object) -> LastOperation | None:
    """The softmax or sigmoid that an expression ends in."""
    if not isinstance(result, Node) or result.op not in ("K.softmax", "K.sigmoid", "tf.nn.softmax", "tf.sigmoid"):
        return None
    axis = result.args[1] if len(result.args) > 1 else result.kwargs.get("axis")
    return LastOperation(result.op.rpartition(".")[2], -1 if axis is None else axis, result.op.startswith("K."))


def last_code(model: Model, ref: graph.Ref, supplied: Supplied) -> Layer | None:
    """The last layer, if the user's code makes its output: as its class, its activation or its function."""
    layer = last_layer(model, ref)
    if layer is None or layer.record is None:
        return layer
    if layer.kind == "Lambda":
        return layer if functions.supplied_function(layer, supplied) else None
    activation = layer.settings.get("activation")
    return layer if isinstance(activation, str) and supplied.has_part(activation) else None


def is_probability(model: Model, ref: graph.Ref) -> bool:
    """Whether an output is known to lie between 0 and 1."""
    layer = last_layer(model, ref)
    if layer is not None and layer.kind == "TimeDistributed":
        return layer.inner["layer"].settings.get("activation") in ("softmax", "sigmoid")
    return final_activation(model, ref) in ("softmax", "sigmoid", "hard_sigmoid")


def is_unrolled_sigmoid(model: Model, ref: graph.Ref) -> bool:
    """Without a loop around it, the last step of a SimpleRNN can be the very result of its activation."""
    layer = last_layer(model, ref)
    if layer is None or layer.kind != "SimpleRNN":
        return False
    return bool(layer.settings.get("unroll")) and layer.settings.get("activation") == "sigmoid"
