"""Which stack `--reference auto` takes for a file. This needs no framework, so that a refusal comes at once."""

import functools
from pathlib import Path
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files import releases
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.stacks import install, pure, table
from legacy_opt.stacks.install import Installed, UnavailableError


class Chosen(NamedTuple):
    """Attributes:
    missing: Why the whole stack is not there, if only its Keras is. That then runs on today's TensorFlow.
    """

    installed: Installed
    missing: str | None = None

    @property
    def note(self) -> str | None:
        if self.missing is None:
            return None
        return (
            f"{self.missing} So the real {self.installed.stack.title} ran on today's TensorFlow. That checks "
            "everything that Keras computed, but not what TensorFlow's own functions did then."
        )


def choose(origin: Origin) -> Chosen:
    """Raises `MigrationError`, with what is missing."""
    stack = table.stack_for(origin)
    why_not = _why_unavailable(stack, install.cache_folder()) if origin.standalone else None
    if why_not is None:
        return Chosen(install.set_up(stack))
    if origin.backend != "tensorflow":
        raise why_not
    try:
        return Chosen(install.set_up(pure.stack_for(origin)), why_not.cause)
    except UnavailableError:
        raise why_not from None


@functools.cache
def _why_unavailable(stack: table.Stack, cache: Path) -> UnavailableError | None:
    """A failed download is not tried again for each file."""
    try:
        install.set_up(stack)
    except UnavailableError as error:
        return error
    return None


def set_up_for(source: Source) -> None:
    """Raises `MigrationError`, with what is missing."""
    if source.saved_again:
        raise MigrationError(
            f"{source.path} was saved by legacy_opt, in a form that {releases.describe([source.origin])} cannot read.",
            "Use --reference auto on the file that it was loaded from, and leave it out for this one.",
        )
    choose(source.origin)
