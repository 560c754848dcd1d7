"""What `inspect` found."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from legacy_opt.files.findings import AppliedRule
from migration.reporting.rendering import Block, Styled, as_plain_text, section
from migration.reporting.report import REPORT_VERSION, Status, as_json, describe_rule

_OUTLOOKS = {
    Status.UNCHECKED: "should convert",
    Status.PARTIAL: "will convert in part",
    Status.REFUSED: "will be refused",
    Status.INTERNAL_ERROR: "internal error",
}


@dataclass
class Inspection:
    """The result of `inspect`. `str(inspection)` is what the command prints.

    Attributes:
        status: What `convert --no-verify` would give: `unchecked`, `partial` or `refused`.
        layers: How many there are of each class.
        blockers: What would be refused, and `remedy` the way forward.
        gaps: What would be left behind.
        internal_error: The message, if a bug of ours stopped the inspection of one file among many.
        objects: The models, optimizers and counters of a checkpoint that holds several objects.
    """

    source: Path
    status: Status
    saved_by: str | None = None
    container: str | None = None
    layers: dict[str, int] = field(default_factory=dict)
    parameters: int | None = None
    optimizer: str | None = None
    becomes: str | None = None
    state_arrays: int = 0
    steps: int | None = None
    expressions: dict[str, str] = field(default_factory=dict)
    blockers: list[str] = field(default_factory=list)
    remedy: str | None = None
    gaps: list[str] = field(default_factory=list)
    rules: list[AppliedRule] = field(default_factory=list)
    next_command: str | None = None
    internal_error: str | None = None
    objects: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        """The status in words, as a forecast."""
        return _OUTLOOKS[self.status]

    @property
    def gist(self) -> str:
        """The one thing to say about this file in a table of many."""
        if self.internal_error:
            return self.internal_error
        if problems := self.blockers or self.gaps:
            return problems[0]
        return f"{self.saved_by}, {self.parameters or 0:,} parameters, {self.optimizer or 'no optimizer'}"

    @property
    def outcome(self) -> str:
        return f"{self.source} {self.label}."

    def to_dict(self) -> dict[str, Any]:
        return as_json({"report_version": REPORT_VERSION, **asdict(self)})

    def render(self) -> list[Block]:
        return [
            [Styled(f"{self.source} "), Styled(self.label, f"bold {self.status.colour}")],
            *section("Blockers", [*self.blockers, self.remedy] if self.remedy else self.blockers),
            *section("Would be left behind", self.gaps),
            *section(f"Saved by {self.saved_by} ({self.container})", self._contents() if self.saved_by else []),
            *section("Objects in the checkpoint", self.objects),
            *section("Rules", map(describe_rule, self.rules)),
            *section("Lambda layers, as recovered", (f"{name}: {source}" for name, source in self.expressions.items())),
            *section("Next", [self.next_command] if self.next_command else []),
        ]

    def _contents(self) -> list[str]:
        classes = ", ".join(f"{count} {name}" for name, count in self.layers.items())
        return [
            f"{sum(self.layers.values())} layers: {classes}",
            f"{self.parameters or 0:,} parameters",
            self._optimizer_line(),
        ]

    def _optimizer_line(self) -> str:
        state = f"{self.state_arrays} state arrays" if self.state_arrays else "no state"
        if not self.optimizer:
            return f"no optimizer config, {state}"
        line = f"optimizer: {self.optimizer}, {state}"
        if self.steps is not None:
            line += f", at step {self.steps:,}"
        if self.becomes:
            line += f"; becomes {self.becomes}"
        return line

    def __str__(self) -> str:
        return as_plain_text(self.render())
