"""A library's global setting, held at its default for a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Value = TypeVar("Value")


@contextmanager
def at_default(read: Callable[[], Value], write: Callable[[Value], None], default: Value) -> Iterator[None]:
    """A setting that has its default is never written, so that other threads see no change."""
    before = read()
    if before == default:
        yield
        return
    write(default)
    try:
        yield
    finally:
        write(before)


@contextmanager
def kept(read: Callable[[], Value], write: Callable[[Value], None]) -> Iterator[None]:
    """Undo what the code inside does to a setting."""
    before = read()
    try:
        yield
    finally:
        if read() != before:
            write(before)
