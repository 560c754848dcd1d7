"""The lines and tables that results are made of. No text is taken as markup, and all goes through `printable`."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Group, RenderableType

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Styled:
    """A piece of text, with a style such as `bold red`."""

    text: str
    style: str = ""


@dataclass(frozen=True)
class Table:
    """Rows under a line of column names. With `numeric`, all columns but the first are aligned right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Styled]]
    numeric: bool = False


Line = list[Styled]
Block = Line | Table


def printable(text: object) -> str:
    """The text with its control characters, such as those of an escape sequence, spelled out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def heading(title: str) -> list[Block]:
    """An empty line, and the title in bold."""
    return [[], [Styled(title, "bold")]]


def section(title: str, lines: Iterable[str]) -> list[Block]:
    """Indented lines under a heading. Without lines, the heading is left out too."""
    body: list[Block] = [[Styled("  " + line.replace("\n", "\n  "))] for line in lines]
    return [*heading(title), *body] if body else []


def for_rich(blocks: Iterable[Block]) -> "Group":
    """The blocks as rich draws them. It is imported only here, which keeps `import migration` quick."""
    from rich import console, table, text

    def line(*pieces: Styled) -> text.Text:
        return text.Text.assemble(*((printable(piece.text), piece.style) for piece in pieces))

    def draw(block: Block) -> "RenderableType":
        if not isinstance(block, Table):
            return line(*block)
        drawn = table.Table(box=None, pad_edge=False)
        for index, column in enumerate(block.columns):
            drawn.add_column(column, justify="right" if block.numeric and index else "left", overflow="fold")
        for row in block.rows:
            drawn.add_row(*map(line, row))
        return drawn

    return console.Group(*map(draw, blocks))


def as_plain_text(blocks: Iterable[Block]) -> str:
    from rich.console import Console

    file = io.StringIO()
    Console(file=file, width=400, color_system=None, soft_wrap=True).print(for_rich(blocks))
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())
