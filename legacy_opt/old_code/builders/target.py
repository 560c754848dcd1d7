"""What `--build` names: `FILE.py:NAME`, or a function of `keras.applications`."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

from legacy_opt.errors import MigrationError
from legacy_opt.files.code_nearby import cells_of
from legacy_opt.files.containers.contents import as_damaged_file
from legacy_opt.old_code import script, source_text

_IN_A_FILE = re.compile(r"(.+?\.(?:py|ipynb)):(.+)", re.DOTALL)
_APPLICATION = re.compile(r"(?:tf\.|tensorflow\.)?(keras\.applications\..+)", re.DOTALL)
_EXAMPLES = (
    'For example: --build train.py:model, --build "models.py:unet(classes=3)", '
    'or --build "keras.applications.ResNet50(include_top=False)".'
)


@dataclass(frozen=True)
class Target:
    """Attributes:
    text: As the user gave it.
    path: The script or the notebook. An application has none.
    expression: A name, with attributes, items and calls on literal arguments after it.
    """

    text: str
    path: Path | None
    expression: ast.expr

    @classmethod
    def parse(cls, text: str) -> "Target":
        if found := _IN_A_FILE.fullmatch(text):
            path, name = Path(found[1]), found[2]
            if not path.is_file():
                raise MigrationError(f"{path} does not exist.", "Check the path in --build.")
        elif found := _APPLICATION.fullmatch(text):
            path, name = None, found[1]
        else:
            raise MigrationError(f"--build needs a file and a name in it, and not {text!r}.", _EXAMPLES)
        try:
            expression = ast.parse(name.strip(), mode="eval").body
            _root_of(expression)
        except (SyntaxError, ValueError) as error:
            raise MigrationError(
                f"{name!r} in --build is not a name, or a call with literal arguments.", _EXAMPLES
            ) from error
        return cls(text, path, expression)

    @property
    def root(self) -> str:
        return _root_of(self.expression)

    @property
    def name(self) -> str:
        return ast.unparse(self.expression)

    def _cells(self) -> list[str] | None:
        if self.path is None:
            return ["import keras"]
        if self.path.suffix != ".ipynb":
            return None
        with as_damaged_file(self.path):
            data = self.path.read_bytes()
        try:
            return cells_of(data)
        except ValueError as error:
            raise MigrationError(
                f"{self.path} is not a notebook: {error}.", "Export its code as a .py file."
            ) from error

    def own_source(self) -> str:
        cells = self._cells()
        return source_text.read(self.path) if cells is None and self.path else "\n".join(cells or ())

    def source(self) -> str:
        """With that of the modules beside it that it imports."""
        if self.path is None:
            return f"from tensorflow import keras\n{self.name}"
        return script.with_helpers(self.own_source(), self.path.parent)

    def compiled(self, *, tf1: bool) -> list[CodeType]:
        if (cells := self._cells()) is None and self.path:
            return [source_text.compile_file(self.path, tf1=tf1)]
        names = (f"{self.path or '--build'}, code cell {number}" for number, _ in enumerate(cells or (), 1))
        return [source_text.compile_text(cell, name, tf1=tf1) for cell, name in zip(cells or (), names, strict=True)]

    @property
    def is_variable(self) -> bool:
        """Whether the script must run to give it a value, unlike a function or a class."""
        if self.path is None or any(isinstance(node, ast.Call) for node in ast.walk(self.expression)):
            return False
        root = re.escape(self.root)
        defines = rf"^[ \t]*(def|class)\s+{root}\b|^[ \t]*from\s+\S+\s+import\s[^#\n]*\b{root}\b"
        source = self.own_source()
        is_assigned = re.search(rf"^[ \t]*([\w, ]+,\s*)?{root}\s*(,[\w, ]+)?=(?!=)", source, re.MULTILINE)
        return bool(is_assigned) or not re.search(defines, source, re.MULTILINE)

    def value_in(self, names: Mapping[str, object]) -> object:
        return _evaluate(self.expression, names)


def _arguments(call: ast.Call) -> tuple[list[object], dict[str, object]]:
    named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    args = [ast.literal_eval(argument) for argument in call.args]
    if Ellipsis in (*args, *named.values()):
        raise MigrationError(
            "--build still has `...` for an argument.", "Put in the value that the model was made with."
        )
    return args, named


def _root_of(node: ast.expr) -> str:
    """Raises `ValueError` for anything that `_evaluate` does not take."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=owner) | ast.Subscript(value=owner, slice=ast.Constant()):
            return _root_of(owner)
        case ast.Call(func=function):
            _arguments(node)
            return _root_of(function)
    raise ValueError(ast.unparse(node))


def _evaluate(node: ast.expr, names: Mapping[str, object]) -> object:
    match node:
        case ast.Attribute(value=owner, attr=name):
            return getattr(_evaluate(owner, names), name)
        case ast.Subscript(value=owner, slice=ast.Constant(value=key)):
            return _evaluate(owner, names)[key]  # type: ignore[index]
        case ast.Call(func=function):
            args, named = _arguments(node)
            return _evaluate(function, names)(*args, **named)  # type: ignore[operator]
    return names[_root_of(node)]
