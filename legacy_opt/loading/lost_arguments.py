"""Arguments that the user's script gave its own classes, and that their configs do not hold.

The file cannot show that one was passed, but the script's own calls do.
"""

import ast
import inspect
import re
from collections.abc import Collection, Iterator, Sequence
from types import FunctionType

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Problem
from legacy_opt.files.unsaved_arguments import is_saved
from legacy_opt.loading import habits
from legacy_opt.loading.top_level import TopLevel
from legacy_opt.loading.user_code import WITHOUT_EFFECT, UserCode, functions_of, is_a_layer, is_constant

_OR_BUILD = "Or name the code that makes the model: --build FILE.py:NAME"
_BY_REFLECTION = {"getattr", "vars", "__dict__"}
_NO_DEFAULT = inspect.Parameter.empty


def gaps(code: UserCode, made: Sequence[tuple[type, Settings]]) -> Iterator[Problem]:
    """`made` has the class and the saved config of each object."""
    classes = {cls for cls, _ in made}
    for cls, saved in {(cls, tuple(saved)): (cls, saved) for cls, saved in made}.values():
        for top in (top for top in code.top_levels if cls.__name__ in habits.names_in(top.code)):
            for call in _calls(top, classes):
                if _is_a_name_for(cls, call.func, top):
                    yield from _of_a_call(cls, saved, call, top)


def _of_a_call(cls: type, saved: Settings, call: ast.Call, top: TopLevel) -> Iterator[Problem]:
    for key, value in _arguments(cls, call).items():
        if (loss := _how_lost(cls, key, saved)) and not _is_the_default(cls, key, value, top):
            cause, remedy = loss
            yield Problem(
                f"{top.path.name} passes `{key}` to {cls.__name__} in line {call.lineno}, but {cause}.",
                f"If this model was made so, {remedy}. {_OR_BUILD}",
                training_only=not is_a_layer(cls),
            )


def _calls(top: TopLevel, in_use: Collection[type]) -> Iterator[ast.Call]:
    """Not those that make the parts of a layer: these are in no config, and get their arguments again."""
    for statement in top.syntax.body:
        cls = vars(top.module).get(statement.name) if isinstance(statement, ast.ClassDef) else None
        if isinstance(cls, type) and (cls in in_use or (is_a_layer(cls) and not hasattr(cls, "fit"))):
            continue
        for node in ast.walk(statement):
            match node:
                case ast.Call(ast.Name("partial") | ast.Attribute(attr="partial"), [function, *given], keywords):
                    yield ast.copy_location(ast.Call(function, given, keywords), node)
                case ast.Call():
                    yield node


def _is_a_name_for(cls: type, node: ast.expr, top: TopLevel) -> bool:
    """`keras.layers.Attention` is none for the user's `Attention`. A name that a function imports is taken for one."""
    is_spelled_so = cls.__name__ in (getattr(node, "id", None), getattr(node, "attr", None))
    if not is_spelled_so:
        return isinstance(node, ast.Name) and vars(top.module).get(node.id) is cls
    found = _value_of(node, top)
    return found is cls or not isinstance(found, type)


def _value_of(node: ast.expr, top: TopLevel) -> object:
    """That of a literal, a global or an attribute of one. Any other expression stands for itself."""
    match node:
        case ast.Name(name) if name not in _local_names(top):
            return vars(top.module).get(name, node)
        case ast.Attribute(owner, name):
            return getattr(_value_of(owner, top), name, node)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return node


def _local_names(top: TopLevel) -> set[str]:
    return {name for body in habits.functions_in(top.code) for name in (*body.co_varnames, *body.co_cellvars)}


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


def _arguments(cls: type, call: ast.Call) -> dict[str, ast.expr]:
    """A `*args` or a `**settings` may hold any."""
    names = list(_parameters(cls))
    given = dict(zip(names, call.args, strict=False)) | {word.arg: word.value for word in call.keywords if word.arg}
    unpacks = any(isinstance(item, ast.Starred) for item in call.args) or not all(word.arg for word in call.keywords)
    return {**dict.fromkeys(names if unpacks else (), call), **given}


def _is_the_default(cls: type, key: str, value: ast.expr, top: TopLevel) -> bool:
    parameter, given = _parameters(cls).get(key), _value_of(value, top)
    default = parameter.default if parameter else None if key == "activity_regularizer" else _NO_DEFAULT
    return given is default or (is_constant(given) and is_constant(default) and given == default)


def _how_lost(cls: type, key: str, saved: Settings) -> tuple[str, str] | None:
    """The cause and the remedy, if the object does not get that argument back."""
    constructors, parameters = _methods(cls, "__init__"), _parameters(cls)
    is_taken = key in parameters or any(habits.has_the_word(each, key) for each in constructors)
    if WITHOUT_EFFECT.fullmatch(key) or not (is_taken or key == "activity_regularizer"):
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
