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


def internal_error(error: BaseException) -> MigrationError:
    return MigrationError(
        f"An internal error: {type(error).__name__}: {first_line(error)}",
        "Nothing was written. Please report it; KERAS_MIGRATE_DEBUG=1 shows the traceback.",
    )


def first_line(error: BaseException) -> str:
    """The gist of a library's error, without its advice and its listing of arguments."""
    lines = [line.strip() for line in str(error).replace("\x1b[1m", "").replace("\x1b[0m", "").splitlines()]
    preambles = ("Exception encountered", "in user code", "File ", "Graph execution error")
    return next((line for line in lines if line and not line.startswith(preambles)), type(error).__name__)[:300]
