"""Functions of Lambda layers that the user's code has in a later form than the file.

The supplied one runs, though the model was trained with the stored one. Two Pythons compile one source differently,
so only a number or a name that took the place of another counts, and a default.
"""

import marshal
import re
from collections.abc import Iterator
from types import FunctionType

from legacy_opt.files.config import functions
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.expressions import lambdas
from legacy_opt.files.expressions.unmarshal import Code, unmarshal
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.loading.user_code import UserCode, is_constant

_NOT_WRITTEN = re.compile(r"True|False|__\w+__")
"""What Python 2 looked up as globals, and the helpers that we put into the user's code."""


def gaps(source: Source, code: UserCode) -> Iterator[Problem]:
    for layer in source.model.walk():
        name = functions.supplied_function(layer, code.supplied) if layer.kind == "Lambda" else None
        if name is None or name != lambdas.function_name(layer.settings):
            continue
        function = code.find(name)
        is_plain = isinstance(function, FunctionType) and function.__code__.co_name == name
        if is_plain and (edit := next(_edits(layer, function), None)):
            yield Problem(
                f"Your function `{name}` is not the one that Lambda layer {layer.name!r} was saved with: {edit}.",
                _remedy(layer, name, code),
            )


def _remedy(layer: Layer, name: str, code: UserCode) -> str:
    if functions.written_expressions(layer, Supplied(constants=code.supplied.constants)):
        return "Restore it, or rename it to get the file's."
    of_layer = functions.identifier(layer.name)
    return "Restore it." if of_layer == name else f"Restore it. If you meant the change, name it `{of_layer}`."


def _edits(layer: Layer, function: FunctionType) -> Iterator[str]:
    if (saved := lambdas.saved_function(layer.settings)) is None:
        return
    then, now = set(_parts(saved.code)), set(_parts(unmarshal(marshal.dumps(function.__code__))))
    # Python 2 left a division of two numbers for later, and Windows may have changed a number.
    has_true_numbers = saved.code.layout != "2.7" and not lambdas.doubts(layer.settings)
    for kind in (int | float, str) if has_true_numbers else (str,):
        gone, new = (sorted(part for part in parts if isinstance(part, kind)) for parts in (then - now, now - then))
        if gone and new:
            yield f"it has `{new[0]}`, and that had `{gone[0]}`"
    parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
    given = layer.settings.get("arguments") or {}
    for key, default in zip(reversed(parameters), reversed(function.__defaults__ or ()), strict=False):
        stored = saved.defaults.get(key, default)
        is_same = not is_constant(default) or _is_same(plain_config(default), plain_config(stored))
        if not (is_same or key in given):
            yield f"its `{key}` defaults to {default!r}, and did to {stored!r}"


def _parts(value: object) -> Iterator[str | float]:
    """The names and numbers, with those of inner functions."""
    if isinstance(value, Code):
        yield from (name for name in value.names if not _NOT_WRITTEN.fullmatch(name))
        yield from _parts(value.consts)
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, int | float):
        yield value


def _is_same(one: object, other: object) -> bool:
    """A NaN equals nothing, and 2 reads otherwise than 2.0."""
    return one == other or repr(one) == repr(other)
