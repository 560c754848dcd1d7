"""What the source of the user's modules shows of their calls, including those that importing does not run."""

import ast
import dis
import functools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from types import CodeType, ModuleType
from typing import NamedTuple

from legacy_opt.loading import habits
from legacy_opt.loading.top_level import TopLevel
from legacy_opt.loading.user_code import is_a_layer, is_constant

OR_BUILD = "Or, in place of --code, name the code that makes the model: --build FILE.py:NAME"


class Call(NamedTuple):
    """`is_partial` is for one through `functools.partial`, which only fixes arguments."""

    node: ast.Call
    top: TopLevel
    is_partial: bool

    @property
    def where(self) -> str:
        return f"line {self.node.lineno} of {self.top.path.name}"

    def arguments(self, names: Sequence[str], unpacked: Sequence[str] | None = None) -> dict[str, object]:
        """Each that it passes, as `value_of` gives it. A `*args` or `**settings` may hold any of `unpacked`, or all."""
        positional, keywords = self.node.args, self.node.keywords
        given = dict(zip(names, positional, strict=False)) | {word.arg: word.value for word in keywords if word.arg}
        unpacks = any(isinstance(item, ast.Starred) for item in positional) or not all(word.arg for word in keywords)
        hidden = names if unpacked is None else unpacked
        nodes = {**dict.fromkeys(hidden if unpacks else (), self.node), **given}
        return {name: value_of(node, self.top) for name, node in nodes.items()}


def outside_layers(top: TopLevel, in_use: Collection[object]) -> Iterator[ast.AST]:
    """All nodes but those of layer classes and of what is in use, whose code runs again when the file is loaded."""
    ids = set(map(id, in_use))
    for statement in top.syntax.body:
        defined = vars(top.module).get(getattr(statement, "name", ""), statement)
        is_a_part = isinstance(defined, type) and is_a_layer(defined) and not hasattr(defined, "fit")
        if not (is_a_part or id(defined) in ids):
            yield from ast.walk(statement)


def of(maker: object, tops: Sequence[TopLevel], in_use: Collection[object]) -> Iterator[Call]:
    """The calls of one of the user's classes or functions."""
    name = getattr(maker, "__name__", "")
    for top in (top for top in tops if name in habits.names_in(top.code)):
        for node in outside_layers(top, in_use):
            match node:
                case ast.Call(called, [function, *given], keywords) if last_name(called) == "partial":
                    if _stands_for(function, maker, name, top):
                        yield Call(ast.copy_location(ast.Call(function, given, keywords), node), top, is_partial=True)
                case ast.Call(function) if _stands_for(function, maker, name, top):
                    yield Call(node, top, is_partial=False)


def _stands_for(node: ast.expr, maker: object, name: str, top: TopLevel) -> bool:
    """`keras.layers.Attention` is not the user's `Attention`. A name that a function imports is taken to be."""
    if last_name(node) != name:
        return isinstance(node, ast.Name) and vars(top.module).get(node.id) is maker
    found = value_of(node, top)
    return found is maker or isinstance(found, ast.AST)


def last_name(node: ast.AST) -> str | None:
    """`Dense`, of both `Dense` and `keras.layers.Dense`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def value_of(node: ast.expr, top: TopLevel) -> object:
    """That of a literal, of a global that is set once, or of a module's member. All else stands for itself."""
    match node:
        case ast.Name(name) if name not in _variables(top.code):
            return vars(top.module).get(name, node)
        case ast.Attribute(owner, name):
            module = value_of(owner, top)  # Other objects, such as absl's FLAGS, may raise before the script runs.
            return getattr(module, name, node) if issubclass(type(module), ModuleType) else node
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return node


@functools.cache
def _variables(module: CodeType) -> set[str]:
    """The locals of its functions, and the globals that it sets more than once."""
    bodies = list(habits.functions_in(module))
    stores = [step for step in dis.get_instructions(module) if step.opname == "STORE_NAME"]
    stores += [
        step for body in (module, *bodies) for step in dis.get_instructions(body) if step.opname == "STORE_GLOBAL"
    ]
    repeated = {name for name, count in Counter(step.argval for step in stores).items() if count > 1}
    return repeated | {name for body in bodies for name in (*body.co_varnames, *body.co_cellvars)}


def is_same(one: object, other: object) -> bool:
    return one is other or (is_constant(one) and is_constant(other) and one == other)
