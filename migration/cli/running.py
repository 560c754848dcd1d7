"""Runs the work of a command, and turns its result or failure into output and an exit code."""

import atexit
import errno
import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, Protocol

import click

from migration import stages
from migration.cli.streams import open_console, printing, tell
from migration.options import Options
from migration.quiet import quiet_libraries
from migration.reporting.failures import failed_report
from migration.reporting.rendering import Block, as_plain_text, for_rich
from migration.reporting.report import Status


class Result(Protocol):
    """What a command prints."""

    @property
    def outcome(self) -> str:
        """The result in one sentence, for when the whole cannot be printed."""

    def to_dict(self) -> dict[str, Any]: ...

    def render(self) -> list[Block]: ...


def show(result: Result, as_json: bool) -> None:
    with printing(result.outcome):
        if sys.stdout is None:  # The command was started with it closed, and Click would print nothing.
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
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
        tell(f"{report.label}: {report.gist}")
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
    """On a terminal, show a spinner and the stage of the work, in place of the libraries' noise."""
    with (
        quiet_libraries(),
        open_console(stderr=True).status(doing) as status,
        stages.told_to(lambda stage: status.update(f"{doing}: {stage}")),
    ):
        yield


def as_options(arguments: dict[str, Any]) -> Options:
    return Options(keep_optimizer=not arguments.pop("no_optimizer", False), **arguments)
