from dataclasses import asdict, dataclass, field
from typing import Any

from migration.reporting.report import REPORT_VERSION, as_json


@dataclass
class VariableResult:
    """On identical gradients. Update sizes are root mean squares over all steps."""

    name: str
    first_step: int | None
    largest_difference: float
    old_update: float
    new_update: float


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

    def to_dict(self) -> dict[str, Any]:
        return as_json({"report_version": REPORT_VERSION, "verdict": self.verdict, **asdict(self)})

    def __str__(self) -> str:
        from migration.reporting import rendering as render

        return render.as_plain_text(render.comparison(self))
