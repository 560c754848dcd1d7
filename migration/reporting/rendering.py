"""Results as text. Everything that came from a file goes through `printable`, and none of it is markup."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from migration.reporting.report import AppliedRule, Check, Report, Status

if TYPE_CHECKING:
    from migration.reporting.comparison import Comparison
    from migration.reporting.inspection import Inspection

_COLOURS = {
    Status.VERIFIED: "green",
    Status.UNCHECKED: "cyan",
    Status.PARTIAL: "yellow",
    Status.REFUSED: "red",
    Status.DIFFERS: "red",
}
_OUTLOOKS = {
    Status.UNCHECKED: "should convert",
    Status.PARTIAL: "will convert in part",
    Status.REFUSED: "will be refused",
}
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_NAMES = 3
_MOST_ROWS = 30


def printable(text: object) -> str:
    """Control characters, such as those of an escape sequence, spelled out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def _text(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def as_plain_text(renderable: Any) -> str:
    console = Console(file=io.StringIO(), width=400, color_system=None, soft_wrap=True)
    console.print(renderable)
    return "\n".join(line.rstrip() for line in console.file.getvalue().splitlines())  # type: ignore[attr-defined]


def _section(title: str, lines: Iterable[object], style: str = "") -> list[Text]:
    body = [_text("  " + str(line).replace("\n", "\n  "), style) for line in lines]
    return [Text(), _text(title, "bold"), *body] if body else []


def _rule(rule: AppliedRule) -> str:
    names = list(dict.fromkeys(rule.where))
    more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
    return f"{rule.name}: {rule.reason}" + f" ({', '.join(names[:_MOST_NAMES])}{more})" * bool(names)


def _check(check: Check) -> str:
    if not check.largest:
        return f"{check.name}: identical"
    largest = f"largest difference {check.largest:.2g}"
    if check.passed:
        return (
            f"{check.name}: {largest} (within {math.ceil(100 * check.difference / check.tolerance)}% of the tolerance)"
        )
    verdict = "FAILED" if check.decides else "drift"
    return f"{check.name}: {verdict}, {largest} (tolerance {check.tolerance:.2g} at {check.where})"


def _expressions(expressions: dict[str, str]) -> list[str]:
    return [f"{name}: {source}" for name, source in expressions.items()]


def report(found: Report) -> Group:
    target = f" -> {found.output}" if found.output else ", nothing was written" * (found.status is Status.DIFFERS)
    head = Text.assemble((found.status.value, f"bold {_COLOURS[found.status]}"), _text(f": {found.source}{target}"))
    return Group(
        head,
        *_section("Problems", found.problems),
        *_section(
            f"Carried over from {found.saved_by} ({found.container})",
            found.carried if found.status is not Status.DIFFERS else (),
        ),
        *_section("Rules", map(_rule, found.rules)),
        *_section(
            "Lambda layers, as recovered (both sides of the check rest on this, so read it)",
            _expressions(found.expressions),
        ),
        *_section(f"Checked against {found.reference}", map(_check, found.checks)),
        *_section("Notes", found.notes),
        *_section("Open it with", found.open_with),
    )


def inspection(found: "Inspection") -> Group:
    state = f"{found.state_arrays} state arrays" if found.state_arrays else "no state"
    step = "" if found.steps is None else f", at step {found.steps:,}"
    contents = [
        f"{sum(found.layers.values())} layers: " + ", ".join(f"{count} {name}" for name, count in found.layers.items()),
        f"{found.parameters or 0:,} parameters",
        f"optimizer: {found.optimizer}, {state}{step}" + f"; becomes {found.becomes}" * bool(found.becomes)
        if found.optimizer
        else f"no optimizer config, {state}",
    ]
    return Group(
        Text.assemble(_text(f"{found.source} "), (_OUTLOOKS[found.status], f"bold {_COLOURS[found.status]}")),
        *_section("Blockers", [*found.blockers, *filter(None, [found.remedy])]),
        *_section("Would be left behind", found.gaps),
        *_section(f"Saved by {found.saved_by} ({found.container})", contents if found.saved_by else ()),
        *_section("Rules", map(_rule, found.rules)),
        *_section("Lambda layers, as recovered", _expressions(found.expressions)),
        *_section("Next", filter(None, [found.next_command])),
    )


def _table(columns: Sequence[str], rows: Iterable[Sequence[Any]], *, numbers_from: int = 99) -> Table:
    table = Table(box=None, pad_edge=False)
    for index, column in enumerate(columns):
        table.add_column(column, justify="right" if index >= numbers_from else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else _text(cell) for cell in row))
    return table


def comparison(found: "Comparison") -> Group:
    rows = (
        found.variables
        if len(found.variables) <= _MOST_ROWS
        else sorted(found.variables, key=lambda row: -row.largest_difference)[:_MOST_ROWS]
    )
    table = _table(
        ("variable", "differs from step", "largest difference", "old update", "new update"),
        [
            (
                row.name,
                row.first_step or "-",
                *(f"{x:.2g}" for x in (row.largest_difference, row.old_update, row.new_update)),
            )
            for row in rows
        ],
        numbers_from=1,
    )
    apart = f"their weights end up to {found.free_distances[-1]:.2g} apart" + ", from rounding alone" * found.equal
    free = (
        f"loss {found.old_losses[0]:.6g} -> {found.old_losses[-1]:.6g} (old), {found.new_losses[-1]:.6g} (new); {apart}"
    )
    shown = f" (the {_MOST_ROWS} of {len(found.variables)} variables that differ most)" * (
        len(rows) < len(found.variables)
    )
    return Group(
        _text(found.verdict, "bold"),
        *_section("Cause", found.causes or ["It is not one of the known ones."] * (not found.equal)),
        Text(),
        _text(f"On identical gradients{shown}", "bold"),
        table,
        *_section(f"Training on their own for {len(found.old_losses)} steps", [free]),
        *_section("Notes", found.notes),
    )


def summary(rows: Sequence[tuple[Status, object, str]], *, foreseen: bool = False) -> Group:
    """The closing table of many files: the worst come last, where they are seen."""
    labels = {status: _OUTLOOKS[status] if foreseen else status.value for status, _, _ in rows}
    ordered = sorted(rows, key=lambda row: (list(Status).index(row[0]), str(row[1])))
    table = _table(
        ("status", "source", "detail"),
        [(_text(labels[s], _COLOURS[s]), name, detail.removeprefix(f"{name} ")) for s, name, detail in ordered],
    )
    counts = ", ".join(
        f"{sum(row[0] is status for row in rows)} {labels[status]}" for status in Status if status in labels
    )
    return Group(table, Text(), _text(f"{len(rows)} models: {counts}", "bold"))
