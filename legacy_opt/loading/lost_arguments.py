"""Arguments that the user's script gave its own classes, and that their configs do not hold.

The file cannot show that one was passed, but the script's own calls do.
"""

import inspect
import re
from collections.abc import Iterator, Sequence
from types import FunctionType

from tf_keras.optimizers.schedules import LearningRateSchedule

from legacy_opt.files.config import layers
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Problem
from legacy_opt.files.unsaved_arguments import is_saved
from legacy_opt.loading import habits, script_calls
from legacy_opt.loading.user_code import (
    WITHOUT_EFFECT,
    UserCode,
    functions_of,
    is_a_layer,
    is_an_optimizer,
    is_from_a_library,
    library_base,
)

_BY_REFLECTION = {"getattr", "vars", "__dict__"}
_GENERATORS = {"RandomState", "default_rng"}
_SETTING_UP = ("__init__", "build", "get_config")
_IN_THE_GRAPH = re.compile(r"(batch_)?input_(shape|dim|length|dtype)|batch_size|inputs|outputs|cells|dynamic|autocast")
"""What a model's graph holds, or what changes no number."""
IN_KEYWORDS = {"activity_regularizer": None, "clipnorm": None, "clipvalue": None, "global_clipnorm": None, "decay": 0}
"""What base classes take without naming it, with its default."""


def gaps(code: UserCode, made: Sequence[tuple[type, Settings]]) -> Iterator[Problem]:
    """`made` has the class and the saved config of each object."""
    classes = {cls for cls, _ in made}
    for cls, saved in {(cls, tuple(saved)): (cls, saved) for cls, saved in made}.values():
        for call in script_calls.of(cls, code.top_levels, classes):
            yield from _of_a_call(cls, saved, call)


def _of_a_call(cls: type, saved: Settings, call: script_calls.Call) -> Iterator[Problem]:
    is_from_the_file = is_an_optimizer(cls) or issubclass(cls, LearningRateSchedule)  # Even under `--build`.
    defaults = _defaults(cls.__mro__)
    own = list(_defaults([base for base in cls.__mro__ if not is_from_a_library(base)]))
    for key, value in call.arguments(list(defaults), unpacked=own).items():
        default = (IN_KEYWORDS | defaults).get(key, inspect.Parameter.empty)
        if script_calls.is_same(value, default) or not _matters(cls, key) or _from_config_gives_it(cls, key, saved):
            continue
        if not is_saved(key, saved) and not _has_another_name(cls, key):
            cause = "the config lacks it, so the default applies"
            remedy = "make that value the default, and take it out of the call"
        elif is_saved(key, saved) and _is_misquoted(cls, key):
            cause = "`get_config` saved something else under that name"
            remedy = "give the class a `from_config` that passes it"
        else:
            continue
        passes = "may pass" if value is call.node else "passes"
        yield Problem(
            f"Your code {passes} `{key}` to {cls.__name__} in {call.where}, but {cause}.",
            f"If this model was made so, {remedy}.{'' if is_from_the_file else f' {script_calls.OR_BUILD}'}",
            training_only=not is_a_layer(cls),
        )


def _defaults(classes: Sequence[type]) -> dict[str, object]:
    """Of all that their constructors name, in the order of the first."""
    found: dict[str, object] = {}
    for constructor in filter(inspect.isfunction, (vars(cls).get("__init__") for cls in classes)):
        for name, parameter in list(inspect.signature(constructor).parameters.items())[1:]:
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                found.setdefault(name, parameter.default)
    return found


def _methods(cls: type, *names: str) -> list[FunctionType]:
    return [method for method in functions_of(cls) if method.__name__ in names]


def _named_in(methods: Sequence[FunctionType]) -> set[str]:
    return {name for method in methods for name in habits.names_used_by(method)}


def _attributes(cls: type, key: str) -> set[str]:
    """Those in which the user's constructors keep that argument."""
    constructors, pattern = _methods(cls, "__init__"), re.compile(re.escape(key))
    kept = {name for constructor in constructors for name in habits.assigned_from(pattern, constructor.__code__)}
    return (kept | {key}) & _named_in(constructors)


def _matters(cls: type, key: str) -> bool:
    """`weights` may be those of classes, and a `seed` may decide a constant."""
    if key == "weights":
        computing = [method for method in functions_of(cls) if method.__name__ not in _SETTING_UP]
        return not is_a_layer(cls) or bool(_attributes(cls, key) & _named_in(computing))
    if key == "seed":
        return bool(_GENERATORS & _named_in(_methods(cls, *_SETTING_UP)))
    return not (WITHOUT_EFFECT.fullmatch(key) or _IN_THE_GRAPH.fullmatch(key))


def _from_config_gives_it(cls: type, key: str, saved: Settings) -> bool:
    """Whether the user's `from_config` names the argument, or a setting that it must turn into one."""
    telling = (key, *(saved.keys() - _defaults(cls.__mro__).keys()))
    return any(habits.has_the_word(method, word) for method in _methods(cls, "from_config") for word in telling)


def _has_another_name(cls: type, key: str) -> bool:
    """Whether it only spells an argument that was saved, as `nb_filter` did for the `filters` of a built-in base."""
    quoting = _methods(cls, "get_config")
    if kept := _attributes(cls, key):
        return key not in kept and kept <= _named_in(quoting)
    is_known = key in IN_KEYWORDS | _defaults(cls.__mro__)
    quotes_its_base = not quoting or "get_config" in _named_in(quoting)
    base = library_base(cls).__name__
    return not is_known and quotes_its_base and base in layers.RECORDS and base != "Layer"


def _is_misquoted(cls: type, key: str) -> bool:
    quoting, kept = _methods(cls, "get_config"), _attributes(cls, key)
    is_listed = any(habits.has_the_word(method, key) for method in quoting)
    return is_listed and bool(kept) and _named_in(quoting).isdisjoint({key, *kept, *_BY_REFLECTION})
