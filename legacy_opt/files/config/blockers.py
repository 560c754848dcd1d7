"""Everything in an architecture that neither `legacy_opt` nor a conversion can rebuild by itself."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from legacy_opt.files.config import catalog, early_addons_layers, feature_columns, functions, graph, lambda_masks
from legacy_opt.files.config.catalog import Part
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.recognition import why_not_keras_own
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.expressions import lambdas
from legacy_opt.files.expressions.nodes import Node, UntranslatableError
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied

_CODE = (Option.CODE,)


class Foreign(NamedTuple):
    """A name that Keras did not define, and the layer that uses it. `key` is None for the layer's own class."""

    name: str
    layer: Layer
    key: str | None = None

    @property
    def is_initializer(self) -> bool:
        """An initializer has no effect on weights that are loaded."""
        return catalog.part_of(self.key or "") is Part.INITIALIZER


def is_keras_own(layer: Layer, key: str) -> bool:
    """Whether the value of one setting of a built-in layer needs no code."""
    value, part = layer.settings[key], catalog.part_of(key)
    name = catalog.object_name(value)
    if value is None:
        return True
    if part is Part.ACTIVATION and isinstance(value, dict):
        return name in catalog.ACTIVATION_LAYERS
    if part:
        return name in catalog.PARTS[part]
    return layer.kind != "TextVectorization" or key not in catalog.TEXT_STEPS or name in catalog.TEXT_STEPS[key]


def foreign_names(root: Layer) -> Iterator[Foreign]:
    """Every name in the architecture that only the user's code can supply."""
    for layer in root.walk():
        if layer.translation:
            continue
        if layer.needs_code:
            yield Foreign(layer.class_name, layer)
        else:
            keys = [key for key in layer.settings if not is_keras_own(layer, key)]
            yield from (Foreign(catalog.object_name(layer.settings[key]), layer, key) for key in keys)


def find_blockers(root: Layer, origin: Origin, supplied: Supplied) -> list[Problem]:
    found = list(_missing_names(root, origin, supplied))
    for layer in root.walk():
        if layer.why_untranslated:
            cause = (
                f"Layer {layer.name!r} cannot be translated from the SavedModel's graph: it {layer.why_untranslated}."
            )
            found.append(Problem(cause, needs=_CODE))
        if layer.record and layer.record.refusal:
            found.append(Problem(f"Layer {layer.name!r} is a {layer.kind}: {layer.record.refusal}."))
        if layer.kind == "DenseFeatures":
            found += _unknown_column(layer)
        if layer.kind == "Lambda" and not functions.supplied_function(layer, supplied):
            found += _untranslatable_lambda(layer, origin, supplied)
        if lambda_masks.needs_code(layer) and not lambda_masks.supplied_function(layer, supplied):
            found.append(_mask_problem(layer))
        if isinstance(layer, Model):
            found += _untranslatable_operations(layer)
    return list(dict.fromkeys(found))


def _missing_names(root: Layer, origin: Origin, supplied: Supplied) -> Iterator[Problem]:
    """One sentence for each name, however many layers use it."""
    users: dict[tuple[str, str], list[Layer]] = defaultdict(list)
    for foreign in foreign_names(root):
        if not foreign.is_initializer and not supplied.has(foreign.name):
            what = "layer class" if foreign.key is None else catalog.part_of(foreign.key) or "function"
            users[what, foreign.name].append(foreign.layer)
    for (what, name), (first, *others) in users.items():
        if first.is_whole_model:
            yield Problem(f"The model is of the subclass {name}, whose layers are wired in code.", needs=_CODE)
            continue
        where = f"{first.name!r} and {len(others)} more" if others else repr(first.name)
        reason = (why_not_keras_own(first) or "the Keras that saved the file had none") if first.is_custom else None
        detail = f": {reason}" if reason else ""
        remedy = early_addons_layers.REMEDY if early_addons_layers.could_be_one(first, origin) else ""
        yield Problem(f"The {what} {name} is not one of Keras's own (in {where}){detail}.", remedy, _CODE)


def _unknown_column(layer: Layer) -> Iterator[Problem]:
    try:
        feature_columns.columns_of(layer.settings)
    except feature_columns.UnknownColumnError as error:
        yield Problem(
            f"Layer {layer.name!r} is a DenseFeatures with a {error}: feature columns are gone from Keras 3, and only "
            "numbers, buckets and indicators convert. Replace it with preprocessing layers."
        )


def _untranslatable_lambda(layer: Layer, origin: Origin, supplied: Supplied) -> Iterator[Problem]:
    try:
        functions.recover_lambda(layer, origin, supplied)
    except UntranslatableError as error:
        yield lambda_problem(layer, error)


def lambda_problem(layer: Layer, error: UntranslatableError) -> Problem:
    parameters = ", ".join(["x", *lambdas.arguments_from_keras(layer.settings)])
    signature = f"{functions.name_to_supply(layer)}({parameters})"
    return Problem(f"The function of Lambda layer {layer.name!r} {error}. Supply it as `def {signature}`.", needs=_CODE)


def _mask_problem(layer: Layer) -> Problem:
    signature = f"{lambda_masks.names(layer)[-1]}(x, mask)"
    return Problem(f"Lambda layer {layer.name!r} computes a mask. Supply that as `def {signature}`.", needs=_CODE)


def _untranslatable_operations(model: Model) -> Iterator[Problem]:
    for call in graph.graph_of(model).calls:
        if call.layer.family is Family.OPERATION:
            try:
                functions.expression_of(call, lambda ref: Node("input", []))
            except UntranslatableError as error:
                yield operation_problem(call.layer, error)


def operation_problem(layer: Layer, error: UntranslatableError) -> Problem:
    return Problem(f"Op layer {layer.name!r} {error}.")
