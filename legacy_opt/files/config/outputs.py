"""The outputs of a model."""

from collections import Counter

from legacy_opt.files.config import graph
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
