"""Names that the user's code defines more than once. A file has only the name."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from types import CodeType

from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading import outside_variables, read_globals
from legacy_opt.loading.outside_variables import Named
from legacy_opt.loading.user_code import UserCode


def gaps(source: Source, code: UserCode) -> Iterator[Problem]:
    """In the modules of one package. What a named file or package exports, lists or registers is the user's choice."""
    used = {getattr(value, "__name__", None) for value in outside_variables.in_use(source, code)}
    if source.optimizer:
        used.add(source.optimizer.name)
    for name in sorted(code.unexported & used):
        versions = {
            _without_lines(body): top.path.name
            for top in code.top_levels
            for body in top.code.co_consts
            if isinstance(body, CodeType) and body.co_name == name and name in vars(top.module)
        }
        if len(files := sorted(set(versions.values()))) > 1:
            yield Problem(
                f"Your code has another `{name}` in each of {', '.join(files)}, and the file does not say which it "
                f"used. That of {code.find(name).__module__} is taken.",
                "Add a further --code with a file that imports the right one.",
            )


def _without_lines(constant: object) -> object:
    if not isinstance(constant, CodeType):
        return constant
    return constant.co_code, constant.co_names, tuple(map(_without_lines, constant.co_consts))


def in_one_file(source: Source, code: UserCode, reached: Sequence[Named]) -> Iterator[Problem]:
    """A notebook may have trained with either. Whoever imported a package got the last."""
    readers, ids = outside_variables.own_functions(reached), {id(value) for _, value in reached}
    for top in code.single_files:
        for name, lines in _given_again(top.syntax):
            value = vars(top.module).get(name)
            if (callable(value) and id(value) in ids) or read_globals.is_read(name, top, readers, source, code):
                yield Problem(
                    f"{top.path.name} defines `{name}` differently in lines {', '.join(map(str, lines))}, and the "
                    "file does not say which it used. The last is taken.",
                    "Keep only the one that the model was trained with.",
                )


def _given_again(module: ast.Module) -> Iterator[tuple[str, list[int]]]:
    """Only statements of the top level count: of those in the branches of an `if` or a `try`, one ran."""
    versions: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for statement in module.body:
        if name := _defined_by(statement):
            versions[name][ast.dump(statement)] = statement.lineno
    return ((name, sorted(lines.values())) for name, lines in versions.items() if len(lines) > 1)


def _defined_by(statement: ast.stmt) -> str | None:
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            return statement.name
        case ast.Assign(value=ast.Constant(None)):  # A placeholder.
            return None
        case ast.Assign([ast.Name(name)], value):
            goes_on_from_it = any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(value))
            return None if goes_on_from_it else name
    return None
