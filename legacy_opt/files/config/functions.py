"""The functions inside an architecture: those of Lambda layers and of op layers."""

import contextlib
from collections.abc import Callable

from legacy_opt.files import changes
from legacy_opt.files.config.graph import Call, Ref, map_refs
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.config.unwrapping import is_array
from legacy_opt.files.expressions import history, lambdas, library_functions, op_layers
from legacy_opt.files.expressions.nodes import Node, UntranslatableError, ordered, to_steps
from legacy_opt.files.findings import Findings, Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied


def identifier(name: str) -> str:
    """A layer's name as the name of a Python function."""
    plain = "".join(char if char.isalnum() else "_" for char in name)
    if plain == "lambda":
        return "lambda_"
    return plain if plain.isidentifier() else f"_{plain}"


def name_to_supply(layer: Layer) -> str:
    """The name to ask the user for a Lambda's function under. That of a library's decorator would fit several."""
    name = lambdas.function_name(layer.settings)
    return identifier(layer.name) if name is None or name in library_functions.WRAPPERS else name


def supplied_function(layer: Layer, supplied: Supplied) -> str | None:
    """The user's function that stands in for a Lambda layer: one with its name, or with its function's."""
    names = (identifier(layer.name), lambdas.function_name(layer.settings))
    return next((name for name in names if name and name in supplied.names), None)


def arguments_of(settings: Settings, array: Callable[[object], object]) -> Settings:
    """The arguments of a Lambda's function. `array` makes each array from its values."""

    def restore(value: object) -> object:
        if isinstance(value, dict):
            return array(value["value"]) if is_array(value) else {key: restore(item) for key, item in value.items()}
        return [restore(item) for item in value] if isinstance(value, list) else value

    return {key: restore(value) for key, value in (settings.get("arguments") or {}).items()}


def _decompile(layer: Layer, supplied: Supplied, *, tf1: bool) -> lambdas.Recovered:
    arguments = arguments_of(layer.settings, lambda values: Node("np.array", [values]))
    recovered = lambdas.recover(layer.settings | {"arguments": arguments}, tf1=tf1, known_globals=supplied.constants)
    history.restore_arrays(recovered.result)
    if any(map(_indexes_array_by_numbers, ordered(recovered.result))):
        raise UntranslatableError("indexes an array with several numbers, which could be rows or one position")
    return recovered


def _indexes_array_by_numbers(node: Node) -> bool:
    """An expression does not tell `array[0, 1]` from `array[[0, 1]]`."""
    match node:
        case Node("getitem", [Node(op), list(index)]):
            return op.startswith("np.") and all(isinstance(part, int) for part in index)
    return False


def recover_lambda(layer: Layer, origin: Origin, supplied: Supplied) -> lambdas.Recovered:
    """Raises `UntranslatableError`."""
    recovered = _decompile(layer, supplied, tf1=not origin.has(changes.TF2_FUNCTIONS))
    history.settle(recovered.result, origin, layer.global_data_format)
    return recovered._replace(steps=to_steps(recovered.result))


def expression_of(call: Call, leaf: Callable[[Ref], Node]) -> Node:
    """What one call of an op layer computes, with `leaf` standing in for each tensor. Raises `UntranslatableError`."""
    layer = call.layer
    return op_layers.expression_of(
        layer.class_name, layer.settings, map_refs(leaf, call.inputs), map_refs(leaf, call.kwargs)
    )


def written_expressions(model: Layer, supplied: Supplied) -> dict[Layer, object]:
    """What each Lambda layer computes, under the names that its author wrote."""
    found: dict[Layer, object] = {}
    for layer in model.walk():
        if layer.kind == "Lambda" and supplied_function(layer, supplied) is None:
            # A function that cannot be recovered blocks the conversion, and is reported there.
            with contextlib.suppress(UntranslatableError):
                found[layer] = _decompile(layer, supplied, tf1=False).result
    return found


def result_of(call: Call, supplied: Supplied) -> object:
    """What a call of a Lambda or an op layer computes. It is None for any other, and where that is not known."""
    if call.layer.family is Family.OPERATION:
        with contextlib.suppress(UntranslatableError):  # That blocks the conversion, and is reported there.
            return expression_of(call, lambda _: Node("input", []))
    return written_expressions(call.layer, supplied).get(call.layer)


def returning_their_input(model: Model, supplied: Supplied) -> set[Layer]:
    """The layers that may return the very tensor that they got. A function that the user supplies might."""
    written = written_expressions(model, supplied)
    return {
        layer
        for layer in model.walk()
        if layer.kind == "Layer"
        or (
            layer.kind == "Lambda"
            and (layer not in written or history.inputs_returned(written[layer], dtype_of(layer)))
        )
        or (layer.kind == "TFOpLambda" and layer.settings.get("function") in ("cast", "convert_to_tensor"))
    }


def dtype_of(layer: Layer) -> str:
    return str(layer.settings.get("dtype") or "float32").removeprefix("mixed_")


def data_formats_in(model: Model) -> set[object]:
    """No file holds the data format of `keras.json`. Layers that took their default from it tell what it was."""
    return {layer.settings.get("data_format") for layer in model.walk() if layer.kind != "Flatten"} - {None}


def infer_data_format(model: Model, supplied: Supplied, findings: Findings) -> None:
    seen = data_formats_in(model)
    for layer, result in written_expressions(model, supplied).items():
        if not history.reads_data_format(result):
            continue
        if len(seen) == 1:
            layer.global_data_format = str(next(iter(seen)))
        else:
            cause = (
                f"Lambda layer {layer.name!r} uses the image data format of keras.json, which the file does not tell. "
                "It is taken to be channels_last."
            )
            remedy = f"Supply the function as `{identifier(layer.name)}` with --code, and name the format in it."
            findings.gap(Problem(cause, remedy, (Option.CODE,)))
