"""Errors, and who is to blame for them."""

import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_OUR_PACKAGES = ("legacy_opt", "modern_opt", "migration")
# An error inside one of these is that of its caller. The three parsers fail on what a file holds.
_HELPERS = (sys.stdlib_module_names | {"numpy"}) - {"json", "tarfile", "zipfile"}


class MigrationError(ValueError):
    """A refusal: bad input, or something that cannot be carried over.

    Attributes:
        cause: What is wrong.
        remedy: What the user can do about it.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        separator = "\n" if "\n" in self.cause else " "
        return f"{self.cause}{separator}{self.remedy}".strip()


class IncompleteWarning(UserWarning):
    """A model was loaded, but something that training needs was not in its file."""


def first_line(error: BaseException) -> str:
    """The gist of a library's error, without its advice and its listing of arguments."""
    lines = [line.strip() for line in str(error).replace("\x1b[1m", "").replace("\x1b[0m", "").splitlines()]
    preambles = (
        "Exception encountered",
        "in user code",
        "File ",
        "Graph execution error",
        "Could not automatically infer",
    )
    if "in user code:" in lines:  # AutoGraph lists the frames, with their source, before the error.
        lines = [line for line in lines if re.match(r"\w*(Error|Exception): ", line)] or lines
    return next((line for line in lines if line and not line.startswith(preambles)), type(error).__name__)[:300]


def is_our_bug(error: BaseException) -> bool:
    """Whether our own code tripped, as opposed to a library or the user's code rejecting a model.

    Our layers and optimizers reject a model too, always with a `ValueError`, while a library calls them.
    TensorFlow hides its own frames, so its errors seem to come from the operation that we asked for.
    """
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames]
    ours = [package in _OUR_PACKAGES for package in packages if package not in _HELPERS]
    is_rejection = isinstance(error, ValueError) or type(error).__module__.startswith("tensorflow.")
    return all(ours) or (ours[-1] and not is_rejection)


@contextmanager
def library_errors_as(explain: Callable[[str], Exception]) -> Iterator[None]:
    """Raise `explain(gist)` for what a library raises on a model. Refusals and our own bugs pass unchanged."""
    try:
        yield
    except (MigrationError, MemoryError):
        raise
    except Exception as error:
        if is_our_bug(error):
            raise
        raise explain(first_line(error)) from error
