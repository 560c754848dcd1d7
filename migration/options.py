import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from legacy_opt.errors import MigrationError
from legacy_opt.files.supplied import NOTHING
from legacy_opt.paths import PathLike

if TYPE_CHECKING:
    from legacy_opt.files.source import Source
    from legacy_opt.files.training.objectives import LossArgument
    from legacy_opt.files.training.settings import OptimizerArgument
    from legacy_opt.loading.user_code import UserCode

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
    build: str | None = None
    select: str | None = None
    by_name: bool = False
    hosted: bool = False

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise MigrationError(f"The number of steps must be at least 1, not {self.steps}.")
        if not self.keep_optimizer and (self.optimizer or self.loss):
            raise MigrationError("--no-optimizer contradicts --optimizer and --loss.", "Leave out one of them.")
        if self.build is not None and self.reference:
            raise MigrationError(
                "--reference needs an architecture that the old Keras wrote, and --build has none.",
                "For evidence from the old stack, pass its predictions with --data.",
            )

    @property
    def sets_up_a_stack(self) -> bool:
        """Only the word does that. A `Path` of that name is a Python."""
        return self.reference == "auto"

    @property
    def runs_code(self) -> bool:
        return bool(self.code) or self.build is not None

    def import_code(self) -> "UserCode":
        """Import the files of `code`, and with them TensorFlow. Keras 3 needs that to stay in eager execution."""
        from legacy_opt.old_code import collecting, mode_switches

        with mode_switches.without_effect():
            return collecting.load_code(self.code)

    def load_code(self, source: PathLike) -> "UserCode":
        """Run the user's code, and build its model if there is one."""
        code = self.import_code()
        if self.build is not None:
            from legacy_opt.old_code.builders import builder

            builder.add_for_weights(code, self.build, source, self.saved_by, separate_weights=self.weights)
        return code

    def open(self, path: PathLike, code: "UserCode | None" = None) -> AbstractContextManager["Source"]:
        from legacy_opt.files.reader import open_source  # Not at the top, so that --help needs no NumPy.

        return open_source(
            path,
            weights=self.weights,
            optimizer=self.optimizer,
            loss=self.loss,
            saved_by=self.saved_by,
            select=self.select,
            by_name=self.by_name,
            built=code.built if code else None,
            supplied=code.supplied if code else NOTHING,
            training_too=self.keep_optimizer,
        )


def as_paths(code: PathLike | Iterable[PathLike]) -> tuple[PathLike, ...]:
    return (code,) if isinstance(code, str | os.PathLike) else tuple(code)
