"""The outputs of a model."""

from collections import Counter

from legacy_opt.files.config import graph
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Model


def output_refs(model: Model) -> list[graph.Ref]:
    return graph.refs_in(graph.graph_of(model).outputs)


def output_names(model: Model) -> list[str]:
    """The keys by which `compile` knew the outputs, in the order of the flattened outputs."""
    outputs = graph.graph_of(model).outputs
    if isinstance(outputs, dict) and all(isinstance(ref, graph.Ref) for ref in outputs.values()):
        return sorted(outputs)
    seen: Counter[str] = Counter()
    names = []
    for ref in graph.refs_in(outputs):
        names.append(f"{ref.layer}_{seen[ref.layer]}" if seen[ref.layer] else ref.layer)
        seen[ref.layer] += 1
    return names


def final_activation(model: Model, ref: graph.Ref) -> str | None:
    layer = graph.graph_of(model).layers.get(ref.layer)
    if isinstance(layer, Model):
        return final_activation(layer, output_refs(layer)[0 if layer.is_sequential else ref.index])
    if layer is None or layer.record is None or layer.family is Family.RECURRENT or layer.kind == "Highway":
        return None
    activation = "softmax" if layer.kind == "Softmax" else layer.settings.get("activation")
    return activation if isinstance(activation, str) else None
