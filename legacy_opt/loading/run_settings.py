"""Values that the user's objects read, and that the script chose only when it ran. Importing it gives others."""

import dis
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from types import CodeType, FunctionType, ModuleType

import numpy as np

from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading import habits, read_globals
from legacy_opt.loading.outside_variables import Named, own_functions
from legacy_opt.loading.top_level import TopLevel
from legacy_opt.loading.user_code import UserCode, is_constant, is_from_a_library

_COMMAND_LINES = ("Namespace", "FlagValues")
_OF_GLOBALS = ("LOAD_NAME", "LOAD_GLOBAL")
_OF_ATTRIBUTES = ("LOAD_METHOD", "LOAD_ATTR")
_CALLED_BY_KERAS = re.compile(r"__\w+__|build|call|compile|reset_states?|update_state")
_ENVIRONMENT = re.compile("environ|getenv")
_OF_THE_MACHINE = re.compile(r"(?i)(\w*_)?(keras|eager|backend|tf|gpus?|cuda|path|dir|home|debug|verbose)(_\w*)?")
_IN_PLACE = ("append", "extend", "insert", "update", "fill")
_OF_KERAS = {"built", "__name__", "trainable", "name", "_name"}
Steps = list[dis.Instruction]


def gaps(source: Source, code: UserCode, reached: Sequence[Named]) -> Iterator[Problem]:
    for name, value in reached:
        if type(value).__name__ in _COMMAND_LINES:
            yield Problem(
                f"Your code reads `{name}`, the arguments of its command line. No file holds those that the model was "
                "trained with, so their defaults apply.",
                "Write the values of that run where your layers, losses and metrics read them.",
            )
    modules = {id(vars(top.module)) for top in code.top_levels}
    readers = [reader for reader in own_functions(reached) if id(reader.__globals__) in modules]
    for reader in readers:
        yield from _of_the_environment_in(reader)
    for top in code.top_levels:
        unrun = [*_as_a_script(top.code), *_of_functions(top.code, {reader.__code__ for reader in readers})]
        names = [*_globals(source, code, top, unrun, readers), *_parts_of_globals(top, unrun, reached, readers)]
        names += _attributes(source, unrun, reached, readers)
        for name in dict.fromkeys(names):
            yield Problem(
                f"Your code reads `{name}`, which the script sets again when it runs. No file holds that value, so "
                "the one from importing it applies.",
                "Set it once, to the value that the model was trained with.",
            )
        for name in _from_the_environment(top):
            if read_globals.is_read(name, top, readers, source, code):
                yield Problem(
                    f"Your code reads `{name}`, which comes from an environment variable. No file holds the value "
                    f"that the model was trained with, and now it is {vars(top.module)[name]}.",
                    "Write the value of that run into your code.",
                )


def _from_the_environment(top: TopLevel) -> Iterator[str]:
    """No switch or string that is named after the machine: many a package picks its Keras by `TF_KERAS`."""
    for name in sorted(habits.assigned_from(_ENVIRONMENT, top.code)):
        value = vars(top.module).get(name)
        is_a_number = isinstance(value, float) or (isinstance(value, int) and value not in (0, 1))
        if is_a_number or (isinstance(value, int | str) and not _OF_THE_MACHINE.fullmatch(name)):
            yield name


def _of_the_environment_in(reader: FunctionType) -> Iterator[Problem]:
    loads = [step for step in dis.get_instructions(reader) if step.opname.startswith("LOAD_") and step.argval != "get"]
    for owner, key in itertools.pairwise(loads):
        is_read = owner.opname != "LOAD_CONST" and _ENVIRONMENT.fullmatch(str(owner.argval))
        if is_read and not _OF_THE_MACHINE.fullmatch(str(key.argval)):
            yield Problem(
                f"Your `{reader.__qualname__}` reads the environment variable `{key.argval}`. No file holds the "
                "value that the model was trained with.",
                "Write the value of that run into your code.",
            )


def _as_a_script(module: CodeType) -> Steps:
    """What follows `if __name__ == "__main__":`."""
    return list(itertools.dropwhile(lambda step: step.argval != "__main__", dis.get_instructions(module)))


def _of_functions(module: CodeType, in_use: Collection[CodeType]) -> Iterator[dis.Instruction]:
    """What the objects in use set themselves, they set now too. A `STORE_NAME` in here fills the body of a class."""
    bodies = (body for body in habits.functions_in(module) if body not in in_use)
    return (step for body in bodies for step in dis.get_instructions(body) if step.opname != "STORE_NAME")


def _globals(
    source: Source, code: UserCode, top: TopLevel, unrun: Steps, readers: Sequence[FunctionType]
) -> Iterator[str]:
    values = vars(top.module)
    for name in dict.fromkeys(step.argval for step in unrun if step.opname in ("STORE_NAME", "STORE_GLOBAL")):
        is_a_value = name in values and not (callable(values[name]) or isinstance(values[name], ModuleType))
        if is_a_value and read_globals.is_read(name, top, readers, source, code):
            yield name


def _parts_of_globals(
    top: TopLevel, unrun: Steps, reached: Sequence[Named], readers: Sequence[FunctionType]
) -> Iterator[str]:
    """As in `CONFIG.margin = 3` and `CONFIG["margin"] = 3`."""
    ids = {id(value) for _, value in reached}
    for owner, key, last in zip(unrun, unrun[1:], unrun[2:], strict=False):
        value = vars(top.module).get(owner.argval) if owner.opname in _OF_GLOBALS else None
        if value is None or id(value) not in ids:
            continue
        if key.opname == "STORE_ATTR" and any(key.argval in habits.names_used_by(reader) for reader in readers):
            yield f"{owner.argval}.{key.argval}"
        elif last.opname == "STORE_SUBSCR" and any(habits.has_the_word(reader, key.argval) for reader in readers):
            yield f"{owner.argval}[{key.argval!r}]"
        elif _is_changed_in_place(value, key, last):
            yield owner.argval


def _is_changed_in_place(value: object, following: dis.Instruction, last: dis.Instruction) -> bool:
    """As by `WEIGHTS[i] = 3` and `CONFIG.update(margin=3)`."""
    sets_an_item = last.opname == "STORE_SUBSCR" and not (isinstance(value, dict) and following.opname == "LOAD_CONST")
    calls = following.opname in _OF_ATTRIBUTES and following.argval in _IN_PLACE
    return isinstance(value, list | dict | np.ndarray) and (sets_an_item or calls)


def _attributes(
    source: Source, unrun: Steps, reached: Sequence[Named], readers: Sequence[FunctionType]
) -> Iterator[str]:
    """As in `layer.temperature = 3` or `layer.set_temperature(3)`, where the class starts it at a fixed value."""
    unsaved = _fixed_attributes(reached, readers) - {key for layer in source.model.walk() for key in layer.settings}
    setters = {
        reader.__name__: {name for name, _ in _stores(reader)}
        for reader in readers
        if not _CALLED_BY_KERAS.fullmatch(reader.__name__)
    }
    for owner, step in itertools.pairwise(unrun):
        if owner.argval != "self" and step.opname == "STORE_ATTR":
            yield from unsaved & {step.argval}
        elif owner.argval != "self" and step.opname in _OF_ATTRIBUTES:
            yield from sorted(unsaved & setters.get(step.argval, set()))


def _fixed_attributes(reached: Sequence[Named], readers: Sequence[FunctionType]) -> set[str]:
    stores = [store for reader in readers for store in _stores(reader)]
    computed = {name for name, value in stores if value.opname != "LOAD_CONST"}
    placeholders = {name for name, value in stores if value.argval is None} & computed
    of_objects = {name for name, value in stores if value.opname == "LOAD_CONST"} - placeholders
    classes = [value for _, value in reached if isinstance(value, type) and not is_from_a_library(value)]
    of_classes = {name for cls in classes for name, value in vars(cls).items() if is_constant(value)}
    read = {name for reader in readers for name in habits.names_used_by(reader)}
    return (of_objects | (of_classes & read)) - _OF_KERAS


def _stores(function: FunctionType) -> Iterator[tuple[str, dis.Instruction]]:
    """Each attribute that it assigns, with the last step that computes the value."""
    steps = list(dis.get_instructions(function))
    triples = zip(steps, steps[1:], steps[2:], strict=False)
    return ((store.argval, value) for value, _, store in triples if store.opname == "STORE_ATTR")
