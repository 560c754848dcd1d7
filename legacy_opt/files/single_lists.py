"""A Lambda that was called on a list of one tensor, as in `Lambda(lambda x: x[0] * 2)([y])`.

The file has the same call for the list and for the tensor itself, and Keras reloaded it as the latter.
"""

from collections.abc import Iterator

from legacy_opt.files.config import functions, graph
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.expressions.nodes import Node, nodes_in, ordered
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied

_TAKE_A_LIST = {"sum", "K.concatenate", "K.stack", "tf.add_n", "tf.concat", "tf.stack"}


def gaps(source: Source, supplied: Supplied) -> Iterator[Problem]:
    """With a batch of one, `x[0]` is a usual way to reach the sample."""
    written = functions.written_expressions(source.model, supplied)
    suspects = {layer for layer, result in written.items() if _treats_its_input_as_a_list(result)}
    if not suspects or (source.model.input_shape or [None])[0] == 1:
        return
    for layer in _called_on_one_tensor(source, suspects):
        yield Problem(
            f"Lambda layer {layer.name!r} treats its input as a list. If it was called on a list of one tensor, the "
            "file does not show that. It gets the tensor itself, as after Keras's own `load_model`.",
            f"Supply it as `def {functions.identifier(layer.name)}(x)` with --code, where `x` is the tensor.",
            (Option.CODE,),
        )


def _called_on_one_tensor(source: Source, layers: set[Layer]) -> list[Layer]:
    """In a Sequential, the layer before may have given several."""
    calls = [call for model in source.model.models() if not model.is_sequential for call in graph.graph_of(model).calls]
    return list(dict.fromkeys(call.layer for call in calls if call.layer in layers and len(call.refs) == 1))


def _treats_its_input_as_a_list(result: object) -> bool:
    uses = [node for node in ordered(result) if any(used.op == "input" for used in nodes_in([node.args, node.kwargs]))]
    return bool(uses) and all(map(_takes_a_list, uses))


def _takes_a_list(node: Node) -> bool:
    match node:
        case Node("getitem", [Node("input"), 0 | -1]):
            return True
        case Node(op, [Node("input"), *_]):
            return op in _TAKE_A_LIST
    return False
