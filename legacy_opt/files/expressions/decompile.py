"""Follows straight-line bytecode with a stack of descriptions in place of values."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from legacy_opt.files.expressions import allowed
from legacy_opt.files.expressions.nodes import Node, UntranslatableError
from legacy_opt.files.expressions.opcodes import instructions
from legacy_opt.files.expressions.unmarshal import Code

_MAX_ITEMS = 10_000
_SHAPE_ATTRIBUTES = {"shape": "K.int_shape", "_keras_shape": "K.int_shape", "dtype": "K.dtype", "ndim": "K.ndim"}
_NULL = object()


@dataclass(frozen=True)
class Name:
    """A dotted name from outside the function. It is never looked up."""

    dotted: str

    def __str__(self) -> str:
        return self.dotted


@dataclass(frozen=True)
class Method:
    owner: Any
    name: str

    def __str__(self) -> str:
        return f".{self.name}"


@dataclass(frozen=True)
class Unavailable:
    """A parameter whose value came from Keras at run time."""

    name: str


def _weight(value: Any, budget: int = _MAX_ITEMS) -> int:
    """The number of items in nested sequences. Repeating a list can grow it exponentially."""
    total = 1
    for item in value if isinstance(value, list | tuple) else ():
        total += _weight(item, budget - total)
        if total > budget:
            raise UntranslatableError("builds a sequence that is too long")
    return total


def _plain(value: Any) -> Any:
    if isinstance(value, Code):
        raise UntranslatableError("has a comprehension or an inner function, and only straight-line code is translated")
    _weight(value)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value


class Machine:
    """Has one method `do_NAME` for each instruction of `opcodes`."""

    def __init__(self, code: Code, variables: dict[str, Any], known_globals: Mapping[str, Any], tf1: bool) -> None:
        self.code, self.variables, self.known_globals, self.tf1 = code, variables, known_globals, tf1
        self.stack: list[Any] = []
        self.keyword_names: list[str] = []

    def run(self) -> Any:
        for name, argument in instructions(self.code):
            if name == "return_constant":
                return _plain(self.code.consts[argument])
            if name == "return":
                return self.value(self.stack.pop())
            getattr(self, f"do_{name}")(argument)
        raise UntranslatableError("does not return")

    def value(self, item: Any) -> Any:
        if isinstance(item, Name):
            if item.dotted == "np.float32" or item.dotted in ("float", "int"):
                return {"int": "int32"}.get(item.dotted, "float32")
            raise UntranslatableError(f"uses the global `{item}`, whose value is not in the file")
        return item

    def pop(self, count: int) -> list[Any]:
        if count > len(self.stack):
            raise IndexError("the stack is empty")
        return [self.value(self.stack.pop()) for _ in range(count)][::-1]

    def push_name(self, dotted: str) -> None:
        is_constant, value = allowed.constant(allowed.rooted(dotted).replace("compat.v1.", ""))
        self.stack.append(value if is_constant else Name(allowed.rooted(dotted)))

    def do_skip(self, _: int) -> None:
        pass

    def do_null(self, _: int) -> None:
        self.stack.append(_NULL)

    def do_pop(self, _: int) -> None:
        self.stack.pop()

    def do_duplicate(self, _: int) -> None:
        self.do_copy(1)

    def do_copy(self, depth: int) -> None:
        self.stack.append(self.stack[-depth])

    def do_swap(self, depth: int) -> None:
        self.stack[-1], self.stack[-depth] = self.stack[-depth], self.stack[-1]

    def do_rotate_2(self, _: int) -> None:
        self.do_swap(2)

    def do_rotate_3(self, _: int) -> None:
        self.stack.insert(-2, self.stack.pop())

    def do_constant(self, index: int) -> None:
        self.stack.append(_plain(self.code.consts[index]))

    def _load(self, name: str) -> None:
        if name not in self.variables:
            raise UntranslatableError(f"uses `{name}`, whose value is not in the file")
        if isinstance(self.variables[name], Unavailable):
            raise UntranslatableError(f"uses its `{name}` parameter")
        self.stack.append(self.variables[name])

    def do_load(self, index: int) -> None:
        self._load(self.code.varnames[index])

    def do_store(self, index: int) -> None:
        self.variables[self.code.varnames[index]] = self.stack.pop()

    def do_load_cell(self, index: int) -> None:
        self._load((*self.code.cellvars, *self.code.freevars)[index])

    def do_store_cell(self, index: int) -> None:
        self.variables[(*self.code.cellvars, *self.code.freevars)[index]] = self.stack.pop()

    def do_global(self, index: int) -> None:
        name = self.code.names[index]
        if name in self.known_globals:
            self.stack.append(self.known_globals[name])
        else:
            self.push_name(name)

    def do_import(self, index: int) -> None:
        _, wanted = self.pop(2)
        name = self.code.names[index]
        self.stack.append(Name(allowed.rooted(name if wanted else name.partition(".")[0])))

    def do_import_from(self, index: int) -> None:
        self.push_name(f"{self.stack[-1]}.{self.code.names[index]}")

    def do_attribute(self, index: int) -> None:
        owner, name = self.stack.pop(), self.code.names[index]
        if isinstance(owner, Name):
            self.push_name(f"{owner}.{name}")
        elif name == "value" and isinstance(owner, Node):  # Of a TF1 Dimension.
            self.stack.append(owner)
        elif name in _SHAPE_ATTRIBUTES and isinstance(owner, Node):
            self.stack.append(Node(_SHAPE_ATTRIBUTES[name], [owner]))
        else:
            self.stack.append(Method(owner, name))

    def do_method(self, index: int) -> None:
        self.do_attribute(index)
        self.stack.insert(-1, _NULL)

    def do_unary(self, name: str) -> None:
        (value,) = self.pop(1)
        if name == "neg" and isinstance(value, int | float):
            self.stack.append(-value)
        else:
            self.stack.append(value if name == "pos" else Node(name, [value]))

    def do_binary(self, name: str) -> None:
        left, right = self.pop(2)
        if isinstance(left, str) or isinstance(right, str):
            raise UntranslatableError("computes with text")
        if name == "mul" and isinstance(right, list) and isinstance(left, int):
            left, right = right, left
        if isinstance(left, list) and (name, type(right)) in (("add", list), ("mul", int)):
            _weight(left, _MAX_ITEMS // max(right, 1) if name == "mul" else _MAX_ITEMS)
            self.stack.append(getattr(operator, name)(left, right))
        else:
            self.stack.append(Node(name, [left, right]))

    def do_sequence(self, count: int) -> None:
        self.stack.append(self.pop(count))
        _weight(self.stack[-1])

    def do_extend(self, depth: int) -> None:
        (items,) = self.pop(1)
        if not isinstance(items, list):
            raise UntranslatableError("unpacks a value with `*`")
        self.stack[-depth] = self.stack[-depth] + items
        _weight(self.stack[-depth])

    def do_unpack(self, count: int) -> None:
        (items,) = self.pop(1)
        if count > _MAX_ITEMS:
            raise UntranslatableError("builds a sequence that is too long")
        self.stack += [_item(items, index) for index in reversed(range(count))]

    def do_subscript(self, _: int) -> None:
        self.stack.append(_item(*self.pop(2)))

    def do_slice(self, count: int) -> None:
        self.stack.append(slice(*self.pop(count)))
        _weight(self.stack[-1])

    def _slice(self, has_start: bool, has_stop: bool) -> None:
        stop = self.pop(1)[0] if has_stop else None
        start = self.pop(1)[0] if has_start else None
        self.stack.append(_item(self.pop(1)[0], slice(start, stop)))

    def do_slice_0(self, _: int) -> None:
        self._slice(False, False)

    def do_slice_1(self, _: int) -> None:
        self._slice(True, False)

    def do_slice_2(self, _: int) -> None:
        self._slice(False, True)

    def do_slice_3(self, _: int) -> None:
        self._slice(True, True)

    def do_keyword_names(self, index: int) -> None:
        self.keyword_names = _plain(self.code.consts[index])

    def do_call(self, count: int) -> None:
        values, names = self.pop(count), self.keyword_names
        split, self.keyword_names = len(values) - len(names), []
        self._call(values[:split], dict(zip(names, values[split:], strict=True)))

    def do_call_with_names(self, count: int) -> None:
        self.keyword_names = self.stack.pop()
        self.do_call(count)

    def do_call_311(self, count: int) -> None:
        self.do_call(count)
        self.stack.pop(-2)

    def do_call_with_pairs(self, counts: int) -> None:
        pairs = self.pop(2 * (counts >> 8))
        self._call(self.pop(counts & 0xFF), dict(zip(pairs[::2], pairs[1::2], strict=True)))

    def _call(self, args: list[Any], kwargs: dict[str, Any]) -> None:
        function = self.stack.pop()
        if not all(isinstance(key, str) for key in kwargs):
            raise TypeError("a keyword is not text")
        if isinstance(function, Name):
            self.stack.append(allowed.call(function.dotted, args, kwargs, tf1=self.tf1))
        elif isinstance(function, Method) and function.name in ("get_shape", "as_list") and not args:
            self.stack.append(Node("K.int_shape" if function.name == "get_shape" else "list", [function.owner]))
        else:
            what = "a computed value" if isinstance(function, Node | list) else f"`{function}`"
            raise UntranslatableError(f"calls {what}, which is not among the allowed functions")


def _item(container: Any, index: Any) -> Any:
    is_plain = isinstance(index, int) or (
        isinstance(index, slice) and all(isinstance(part, int | None) for part in (index.start, index.stop, index.step))
    )
    if (isinstance(container, list) and is_plain) or (isinstance(container, dict) and isinstance(index, str)):
        return container[index]
    return Node("getitem", [container, index])
