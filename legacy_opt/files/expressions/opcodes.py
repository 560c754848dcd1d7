"""Splits bytecode into instructions, under one set of names for all Pythons.

Only what straight-line code needs is listed. Anything else ends the translation.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from legacy_opt.files.expressions.backslashes import BACKSLASH, SLASH
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.expressions.unmarshal import Code

Instruction = tuple[str, Any]
"""A name, and the instruction's argument or the operator's name."""

_HAS_ARGUMENT = 90
_RETURN_VALUE = 83
_COMPARE = 107
_COMPARISONS = ("lt", "le", "eq", "ne", "gt", "ge")
_BINARY_OPS = ("add", "and", "floordiv", None, "matmul", "mul", "mod", "or", "pow", None, "sub", "truediv", None)

_COMMON = {
    1: "pop", 9: "skip", 25: "subscript", 83: "return", 92: "unpack", 100: "constant", 102: "sequence",
    103: "sequence", 106: "attribute", 107: "compare", 108: "import", 109: "import_from", 116: "global",
    124: "load", 125: "store", 133: "slice",
}  # fmt: skip
_UNARY = {10: "pos", 11: "neg", 15: "invert"}
_BINARY = {
    16: "matmul", 17: "matmul", 19: "pow", 67: "pow", 20: "mul", 57: "mul", 21: "div", 58: "div", 22: "mod",
    59: "mod", 23: "add", 55: "add", 24: "sub", 56: "sub", 26: "floordiv", 28: "floordiv", 27: "truediv",
    29: "truediv", 64: "and", 77: "and", 66: "or", 79: "or",
}  # fmt: skip
_BEFORE_311 = {**_COMMON, 2: "rotate_2", 3: "rotate_3", 4: "duplicate", 136: "load_cell", 137: "store_cell"}
_VARIABLE_LENGTH = {**_BEFORE_311, 131: "call_with_pairs"}
_PYTHON_2 = {**_VARIABLE_LENGTH, 30: "slice_0", 31: "slice_1", 32: "slice_2", 33: "slice_3"}
_WORDS = {**_BEFORE_311, 131: "call", 141: "call_with_names", 160: "attribute", 161: "call", 162: "extend", 82: "skip"}
_SINCE_311 = {
    **_COMMON, 2: "null", 26: "slice_3", 99: "swap", 120: "copy", 121: "return_constant", 122: "binary_op",
    127: "load", 135: "skip", 137: "load", 138: "store", 149: "skip", 151: "skip", 160: "method", 162: "extend",
    166: "skip", 171: "call_311", 172: "keyword_names", 173: "intrinsic",
}  # fmt: skip
_BRANCHES = {110, 111, 112, 113, 114, 115, 117, 128, 129, 140, 175, 176}
_RESUME = 151
_LOOPS = {68, 93, 120}
_NESTED_FUNCTIONS = {132, 134, 135, 136}


class _Raw(NamedTuple):
    """`caches` is the number of cache entries that follow. `was_repaired` shows that Windows changed the code."""

    opcode: int
    argument: int
    caches: int
    was_repaired: bool


def _raw(code: Code) -> Iterator[_Raw]:
    data, position, high = code.code, 0, 0
    words = not _has_variable_length(code)
    while position < len(data):
        was_repaired = data[position] == SLASH  # No Python up to 3.12 has this opcode.
        opcode = BACKSLASH if was_repaired else data[position]
        width = 1 if words else 2 * (opcode >= _HAS_ARGUMENT)
        argument = high << 8 * width | int.from_bytes(data[position + 1 : position + 1 + width], "little")
        position += 1 + width
        caches = 0
        while code.layout == "3.11" and data[position : position + 1] == b"\0":
            position, caches = position + 2, caches + 1
        high = argument & 0xFFFF if opcode == (145 if code.layout == "2.7" else 144) else 0
        if opcode != (145 if code.layout == "2.7" else 144):
            if (opcode, argument, caches) == (_COMPARE, SLASH, 1):  # Python 3.12's `>=`. It has no comparison 0x2F.
                argument, was_repaired = BACKSLASH, True
            yield _Raw(opcode, argument, caches, was_repaired)


def was_repaired(code: Code) -> bool:
    """Whether an instruction shows that Windows replaced its backslashes."""
    return any(raw.was_repaired for raw in _raw(code))


def has_slash_in_an_argument(code: Code) -> bool:
    return any(SLASH in (raw.argument & 0xFF, raw.argument >> 8 & 0xFF) for raw in _raw(code))


def _has_variable_length(code: Code) -> bool:
    """Python 3.6 made every instruction two bytes long, the final return included."""
    return code.layout == "2.7" or (code.layout == "3.4" and code.code[-1:] == bytes([_RETURN_VALUE]))


def instructions(code: Code) -> Iterator[Instruction]:
    if code.layout == "3.11":
        if _RESUME not in code.code[::2]:  # Python 3.13 kept the record, and renumbered every instruction.
            raise UntranslatableError("is bytecode of Python 3.13 or later, which is not translated")
        table = _SINCE_311
    else:
        table = _PYTHON_2 if code.layout == "2.7" else _VARIABLE_LENGTH if _has_variable_length(code) else _WORDS
    for opcode, argument, caches, _ in _raw(code):
        if opcode in _UNARY:
            yield "unary", _UNARY[opcode]
        elif table is not _SINCE_311 and opcode in _BINARY:
            yield "binary", _BINARY[opcode]
        elif opcode not in table:
            raise UntranslatableError(_why(opcode))
        elif table is _SINCE_311:
            yield from _since_311(table[opcode], argument, caches)
        elif table[opcode] == "compare":
            yield "binary", _comparison(argument)
        else:
            yield table[opcode], argument


def _why(opcode: int) -> str:
    if opcode in _BRANCHES:
        return "branches (`if`, `and`, `or` or `assert`), and only straight-line code is translated"
    if opcode in _LOOPS | _NESTED_FUNCTIONS:
        return "has a loop, a comprehension or an inner function, and only straight-line code is translated"
    return f"uses a Python construct that is not translated (opcode {opcode})"


def _comparison(index: int) -> str:
    if index >= len(_COMPARISONS):
        raise UntranslatableError("uses `is` or `in`, and only straight-line code is translated")
    return _COMPARISONS[index]


def _since_311(name: str, argument: int, caches: int) -> Iterator[Instruction]:
    """Python 3.12 packed flags into two arguments, and changed their cache sizes with them."""
    if name == "global":
        if argument & 1:
            yield "null", 0
        yield name, argument >> 1
    elif name == "attribute" and caches > 4:
        yield "method" if argument & 1 else name, argument >> 1
    elif name == "compare":
        yield "binary", _comparison(argument >> 4 if caches == 1 else argument)
    elif name == "binary_op" and (operator := _BINARY_OPS[argument % len(_BINARY_OPS)]):
        yield "binary", operator
    elif name in ("binary_op", "intrinsic"):
        if name == "binary_op" or argument not in (5, 6):  # Unary plus, and list to tuple.
            raise UntranslatableError("uses an operator that is not translated")
    else:
        yield name, argument
