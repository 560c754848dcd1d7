"""Runs the work of a command, and turns its result or failure into output and an exit code."""

import atexit
import gc
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import click

from migration.options import Options
from migration.quiet import quiet_libraries
from migration.reporting.failures import failed_report
from migration.reporting.rendering import Block, as_plain_text, for_rich, printable
from migration.reporting.report import Status

if TYPE_CHECKING:
    from rich.console import Console


class Result(Protocol):
    """What a command prints."""

    def to_dict(self) -> dict[str, Any]: ...

    def render(self) -> list[Block]: ...


def open_console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=None if is_terminal else 10_000)


def show(result: Result, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(result.to_dict(), indent=2))
    elif sys.stdout.isatty():
        open_console().print(for_rich(result.render()))
    else:
        click.echo(as_plain_text(result.render()))


def finish(status: Status) -> NoReturn:
    atexit.register(gc.freeze)  # Collecting a model's objects on the way out takes seconds.
    sys.exit(status.exit_code)


def fail(source: Path | str, error: Exception, as_json: bool) -> NoReturn:
    """End the program with a refusal, or with the admission of a bug."""
    report = failed_report(Path(source), error)
    if as_json:
        show(report, as_json)
    else:
        click.echo(f"{report.label}: {printable(report.gist)}", err=True)
    finish(report.status)


@contextmanager
def reporting_failure(source: Path | str, as_json: bool) -> Iterator[None]:
    """Enclose the whole of a command: left to Python, an exception would exit with 1, which means `differs`."""
    try:
        yield
    except Exception as error:
        fail(source, error, as_json)


@contextmanager
def working(doing: str) -> Iterator[None]:
    """Show a spinner in place of the libraries' noise."""
    with quiet_libraries(), open_console(stderr=True).status(doing):
        yield


def as_options(arguments: dict[str, Any]) -> Options:
    return Options(keep_optimizer=not arguments.pop("no_optimizer", False), **arguments)
