"""Arguments that the user's script gave its own classes, and that their configs do not hold.

The file cannot show that one was passed, but the script's own calls do.
"""

import inspect
import re
from collections.abc import Iterator, Sequence
from types import FunctionType

from tf_keras.optimizers.schedules import LearningRateSchedule

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Problem
from legacy_opt.files.unsaved_arguments import is_saved
from legacy_opt.loading import habits, script_calls
from legacy_opt.loading.user_code import WITHOUT_EFFECT, UserCode, functions_of, is_a_layer, is_an_optimizer

_BY_REFLECTION = {"getattr", "vars", "__dict__"}
_NEVER_SAVED = {"activity_regularizer": None}
"""What every layer takes and no base class saves, with its default."""


def gaps(code: UserCode, made: Sequence[tuple[type, Settings]]) -> Iterator[Problem]:
    """`made` has the class and the saved config of each object."""
    classes = {cls for cls, _ in made}
    for cls, saved in {(cls, tuple(saved)): (cls, saved) for cls, saved in made}.values():
        for call in script_calls.of(cls, code.top_levels, classes):
            yield from _of_a_call(cls, saved, call)


def _of_a_call(cls: type, saved: Settings, call: script_calls.Call) -> Iterator[Problem]:
    is_from_the_file = is_an_optimizer(cls) or issubclass(cls, LearningRateSchedule)  # Even under `--build`.
    parameters, or_build = _parameters(cls), "" if is_from_the_file else script_calls.OR_BUILD
    defaults = _NEVER_SAVED | {name: parameter.default for name, parameter in parameters.items()}
    for key, value in call.arguments(list(parameters)).items():
        is_the_default = key in defaults and script_calls.is_same(value, defaults[key])
        if not is_the_default and (loss := _how_lost(cls, key, saved)):
            cause, remedy = loss
            yield Problem(
                f"Your code passes `{key}` to {cls.__name__} in {call.where}, but {cause}.",
                f"If this model was made so, {remedy}. {or_build}".strip(),
                training_only=not is_a_layer(cls),
            )


def _methods(cls: type, name: str) -> list[FunctionType]:
    return [method for method in functions_of(cls) if method.__name__ == name]


def _parameters(cls: type) -> dict[str, inspect.Parameter]:
    """Those that the user's constructors name, in the order of the class's own."""
    found: dict[str, inspect.Parameter] = {}
    for constructor in _methods(cls, "__init__"):
        for name, parameter in list(inspect.signature(constructor).parameters.items())[1:]:
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                found.setdefault(name, parameter)
    return found


def _how_lost(cls: type, key: str, saved: Settings) -> tuple[str, str] | None:
    """The cause and the remedy, if the object does not get that argument back."""
    constructors, parameters = _methods(cls, "__init__"), _parameters(cls)
    is_taken = key in parameters or any(habits.has_the_word(each, key) for each in constructors)
    if WITHOUT_EFFECT.fullmatch(key) or not (is_taken or key in _NEVER_SAVED):
        return None
    telling = (key, *(name for name in saved if name not in parameters and name not in ("name", "dtype", "trainable")))
    if any(habits.has_the_word(method, word) for method in _methods(cls, "from_config") for word in telling):
        return None
    kept = {name for each in constructors for name in habits.assigned_from(re.compile(re.escape(key)), each.__code__)}
    kept -= {name for each in constructors for name in each.__code__.co_varnames if name not in each.__code__.co_names}
    quoting = _methods(cls, "get_config")
    quoted = {name for method in quoting for name in habits.names_used_by(method)}
    if not is_saved(key, saved):
        if kept and kept <= quoted:  # It is another spelling of an argument that was saved.
            return None
        return "the config lacks it, so the default applies", "make that value the default, and take it out of the call"
    is_misquoted = key in kept and not quoted & (kept | _BY_REFLECTION)
    if is_misquoted and any(habits.has_the_word(method, key) for method in quoting):
        return "`get_config` saved something else under that name", "give the class a `from_config` that passes it"
    return None
