"""What became of one model."""

from dataclasses import dataclass, field
from enum import StrEnum


class Result(StrEnum):
    """How one engine did against the old stack."""

    RIGHT = "right"
    WRONG = "wrong"
    DECLARED = "declared"
    """Its numbers differ, and it said so."""
    REFUSED = "refused"
    CRASHED = "crashed"


@dataclass
class Verdict:
    """Attributes:
    labels: The cells of the grid that the model holds.
    not_made: Why the old stack gave nothing to compare with. The rest is then empty.
    status: That of `convert` with no `--saved-by`. It is `unchecked` where the numbers were right without a check.
    told_status: That with `--saved-by`, if the first asked for it. The results are then those of this run.
    """

    key: str
    labels: list[str] = field(default_factory=list)
    not_made: str | None = None
    status: str | None = None
    told_status: str | None = None
    convert: Result | None = None
    legacy: Result | None = None
    convert_details: list[str] = field(default_factory=list)
    legacy_details: list[str] = field(default_factory=list)
    shrunk_to: str | None = None

    @property
    def is_fault(self) -> bool:
        """A silent wrong result, or a traceback."""
        return bool({self.convert, self.legacy} & {Result.WRONG, Result.CRASHED})

    @property
    def is_flawless(self) -> bool:
        is_complete = (self.told_status or self.status) in ("verified", "unchecked")
        return is_complete and self.convert == self.legacy == Result.RIGHT

    @property
    def kind(self) -> tuple[str | None, ...]:
        """What must stay the same while a failure shrinks."""
        return self.convert, self.legacy
