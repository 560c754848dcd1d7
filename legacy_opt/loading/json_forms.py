"""What JSON made of the settings of the user's classes: lists of tuples, and strings of the numbers that were keys."""

import inspect
from collections.abc import Sequence
from types import FunctionType

from legacy_opt.loading import habits


def restored(key: str, value: object, methods: Sequence[FunctionType]) -> object:
    """`value` as it was, where the class's own `methods` show that."""
    if isinstance(value, list) and any(_has_a_tuple_as_default(method, key) for method in methods):
        return tuple(value)
    is_numbered = isinstance(value, dict) and all(str(name).isdecimal() for name in value)
    if isinstance(value, dict) and is_numbered and not any(_takes_strings(method, list(value)) for method in methods):
        return {int(name): item for name, item in value.items()}
    return value


def _has_a_tuple_as_default(method: FunctionType, key: str) -> bool:
    parameter = inspect.signature(method).parameters.get(key)
    return method.__name__ == "__init__" and parameter is not None and isinstance(parameter.default, tuple)


def _takes_strings(method: FunctionType, names: Sequence[str]) -> bool:
    return habits.makes_strings(method) or any(habits.has_the_word(method, name) for name in names)
