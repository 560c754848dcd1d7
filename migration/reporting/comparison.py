"""What `compare` found."""

from dataclasses import asdict, dataclass, field
from typing import Any

from migration.reporting.rendering import Block, Styled, Table, as_plain_text, heading, section
from migration.reporting.report import REPORT_VERSION, as_json

_MOST_ROWS = 30


@dataclass
class VariableResult:
    """How one variable moved on identical gradients. Update sizes are root mean squares over all steps."""

    name: str
    first_step: int | None
    largest_difference: float
    old_update: float
    new_update: float

    def cells(self) -> list[Styled]:
        numbers = (self.largest_difference, self.old_update, self.new_update)
        return [Styled(self.name), Styled(str(self.first_step or "-")), *(Styled(f"{x:.2g}") for x in numbers)]


@dataclass
class Comparison:
    """The result of `compare`. `str(comparison)` is what the command prints.

    Attributes:
        equal: Whether the updates agree on identical gradients, at every step.
        first_step: The first step that differs, counted from 1, and `first_variable` where.
        causes: Why they differ, as far as that is known.
        distances: For each step on identical gradients, the largest difference as a
            multiple of its tolerance.
        free_distances: For each step of training on their own, the largest
            difference between the two sides' weights.
    """

    old: str
    new: str
    against: str
    equal: bool = True
    first_step: int | None = None
    first_variable: str | None = None
    causes: list[str] = field(default_factory=list)
    variables: list[VariableResult] = field(default_factory=list)
    distances: list[float] = field(default_factory=list)
    free_distances: list[float] = field(default_factory=list)
    old_losses: list[float] = field(default_factory=list)
    new_losses: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        sides = f"{self.old[:1].upper()}{self.old[1:]} and {self.new}"
        if self.equal:
            return f"{sides} take equal steps: all {len(self.distances)} agree on identical gradients."
        where = f"step {self.first_step}, in {self.first_variable}"
        return f"{sides} take different steps: they first differ at {where}."

    @property
    def outcome(self) -> str:
        return self.verdict

    def to_dict(self) -> dict[str, Any]:
        return as_json({"report_version": REPORT_VERSION, "verdict": self.verdict, **asdict(self)})

    def render(self) -> list[Block]:
        causes = self.causes
        if not causes and not self.equal:
            causes = ["It is not one of the known ones."]
        return [
            [Styled(self.verdict, "bold")],
            *section("Cause", causes),
            *self._on_identical_gradients(),
            *section(f"Training on their own for {len(self.old_losses)} steps", [self._on_their_own()]),
            *section("Notes", self.notes),
        ]

    def _on_identical_gradients(self) -> list[Block]:
        title, shown = "On identical gradients", self.variables
        if len(shown) > _MOST_ROWS:
            title += f" (the {_MOST_ROWS} of {len(shown)} variables that differ most)"
            shown = sorted(shown, key=lambda variable: -variable.largest_difference)[:_MOST_ROWS]
        columns = ("variable", "differs from step", "largest difference", "old update", "new update")
        return [*heading(title), Table(columns, [variable.cells() for variable in shown], numeric=True)]

    def _on_their_own(self) -> str:
        line = (
            f"loss {self.old_losses[0]:.6g} -> {self.old_losses[-1]:.6g} (old), {self.new_losses[-1]:.6g} (new); "
            f"their weights end up to {self.free_distances[-1]:.2g} apart"
        )
        return f"{line}, from rounding alone" if self.equal else line

    def __str__(self) -> str:
        return as_plain_text(self.render())
