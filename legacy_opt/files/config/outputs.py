"""The outputs of a model."""

from collections import Counter

from legacy_opt.files.config import graph
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model

_MAY_HAND_ON = ("Lambda", "Identity", "Layer", "ActivityRegularization", "Dropout", "GaussianNoise", "GaussianDropout")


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
    seen: Counter[str] = Counter()
    names = []
    for ref in output_refs(model):
        names.append(f"{ref.layer}_{seen[ref.layer]}" if seen[ref.layer] else ref.layer)
        seen[ref.layer] += 1
    return names


def behind_identities(model: Model, ref: graph.Ref) -> graph.Ref:
    """Where an output was made, if the layers since then returned their very input."""
    calls = {call.key: call for call in graph.graph_of(model).calls}
    while (call := calls.get(ref.key)) and call.refs and _returns_its_input(call.layer):
        ref = call.refs[0]
    return ref


def _returns_its_input(layer: Layer) -> bool:
    is_linear = layer.kind == "Activation" and layer.settings.get("activation") == "linear"
    return is_linear or layer.kind == "ActivityRegularization"


def final_activation(model: Model, ref: graph.Ref) -> str | None:
    layer = graph.graph_of(model).layers.get(ref.layer)
    if isinstance(layer, Model):
        return final_activation(layer, output_refs(layer)[0 if layer.is_sequential else ref.index])
    if layer is None or layer.record is None or layer.family is Family.RECURRENT or layer.kind == "Highway":
        return None
    activation = "softmax" if layer.kind == "Softmax" else layer.settings.get("activation")
    return activation if isinstance(activation, str) else None


def _last_layer(model: Model, ref: graph.Ref) -> Layer | None:
    layer = graph.graph_of(model).layers.get(ref.layer)
    if isinstance(layer, Model):
        return _last_layer(layer, output_refs(layer)[0 if layer.is_sequential else ref.index])
    return layer


def softmax_layer_axis(model: Model, ref: graph.Ref) -> object:
    """The `axis` of the Softmax layer that made an output, or None if another layer did."""
    layer = _last_layer(model, ref)
    if layer is None or layer.kind != "Softmax":
        return None
    axis = layer.settings.get("axis", -1)
    return axis[0] if isinstance(axis, list) and len(axis) == 1 else axis


def hides_activation(model: Model, ref: graph.Ref) -> bool:
    """Whether the last layer is code, or can hand on its very input, so that a softmax may be behind it."""
    layer = _last_layer(model, ref)
    if layer is None or layer.record is None or layer.family is Family.OPERATION:
        return True
    is_identity = layer.kind == "Activation" and layer.settings.get("activation") == "linear"
    return is_identity or layer.kind in _MAY_HAND_ON


def is_probability(model: Model, ref: graph.Ref) -> bool:
    """Whether an output is known to lie between 0 and 1."""
    layer = _last_layer(model, ref)
    if layer is not None and layer.kind == "TimeDistributed":
        return layer.inner["layer"].settings.get("activation") in ("softmax", "sigmoid")
    return final_activation(model, ref) in ("softmax", "sigmoid", "hard_sigmoid")
