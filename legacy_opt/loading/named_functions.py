"""Functions that a file has only by name, and to which the user's script gave settings."""

import ast
import inspect
from collections.abc import Iterator, Sequence
from types import FunctionType

from legacy_opt.files.findings import Problem
from legacy_opt.loading import habits, script_calls
from legacy_opt.loading.script_calls import OR_BUILD
from legacy_opt.loading.user_code import UserCode, is_constant, is_from_a_library


def gaps(code: UserCode, in_use: Sequence[object]) -> Iterator[Problem]:
    for value in in_use:
        if inspect.isfunction(value) and not is_from_a_library(value):
            yield from _of_partials(value, code, in_use)
        if maker := _maker_of(value):
            yield from _of_a_maker(maker, value, code, in_use)


def _of_partials(function: FunctionType, code: UserCode, in_use: Sequence[object]) -> Iterator[Problem]:
    """Keras needed a `__name__`, and most scripts gave their `partial` that of its function."""
    parameters = inspect.signature(function).parameters
    for call in (call for call in script_calls.of(function, code.top_levels, in_use) if call.is_partial):
        if not _takes_a_name(call, function.__name__):
            continue
        for key, value in call.arguments(list(parameters)).items():
            if key in parameters and not script_calls.is_same(value, parameters[key].default):
                yield Problem(
                    f"The file has only the name `{function.__name__}`, so its default for `{key}` applies. But "
                    f"{call.where} gives it another.",
                    f"If this model was made so, make that value the default, and take it out of the call. {OR_BUILD}",
                )


def _takes_a_name(call: script_calls.Call, name: str) -> bool:
    """One that the script named otherwise is in the file under that other name."""
    for node in ast.walk(call.top.syntax):
        match node:
            case _ if script_calls.last_name(node) == "update_wrapper":
                return True
            case ast.Assign([ast.Attribute(attr="__name__")], ast.Attribute(attr="__name__")):
                return True
            case ast.Assign([ast.Attribute(attr="__name__")], ast.Constant(given)) if given == name:
                return True
    return False


def _maker_of(value: object) -> object:
    """The factory of a closure or the class of a method, if all that it makes have the same name."""
    if inspect.ismethod(value):
        return None if is_from_a_library(type(value.__self__)) else type(value.__self__)
    if not inspect.isfunction(value) or value.__name__ != value.__code__.co_name:
        return None
    factory = value.__globals__.get(value.__qualname__.removesuffix(f".<locals>.{value.__name__}"))
    is_its_factory = inspect.isfunction(factory) and value.__code__ in habits.functions_in(factory.__code__)
    return factory if is_its_factory else None


def _of_a_maker(maker: object, made: object, code: UserCode, in_use: Sequence[object]) -> Iterator[Problem]:
    """Only values that the source shows are compared: a variable may well hold the one that is supplied."""
    assert callable(maker)
    parameters = inspect.signature(maker).parameters
    calls = [(call, call.arguments(list(parameters))) for call in script_calls.of(maker, code.top_levels, in_use)]
    for key, parameter in parameters.items():
        given = [(call, arguments.get(key, parameter.default)) for call, arguments in calls]
        known = [(call, value) for call, value in given if value is None or is_constant(value)]
        if other := next((call for call, value in known if not script_calls.is_same(value, known[0][1])), None):
            yield Problem(
                f"The file has only the name `{getattr(made, '__name__', '')}`, so one function stands for all its "
                f"uses. But your code makes it with one `{key}` in {known[0][0].where}, and another in {other.where}.",
                f"Keep only the call that this model was made with. {OR_BUILD}",
            )
            return
