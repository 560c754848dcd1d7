"""Functions and classes that have a name which the file uses, and that the user's script makes only when it runs."""

import ast
import functools
import re
from collections.abc import Iterator

from legacy_opt.files import later_names
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading.script_calls import OR_BUILD, last_name
from legacy_opt.loading.user_code import UserCode

_COPY_NAMES = {"wraps", "update_wrapper"}
_TENSORS = {"loss": 2, "metric": 2}
"""How many a function of each kind takes. The others take one."""


def gaps(source: Source, code: UserCode) -> Iterator[Problem]:
    used = [*later_names.names_in(source), *((layer.class_name, "layer", False) for layer in source.model.walk())]
    for top in code.single_files:
        module = top.syntax
        for name, kind, training_only in dict.fromkeys(used):
            taken = code.objects.get(name)
            if line := min((*_definitions(module, name, kind, taken), *_disguises(module, name, taken)), default=0):
                whose = "That of Keras" if taken is None else "The one from importing your code"
                yield Problem(
                    f"The file has only the name of the {kind} `{name}`. {whose} is taken, but line {line} of "
                    f"{top.path.name} makes another by that name.",
                    f"If this model had the other, keep only that, and give it to the global `{name}`. {OR_BUILD}",
                    training_only=training_only,
                )


def _definitions(module: ast.Module, name: str, kind: str, taken: object) -> Iterator[int]:
    """The lines of those inside functions, classes and `if __name__ == "__main__":`."""
    at_the_top = {ast.dump(statement) for statement in module.body if getattr(statement, "name", None) == name}
    is_chosen = taken is not None and not at_the_top  # As by `loss = make_loss(2)`.
    if is_chosen or not _is_handed_on(module, name):
        return
    for statement in filter(_is_not_run, module.body):
        for node in ast.walk(statement):
            if getattr(node, "name", None) == name and ast.dump(node) not in at_the_top and _fits(node, kind, taken):
                yield getattr(node, "lineno", 0)


def _is_not_run(statement: ast.stmt) -> bool:
    is_main = isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
    return is_main or isinstance(statement, ast.FunctionDef | ast.ClassDef)


def _is_handed_on(module: ast.Module, name: str) -> bool:
    """A function that is only ever called was given to no model. A class is given by calling it."""
    nodes = list(ast.walk(module))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    reads = {node for node in nodes if last_name(node) == name and isinstance(getattr(node, "ctx", None), ast.Load)}
    is_a_variable = any(isinstance(node, ast.Name) and node.id == name and node not in reads for node in nodes)
    spellings = {f"self.{name}"} if is_a_variable else {name, f"self.{name}"}
    return name[:1].isupper() or any(ast.unparse(node) in spellings for node in reads - called)


def _fits(node: ast.AST, kind: str, taken: object) -> bool:
    if not isinstance(node, ast.FunctionDef):
        return isinstance(node, ast.ClassDef) and isinstance(taken, type)
    names = [argument.arg for argument in node.args.args if argument.arg != "self"]
    return len(names) - len(node.args.defaults) <= _TENSORS.get(kind, 1) <= len(names)


def _disguises(module: ast.Module, name: str, taken: object) -> Iterator[int]:
    """The lines that give a wrapper the name. A `partial` of the user's own function is `named_functions`'s."""
    wrapping = {
        statement.name
        for statement in module.body
        if isinstance(statement, ast.FunctionDef) and _COPY_NAMES & set(map(last_name, ast.walk(statement)))
    }
    is_a_wrapper = isinstance(taken, functools.partial) or hasattr(taken, "__wrapped__")
    takes_any = taken is None or is_a_wrapper
    statements = filter(_is_not_run, module.body) if is_a_wrapper else module.body
    for node in (node for statement in statements for node in ast.walk(statement)):
        match node:
            case ast.Assign([ast.Attribute(attr="__name__")], value):
                if takes_any and name in re.findall(r"\w+", ast.unparse(value)):
                    yield node.lineno
            case ast.Call(function, given) if name in map(last_name, given):
                is_updated = takes_any and last_name(function) == "update_wrapper"
                if is_updated or not wrapping.isdisjoint(map(last_name, ast.walk(function))):
                    yield node.lineno
