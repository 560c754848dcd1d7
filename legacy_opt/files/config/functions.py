"""The functions inside an architecture: those of Lambda layers and of op layers."""

import contextlib
from collections.abc import Callable

from legacy_opt.files import changes
from legacy_opt.files.config.graph import Call, Ref, map_refs
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.expressions import lambdas, op_layers
from legacy_opt.files.expressions.nodes import Node, UntranslatableError, ordered
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied


def identifier(name: str) -> str:
    """A layer's name as the name of a Python function."""
    plain = "".join(char if char.isalnum() else "_" for char in name)
    if plain == "lambda":
        return "lambda_"
    return plain if plain.isidentifier() else f"_{plain}"


def supplied_function(layer: Layer, supplied: Supplied) -> str | None:
    """The user's function that stands in for a Lambda layer: one with its name, or with its function's."""
    names = (identifier(layer.name), lambdas.function_name(layer.settings))
    return next((name for name in names if name and name in supplied.names), None)


def recover_lambda(layer: Layer, origin: Origin, supplied: Supplied) -> lambdas.Recovered:
    """Raises `UntranslatableError`."""
    tf1 = not origin.has(changes.TF2_FUNCTIONS)
    return lambdas.recover(layer.settings, tf1=tf1, known_globals=supplied.constants)


def expression_of(call: Call, leaf: Callable[[Ref], Node]) -> Node:
    """What one call of an op layer computes, with `leaf` standing in for each tensor. Raises `UntranslatableError`."""
    layer = call.layer
    return op_layers.expression_of(
        layer.class_name, layer.settings, map_refs(leaf, call.inputs), map_refs(leaf, call.kwargs)
    )


def operations_used(model: Model, origin: Origin, supplied: Supplied) -> set[str]:
    """The names of the operations in the model's Lambda layers."""
    found: set[str] = set()
    for layer in model.walk():
        if layer.kind == "Lambda" and not layer.is_custom and supplied_function(layer, supplied) is None:
            # A function that cannot be recovered blocks the conversion, and is reported there.
            with contextlib.suppress(UntranslatableError):
                found.update(node.op for node in ordered(recover_lambda(layer, origin, supplied).result))
    return found
