"""Decides which layers are Keras's own, and checks the settings of those."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.config.layers import PADDING_BEFORE, RECORDS
from legacy_opt.files.config.tree import Layer, Model, malformed
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied


class _Type(NamedTuple):
    description: str
    fits: Callable[[object], bool]


def _is_int(value: object) -> bool:
    return type(value) is int


def _is_whole(value: object) -> bool:
    return _is_int(value) or (type(value) is float and value.is_integer())


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _is_count(value: object) -> bool:
    return isinstance(value, int | float) and _is_whole(value) and value > 0


def _one_or_a_list(fits: Callable[[object], bool]) -> Callable[[object], bool]:
    return lambda value: bool(value) and all(map(fits, value)) if isinstance(value, list) else fits(value)


def _list_of(fits: Callable[[object], bool]) -> Callable[[object], bool]:
    return lambda value: isinstance(value, list) and all(map(fits, value))


def _optional(fits: Callable[[object], bool]) -> Callable[[object], bool]:
    return lambda value: value is None or fits(value)


def _is_part(value: object) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("class_name"), str) and isinstance(value.get("config", {}), dict)
    return isinstance(value, str | None)


_COUNT = _Type("a positive whole number", _is_count)
_SIZES = _Type("one or more positive whole numbers", _one_or_a_list(_is_count))
_NUMBER = _Type("a number", _optional(_is_number))
_TEXT = _Type("a name", lambda value: isinstance(value, str | None))
_PART = _Type("a name or a config", _is_part)
_NOTHING = _Type("a layer", lambda value: value is None)  # `tree` has taken the well-formed ones out.
_TYPES = {
    **dict.fromkeys(("units", "output_dim", "num_heads", "key_dim", "pieces", "depth_multiplier", "n"), _COUNT),
    **dict.fromkeys(("filters", "input_dim", "num_tokens"), _Type(_COUNT.description, _optional(_is_count))),
    **dict.fromkeys(("kernel_size", "pool_size", "dilation_rate"), _SIZES),
    **dict.fromkeys(("rate", "dropout", "recurrent_dropout"), _NUMBER),
    **dict.fromkeys(("dtype", "data_format", "output_mode", "metric_name"), _TEXT),
    **dict.fromkeys(("layer", "backward_layer", "cell", "cells"), _NOTHING),
    "strides": _Type(_SIZES.description, _optional(_SIZES.fits)),
    "stddev": _Type("one or more numbers", _optional(_one_or_a_list(_is_number))),
    "groups": _Type("a whole number", _optional(_is_whole)),
    "axis": _Type("an axis", _optional(lambda value: _is_int(value) or _list_of(_is_int)(value))),
    PADDING_BEFORE: _Type("a list of sizes", _list_of(_is_int)),
    "dims": _Type("a list of axes", _list_of(_is_int)),
    "target_shape": _Type("a shape", _list_of(_optional(_is_whole))),
    "arguments": _Type("a dictionary", lambda value: isinstance(value, dict | None)),
}
"""The types of the settings that our own code computes with. Keras judges the others."""


def _given_keys(layer: Layer) -> set[str]:
    keys = {key for key, value in layer.settings.items() if value is not None} | layer.inner.keys()
    return keys | {"cells"} if layer.cells else keys


def why_not_keras_own(layer: Layer) -> str | None:
    """Why a layer is not the class of Keras that has its name, if its settings tell."""
    record = RECORDS.get(layer.class_name)
    if record is None or record.keys is None:
        return None
    if unknown := sorted((layer.settings.keys() | _given_keys(layer)) - record.keys):
        return f"it has the setting `{unknown[0]}`"
    if missing := sorted(record.required - _given_keys(layer)):
        return f"it lacks the setting `{missing[0]}`"
    return None


def recognize(root: Layer, supplied: Supplied, origins: Sequence[Origin] = ()) -> None:
    """Mark the layers that only share a name with a class of Keras. Refuse settings of the wrong type.

    `origins` are the releases that could have written the file. A class that none of them had is the user's.
    """
    for layer in root.walk():
        if layer.record is None:
            continue
        added = changes.ADDED_LAYERS.get(layer.class_name)
        came_later = added is not None and bool(origins) and not any(origin.has(added) for origin in origins)
        layer.is_custom = came_later or supplied.has_layer(layer.class_name) or why_not_keras_own(layer) is not None
        if not layer.is_custom:
            _check_types(layer)


def _check_types(layer: Layer) -> None:
    for key, value in layer.settings.items():
        wanted = _PART if catalog.part_of(key) else _TYPES.get(key)
        if wanted and not wanted.fits(value):
            raise MigrationError(  # Old Keras checked few arguments, so it may well have written this.
                f"The architecture gives {layer.name!r} `{key}={value!r:.40}`, where {wanted.description} belongs.",
                "Save the architecture as JSON, correct that setting, and pass this file as --weights.",
            )
    if layer.kind == "BatchNormalization" and layer.settings.get("axis", -1) in (None, []):
        raise malformed(f"gives {layer.name!r} no axis")
    if layer.kind == "Bidirectional" and any(isinstance(inner, Model) for inner in layer.children):
        raise malformed(f"has a model inside the Bidirectional {layer.name!r}")
