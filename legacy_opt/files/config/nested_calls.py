"""Nested models that take or return a dictionary. Keras pairs tensors by their order, which is not always plain."""

import re
from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.config import graph
from legacy_opt.files.config.tree import Model
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin


def list_arguments(root: Model, origin: Origin) -> None:
    """Rewrite each call on a dictionary as one on a list, in the order of the model's inputs."""
    for model in root.models():
        if model.inbound_nodes and not model.is_sequential:
            model.inbound_nodes = [_as_a_list(node, model, origin) for node in model.inbound_nodes]


def _as_a_list(node: object, model: Model, origin: Origin) -> object:
    if not isinstance(node, dict):
        return node
    inputs, keys = graph.graph_of(model).inputs, sorted(node)
    names = sorted(inputs) if isinstance(inputs, dict) else [ref.layer for ref in graph.refs_in(inputs)]
    has_names = set(names) <= set(keys)
    model.takes_names_out_of_order |= has_names and names != keys[: len(names)]
    if not (has_names and origin.has(changes.DICTIONARIES_GO_BY_NAME)):
        return [node[key] for key in keys]
    # Further keys stay, since they may be all that holds a layer in the model.
    return [node[name] for name in names] if len(names) == len(keys) else node


def numbered_outputs(root: Model) -> Iterator[Problem]:
    """A call's outputs are stored by their place among the sorted keys, and JSON turns 8 and 16 into text."""
    for model in root.models():
        keys = list(model.output_layers) if isinstance(model.output_layers, dict) and model is not root else []
        if all(re.fullmatch(r"-?\d+", key) for key in keys) and sorted(keys) != sorted(keys, key=int):
            yield Problem(
                f"The outputs of {model.name!r} have the keys {', '.join(keys)}. They are taken to be text. If they "
                "were numbers, the layers after it get the wrong ones, as after Keras's own `load_model`.",
                "Give the model from your code, with --build FILE.py:NAME.",
            )
