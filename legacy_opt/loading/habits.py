"""What the bytecode of the user's objects shows, where that decides whether a change between releases matters."""

import dis
import functools
import inspect
import itertools
import re
from collections.abc import Iterator
from types import CodeType, FunctionType

_CHANGED_IN_TF2 = ({"image", "resize"}, {"nn", "dropout"})
_OF_PARTS = ("STORE_SUBSCR", "STORE_SLICE")
_OF_THE_FORM = re.compile(r"\w*shape|\w+_like|dtype|ndim|size")


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that a function names, with those of the functions inside it."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)


def functions_in(code: CodeType) -> Iterator[CodeType]:
    """The bodies of its functions and classes, at any depth."""
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from functions_in(inner)


@functools.cache
def globals_in(code: CodeType) -> tuple[str, ...]:
    """Those of `names_in` that are globals. `self.model` says nothing of the script's `model`."""
    own = [step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in globals_in(each)]
    return tuple(dict.fromkeys(own + inner))


def assigned_from(functions: re.Pattern[str], code: CodeType) -> set[str]:
    """The variables and attributes that it assigns from one of `functions`, directly or through others."""
    found: set[str] = set()
    loaded: set[str] = set()
    containers: dict[object, str] = {}  # `self.m[i]` starts at the same place in the source as `self.m`.
    for step in dis.get_instructions(code):
        start = step.positions and (step.positions.lineno, step.positions.col_offset)
        if step.opname in ("STORE_FAST", "STORE_DEREF", "STORE_NAME", "STORE_GLOBAL", "STORE_ATTR", *_OF_PARTS):
            target = containers.get(start) if step.opname in _OF_PARTS else step.argval
            uses_values = loaded & found and not any(map(_OF_THE_FORM.fullmatch, loaded))
            if target and (uses_values or any(map(functions.fullmatch, loaded))):
                found.add(target)
            loaded = set()
        elif step.opname == "POP_TOP":
            found |= loaded - {"self", "np", "numpy"} if "shuffle" in loaded else set()  # It works in place.
            loaded = set()
        elif step.opname.startswith("LOAD_") and step.opname != "LOAD_CONST" and isinstance(step.argval, str):
            loaded.add(step.argval)
            containers[start] = step.argval
    return found


def closure_of(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # The enclosing function never assigned it.
            continue


def takes(function: FunctionType, count: int) -> bool:
    """Whether it can be called with that many arguments."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*[None] * count)
    except TypeError:
        return False
    return True


def defines_its_namesake(function: FunctionType) -> bool:
    """As a factory does that returns a function of its own name."""
    return any(
        isinstance(inner, CodeType) and inner.co_name == function.__name__ for inner in function.__code__.co_consts
    )


def sets_a_flag(code: CodeType, keyword: str) -> bool:
    """Whether a function has a call with that keyword, and the constant `True`."""
    is_named = any(isinstance(value, tuple) and keyword in value for value in code.co_consts)
    inner = [value for value in code.co_consts if isinstance(value, CodeType)]
    return (is_named and any(value is True for value in code.co_consts)) or any(sets_a_flag(c, keyword) for c in inner)


def _code_of(value: object) -> CodeType | None:
    function = inspect.unwrap(value) if callable(value) else None
    return function.__code__ if inspect.isfunction(function) else None


def names_used_by(value: object) -> set[str]:
    code = _code_of(value)
    return set(names_in(code)) if code else set()


def _words_in(constant: object) -> set[str]:
    if isinstance(constant, CodeType):
        return _words_in(constant.co_consts)
    if isinstance(constant, tuple | frozenset):
        return set().union(*map(_words_in, constant))
    return {constant} if isinstance(constant, str) else set()


def has_the_word(function: object, word: str) -> bool:
    """Whether its code has that string. The names of keywords in its calls count too."""
    return word in _words_in(_code_of(function))


def makes_strings(function: FunctionType) -> bool:
    """Whether it may turn a number into one."""
    formats = any(step.opname.startswith("FORMAT_") for step in dis.get_instructions(function))
    return formats or has_the_word(function, "%d") or bool({"str", "format"} & names_used_by(function))


def treats_as_a_word(function: object, name: str) -> bool:
    """Whether that argument has a string for a default, or that variable or attribute is compared with one."""
    code = _code_of(function)
    if code is None or not callable(function):
        return False
    if isinstance(getattr(inspect.signature(function).parameters.get(name), "default", None), str):
        return True
    steps = list(dis.get_instructions(code))
    return any(
        str(loaded.argval).lstrip("_") == name
        and constant.opname == "LOAD_CONST"
        and _words_in(constant.argval)
        and test.opname in ("COMPARE_OP", "CONTAINS_OP")
        for loaded, constant, test in zip(steps, steps[1:], steps[2:], strict=False)
    )


def names_in_methods(cls: type) -> set[str]:
    """Of those that the class itself defines."""
    return set().union(*map(names_used_by, vars(cls).values()))


def depends_on_tf2(value: object) -> bool:
    """For a function, or for the methods that a class defines."""
    used = list(map(names_used_by, vars(value).values() if isinstance(value, type) else [value]))
    return any(changed <= names for changed in _CHANGED_IN_TF2 for names in used)


def adds_losses(layer_class: type) -> bool:
    return "add_loss" in names_used_by(inspect.getattr_static(layer_class, "call"))


def returns_its_input(layer_class: type) -> bool:
    code = _code_of(inspect.getattr_static(layer_class, "call"))
    return code is not None and _returns_second_argument(code)


@functools.cache
def _returns_second_argument(code: CodeType) -> bool:
    """Whether it has `return x`, and never assigns to `x`."""
    steps = list(dis.get_instructions(code))
    name = code.co_varnames[1] if code.co_argcount > 1 else None
    if any(step.opname.startswith("STORE_") and step.argval == name for step in steps):
        return False
    return any(
        step.opname.startswith("LOAD_FAST") and step.argval == name and following.opname == "RETURN_VALUE"
        for step, following in itertools.pairwise(steps)
    )
