"""Runs the work of a command, and turns its result or refusal into output and an exit code."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar

import click

from legacy_opt.errors import MigrationError, internal_error
from migration.options import Options
from migration.quiet import quiet_libraries
from migration.reporting.rendering import Block, as_plain_text, for_rich, printable
from migration.reporting.report import Status, refusal

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")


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


def refuse(source: Path | str, error: MigrationError, as_json: bool) -> NoReturn:
    if as_json:
        show(refusal(Path(source), error), True)
    else:
        click.echo(f"refused: {printable(error)}", err=True)
    finish(Status.REFUSED)


def attempt(source: Path | str, doing: str, action: Callable[[], T], as_json: bool) -> T:
    """Run `action` with a spinner and without the libraries' noise. A refusal ends the program."""
    try:
        with quiet_libraries(), open_console(stderr=True).status(doing):
            return action()
    except MigrationError as error:
        refuse(source, error, as_json)
    except Exception as error:
        if os.environ.get("KERAS_MIGRATE_DEBUG"):
            raise
        refuse(source, internal_error(error), as_json)


def as_options(arguments: dict[str, Any]) -> Options:
    return Options(keep_optimizer=not arguments.pop("no_optimizer", False), **arguments)
