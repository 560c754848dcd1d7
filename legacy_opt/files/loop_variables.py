"""Lambdas that were made in a loop and read its variable, as in `Lambda(lambda x: x[:, i])`.

A graph took the value that the variable had at each call. The file holds its last value for all of them.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from legacy_opt.files import changes
from legacy_opt.files.config import functions, graph
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.expressions import allowed, lambdas
from legacy_opt.files.expressions.nodes import ordered
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied


def gaps(source: Source, origins: Sequence[Origin], supplied: Supplied) -> Iterator[Problem]:
    """Only repeats on one tensor tell. On different tensors, a loop's variable looks like a constant."""
    if all(origin.has(changes.EAGER_EXECUTION) for origin in origins) or source.saved_again:
        return
    for model in source.model.models():
        alike: dict[object, dict[Layer, None]] = defaultdict(dict)
        for call in graph.graph_of(model).calls:
            if call.layer.kind == "Lambda" and not functions.supplied_function(call.layer, supplied):
                stored = json.dumps([call.layer.settings.get(key) for key in ("function", "arguments")], default=str)
                alike[stored, *call.refs][call.layer] = None
        for first, *others in alike.values():
            if others and _may_read_a_loop(first, supplied):
                yield Problem(
                    f"{len(others) + 1} Lambda layers, from {first.name!r} to {others[-1].name!r}, compute the same on "
                    "the same tensor. If they read the variable of a loop, each had its own value in training, and "
                    "Keras saved only the last.",
                    "Give the model from your code with --build, or supply each function with --code under its "
                    f"layer's name, as in `def {functions.identifier(first.name)}(x)`.",
                    (Option.CODE,),
                )


def _may_read_a_loop(layer: Layer, supplied: Supplied) -> bool:
    result = functions.written_expressions(layer, supplied).get(layer)
    if result is None or any(node.op in allowed.RANDOM for node in ordered(result)):  # Then repeats have a point.
        return False
    return lambdas.reads_outside_values(layer.settings, supplied.constants)
