"""What `inspect` found."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from migration.reporting.report import REPORT_VERSION, AppliedRule, Status, as_json


@dataclass
class Inspection:
    """The result of `inspect`. `str(inspection)` is what the command prints.

    Attributes:
        status: What `convert --no-verify` would give: `unchecked`, `partial` or `refused`.
        layers: How many there are of each class.
        blockers: What would be refused, and `remedy` the way forward.
        gaps: What would be left behind.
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

    def to_dict(self) -> dict[str, Any]:
        return as_json({"report_version": REPORT_VERSION, **asdict(self)})

    def __str__(self) -> str:
        from migration.reporting import rendering as render

        return render.as_plain_text(render.inspection(self))
