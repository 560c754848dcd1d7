"""Selecting weights by name, in a way that Keras 2 names keep working."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence

from modern_opt.core.types import Variable

Matcher = Callable[[str, Variable], bool]


def searchable_name(variable: Variable) -> str:
    """The path as `/model/dense/kernel:0`.

    With both ends marked, the key `/dense/kernel:0` selects exactly one weight,
    whatever the model is called.
    """
    path = getattr(variable, "path", None) or variable.name.removesuffix(":0")
    return f"/{path}:0"


def contains(key: str, variable: Variable) -> bool:
    return key in searchable_name(variable)


def is_named(key: str, variable: Variable) -> bool:
    return searchable_name(variable).endswith(f"/{key.removeprefix('/').removesuffix(':0')}:0")


def matches_pattern(pattern: str, variable: Variable) -> bool:
    name = searchable_name(variable)
    return any(re.search(pattern, spelling) for spelling in (name, name[1:]))


def first_match(keys: Iterable[str], variable: Variable, matcher: Matcher) -> str | None:
    return next((key for key in keys if matcher(key, variable)), None)


def warn_of_unused(argument: str, keys: Iterable[str], variables: Sequence[Variable], matcher: Matcher) -> None:
    unused = [key for key in keys if not any(matcher(key, variable) for variable in variables)]
    if unused and variables:
        warnings.warn(
            f"`{argument}` has keys that match no weight: {unused}. "
            f"Weights are named like '{searchable_name(variables[0])[1:]}'.",
            stacklevel=3,
        )
