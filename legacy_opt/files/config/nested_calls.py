"""Nested models that were called on a dictionary. Releases differ in which input gets which of its tensors."""

from legacy_opt.files import changes
from legacy_opt.files.config import graph
from legacy_opt.files.config.tree import Model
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
