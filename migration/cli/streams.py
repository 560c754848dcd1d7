"""Prints to standard output and standard error, which may be a full disk or a closed pipe."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

import click

from migration.reporting.rendering import printable

if TYPE_CHECKING:
    from rich.console import Console

NOT_PRINTED = 5
"""The exit code when the result did not reach standard output. Any other would promise that it did."""


def open_console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=None if is_terminal else 10_000)


def tell(message: str) -> None:
    """Print on standard error. If that fails, there is nowhere to say so, and the exit code must speak alone."""
    try:
        click.echo(printable(message), err=True)
    except OSError:
        _abandon(sys.stderr)


@contextmanager
def printing(outcome: str = "") -> Iterator[None]:
    """End the program if standard output fails. The message then gives the `outcome` that could not be printed."""
    try:
        yield
    except OSError as error:
        _abandon(sys.stdout)
        tell(f"Standard output cannot be written: {error.strerror}. {outcome}".strip())
        sys.exit(NOT_PRINTED)


def _abandon(stream: TextIO | None) -> None:
    """Discard what the stream still holds. Python would try it again on the way out, and exit with 120."""
    if stream is not None:
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), stream.fileno())
