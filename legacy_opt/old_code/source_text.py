"""Reading and compiling old source files."""

import ast
from pathlib import Path
from types import CodeType
from typing import Any

from legacy_opt.errors import MigrationError

_MAX_FILES = 400


def read(path: Path) -> str:
    """The text of a file, or of a package's files."""
    files = sorted(path.rglob("*.py"))[:_MAX_FILES] if path.is_dir() else [path]
    return "\n".join(file.read_text(errors="replace") for file in files)


def _size_of_dimension(item: Any) -> Any:
    return item if item is None or isinstance(item, int) else item.value


def _static_shape(tensor: Any) -> Any:
    return getattr(tensor, "_keras_shape", None) or tuple(tensor.shape.as_list())


HELPERS = {"value": _size_of_dimension, "_keras_shape": _static_shape}


class _Tf1Attributes(ast.NodeTransformer):
    """`shape[1].value` and `x._keras_shape` read attributes that integers and tensors lost."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        applies = node.attr == "_keras_shape" or (node.attr == "value" and isinstance(node.value, ast.Subscript))
        if not (applies and isinstance(node.ctx, ast.Load)):
            return node
        return ast.copy_location(ast.Call(ast.Name(f"__old_{node.attr}__", ast.Load()), [node.value], []), node)


def compile_file(path: Path, *, tf1: bool) -> CodeType:
    return compile_text(path.read_bytes(), str(path), tf1=tf1)


def compile_text(source: str | bytes, name: str, *, tf1: bool) -> CodeType:
    try:
        tree = ast.parse(source, name)
    except (SyntaxError, ValueError) as error:
        raise MigrationError(
            f"{name} is not valid Python 3: {error}.", "If it is Python 2, port it with `2to3` first."
        ) from error
    if tf1:
        tree = ast.fix_missing_locations(_Tf1Attributes().visit(tree))
    return compile(tree, name, "exec", dont_inherit=True)
