import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from legacy_opt.errors import MigrationError
from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.paths import PathLike

if TYPE_CHECKING:
    from legacy_opt.files.source import Source
    from legacy_opt.files.training.objectives import LossArgument
    from legacy_opt.files.training.settings import OptimizerArgument

DEFAULT_STEPS = 3


@dataclass(frozen=True)
class Options:
    """The arguments that `convert` and `verify` share. See `migration.convert`."""

    weights: PathLike | None = None
    optimizer: "OptimizerArgument | None" = None
    loss: "LossArgument | None" = None
    code: tuple[PathLike, ...] = ()
    data: PathLike | None = None
    reference: PathLike | None = None
    stock: bool = False
    keep_optimizer: bool = True
    steps: int = DEFAULT_STEPS
    saved_by: str | None = None

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise MigrationError(f"The number of steps must be at least 1, not {self.steps}.")
        if not self.keep_optimizer and (self.optimizer or self.loss):
            raise MigrationError("--no-optimizer contradicts --optimizer and --loss.", "Leave out one of them.")

    @property
    def sets_up_a_stack(self) -> bool:
        """Only the word does that. A `Path` of that name is a Python."""
        return self.reference == "auto"

    def open(self, path: PathLike, supplied: Supplied = NOTHING) -> AbstractContextManager["Source"]:
        from legacy_opt.files.reader import open_source  # Not at the top, so that --help needs no NumPy.

        return open_source(
            path,
            weights=self.weights,
            optimizer=self.optimizer,
            loss=self.loss,
            saved_by=self.saved_by,
            supplied=supplied,
            training_too=self.keep_optimizer,
        )


def as_paths(code: PathLike | Iterable[PathLike]) -> tuple[PathLike, ...]:
    return (code,) if isinstance(code, str | os.PathLike) else tuple(code)
