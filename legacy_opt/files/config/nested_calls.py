"""Nested models that take or return a dictionary. Keras pairs tensors by their order, which is not always plain."""

import re
from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.config import graph
from legacy_opt.files.config.tree import Model
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin


def list_arguments(root: Model, origin: Origin) -> None:
    """Rewrite each such call as a list, in the order of the model's inputs."""
    for model in root.models():
        for number, node in enumerate(model.inbound_nodes or ()):
            if isinstance(node, dict) and not model.is_sequential and model.inbound_nodes:
                model.inbound_nodes[number] = [node[key] for key in _keys_in_order(model, sorted(node), origin)]


def _keys_in_order(model: Model, keys: list[str], origin: Origin) -> list[str]:
    inputs = graph.graph_of(model).inputs
    names = sorted(inputs) if isinstance(inputs, dict) else [ref.layer for ref in graph.refs_in(inputs)]
    if not set(names) <= set(keys):
        return keys
    model.takes_names_out_of_order |= names != keys[: len(names)]
    return names if origin.has(changes.DICTIONARIES_GO_BY_NAME) else keys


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
