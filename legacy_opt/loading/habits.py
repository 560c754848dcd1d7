"""What the bytecode of the user's objects shows, where that decides whether an open release matters."""

import dis
import functools
import inspect
import itertools
from collections.abc import Iterator
from types import CodeType

_CHANGED_IN_TF2 = ({"image", "resize"}, {"nn", "dropout"})


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that a function names, with those of the functions inside it."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)


def depends_on_tf2(value: object) -> bool:
    """For a function, or for the methods that a class defines."""
    functions = filter(inspect.isfunction, vars(value).values() if isinstance(value, type) else [value])
    used = [set(names_in(inspect.unwrap(function).__code__)) for function in functions]
    return any(changed <= names for changed in _CHANGED_IN_TF2 for names in used)


def returns_its_input(layer_class: type) -> bool:
    call = inspect.unwrap(inspect.getattr_static(layer_class, "call"))
    return inspect.isfunction(call) and _returns_second_argument(call.__code__)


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
