"""Tells a refusal of the user's input from a bug of ours, and words the bug."""

import signal
import traceback
from pathlib import Path

from legacy_opt.errors import MigrationError, first_line
from migration import environment
from migration.quiet import is_debugging
from migration.reporting.inspection import Inspection
from migration.reporting.report import Report, Status


def error_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {first_line(error)}"


def how_it_ended(exit_code: int) -> str:
    """The end of a process in words. A negative code is the signal that killed it."""
    if exit_code >= 0:
        return f"exited with code {exit_code}"
    names = {member.value: member.name for member in signal.Signals}
    name = names.get(-exit_code, f"signal {-exit_code}")
    return f"was killed by {name}, perhaps for lack of memory" if name == "SIGKILL" else f"was killed by {name}"


def admit_bug(error: Exception) -> str:
    """The message for an exception that is no refusal. In debug mode, this prints its traceback too."""
    message = f"This is a bug in keras-migrate ({error_line(error)}). Please report it"
    if is_debugging():
        traceback.print_exception(error)
        return f"{message}, with the traceback."
    return f"{message}; KERAS_MIGRATE_DEBUG=1 shows the traceback."


def bug_report(source: Path, message: str) -> Report:
    return Report(Status.INTERNAL_ERROR, source, problems=[message], versions=environment.versions())


def failed_report(source: Path, error: Exception) -> Report:
    if isinstance(error, MigrationError):
        return Report(Status.REFUSED, source, problems=[str(error)], versions=environment.versions())
    return bug_report(source, admit_bug(error))


def failed_inspection(source: Path, error: Exception) -> Inspection:
    if isinstance(error, MigrationError):
        return Inspection(source, Status.REFUSED, blockers=[error.cause], remedy=error.remedy)
    return Inspection(source, Status.INTERNAL_ERROR, internal_error=admit_bug(error))
