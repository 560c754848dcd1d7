"""Tells a model that does not run from a bug in the check."""

from contextlib import AbstractContextManager

from legacy_opt.errors import library_errors_as


class RunError(Exception):
    """A library, or the user's code, failed on the model. The message is the gist of its error."""


def running_a_model() -> AbstractContextManager[None]:
    """Inside, a model's failure is a `RunError`. A bug of ours stays what it is, and so is never a `partial`."""
    return library_errors_as(RunError)
