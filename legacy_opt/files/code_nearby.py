"""Looks beside a file of weights for the code that builds its model. The code is parsed, and never run."""

import ast
import json
import os
import re
import shlex
import warnings
from collections.abc import Iterator
from pathlib import Path

from legacy_opt.files.containers.text import decode

_MODEL_CLASSES = ("Model", "Sequential")
_MOST_FILES = 200
_MOST_BYTES = 2**24
_MOST_LINES = 5
_MAGIC = re.compile(r"^([ \t]*)[%!?].*$", re.MULTILINE)
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time\b|capture\b)")


def cells_of(notebook: bytes) -> list[str]:
    """The Python in each code cell. Raises `ValueError` for what is no notebook."""
    match json.loads(notebook):
        case {"cells": list(cells)} | {"worksheets": [{"cells": list(cells)}, *_]}:
            code = [cell for cell in cells if isinstance(cell, dict) and cell.get("cell_type") == "code"]
            texts = ["".join(map(str, cell.get("source") or cell.get("input") or "")) for cell in code]
            return ["" if _OTHER_LANGUAGE.match(text) else _without_magic(text) for text in texts]
    raise ValueError("it has no cells")


def _without_magic(cell: str) -> str:
    """A line of valid Python may start with `%` too."""
    return cell if _parsed(cell) else _MAGIC.sub(r"\1pass", cell)


def _parsed(source: str) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _called(node: ast.AST | None) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return None


def _as_call(name: str, function: ast.FunctionDef | None, skipped: int = 0) -> str:
    """With a placeholder for each argument that has no default."""
    names = [argument.arg for argument in function.args.args] if function else []
    needed = names[skipped : len(names) - len(function.args.defaults)] if function else []
    return f"{name}({', '.join(f'{argument}=...' for argument in needed)})" if needed else name


def _builders(statements: list[ast.stmt]) -> Iterator[str]:
    """Functions and classes first, which can be called without running the script."""
    makers = set(_MODEL_CLASSES)
    for node in statements:
        if isinstance(node, ast.FunctionDef) and any(_called(inner) in makers for inner in ast.walk(node)):
            if any(isinstance(inner, ast.Return) and inner.value for inner in ast.walk(node)):
                makers.add(node.name)
                yield _as_call(node.name, node)
        elif isinstance(node, ast.ClassDef) and any(ast.unparse(base).endswith(_MODEL_CLASSES) for base in node.bases):
            methods = {item.name: item for item in node.body if isinstance(item, ast.FunctionDef)}
            makers.add(node.name)
            yield _as_call(node.name, methods.get("__init__"), skipped=1)
    for statement in statements:
        has_scope = isinstance(statement, ast.FunctionDef | ast.ClassDef) and statement.name != "main"
        for inner in () if has_scope else ast.walk(statement):
            match inner:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if _called(value) in makers:
                    yield name


def _statements(path: Path) -> list[ast.stmt]:
    """This only looks for hints, so a file that cannot be read or parsed offers none."""
    try:
        data = path.read_bytes() if path.is_file() and path.stat().st_size < _MOST_BYTES else b""
        texts = cells_of(data) if path.suffix == ".ipynb" else [decode(data)]
    except (OSError, ValueError, RecursionError):
        return []
    return [statement for text in texts if (module := _parsed(text)) for statement in module.body]


def suggestions(weights: Path) -> list[str]:
    """Commands with `--build`, from the code in the folder of `weights`, or else in the one above."""
    for folder in (weights.parent, Path(os.path.normpath(weights.parent / ".."))):
        files = sorted(path for suffix in ("py", "ipynb") for path in folder.glob(f"*.{suffix}"))[:_MOST_FILES]
        found = [f"{path}:{name}" for path in files for name in dict.fromkeys(_builders(_statements(path)))]
        if found:
            return [shlex.join(["keras-migrate", "convert", str(weights), "--build", at]) for at in found[:_MOST_LINES]]
    return []
