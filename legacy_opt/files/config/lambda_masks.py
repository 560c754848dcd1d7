"""The function that a Lambda layer got as `mask=`, which makes the mask of its output."""

from legacy_opt.files.config import functions
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.expressions import history, lambdas
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.supplied import Supplied


def _stored(layer: Layer) -> dict[str, object] | None:
    """In the form of the layer's main function."""
    if layer.kind != "Lambda" or layer.settings.get("mask") is None:
        return None
    return {"function": layer.settings["mask"], "function_type": layer.settings.get("mask_type")}


def handed_on(layer: Layer) -> list[int | None] | None:
    """Whose mask each output gets, as `history.inputs_returned` says it. None if it takes the user's code to tell."""
    if (stored := _stored(layer)) is None:
        return []
    try:
        result = lambdas.recover_mask(stored)
    except UntranslatableError:
        return None
    return [] if result is None else history.inputs_returned(result, "bool") or None


def needs_code(layer: Layer) -> bool:
    return handed_on(layer) is None


def names(layer: Layer) -> list[str]:
    """Those under which the user may supply it. Ask for the last."""
    own = lambdas.function_name(_stored(layer) or {})
    return [f"{functions.identifier(layer.name).rstrip('_')}_mask", *([own] if own else [])]


def supplied_function(layer: Layer, supplied: Supplied) -> str | None:
    return next((name for name in names(layer) if name in supplied.names), None) if needs_code(layer) else None
