"""What a conversion or a check found. `docs/reports.md` describes the JSON form."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from legacy_opt.files.findings import AppliedRule
from migration.reporting.rendering import Block, Styled, as_plain_text, section

REPORT_VERSION = 1
_MOST_NAMES = 3


class Status(StrEnum):
    """How a conversion or a check ended. The members run from best to worst."""

    VERIFIED = "verified"
    UNCHECKED = "unchecked"
    PARTIAL = "partial"
    REFUSED = "refused"
    DIFFERS = "differs"
    INTERNAL_ERROR = "internal_error"
    """A bug of ours. Only the command gives this status; in Python, the exception is raised."""

    @property
    def exit_code(self) -> int:
        return {Status.DIFFERS: 1, Status.REFUSED: 2, Status.PARTIAL: 3, Status.INTERNAL_ERROR: 4}.get(self, 0)

    @property
    def colour(self) -> str:
        return {Status.VERIFIED: "green", Status.UNCHECKED: "cyan", Status.PARTIAL: "yellow"}.get(self, "red")

    @classmethod
    def worst(cls, statuses: Iterable["Status"]) -> "Status":
        return max(statuses, key=list(cls).index, default=cls.VERIFIED)


@dataclass
class Check:
    """One comparison, at the place where it came closest to failing.

    Attributes:
        where: The first place that fails, or else the closest.
        largest: The largest difference anywhere.
        decides: False for a drift that `--stock` measures and accepts.
    """

    name: str
    difference: float
    tolerance: float
    where: str
    largest: float
    decides: bool = True

    @property
    def passed(self) -> bool:
        return self.difference <= self.tolerance

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Check":
        fields: dict[str, Any] = {key: math.inf if data[key] is None else data[key] for key in cls.__dataclass_fields__}
        return cls(**fields)

    def describe(self) -> str:
        if not self.largest:
            return f"{self.name}: identical"
        largest = f"largest difference {self.largest:.2g}"
        if self.passed:
            percent = math.ceil(100 * self.difference / self.tolerance)
            return f"{self.name}: {largest} (within {percent}% of the tolerance)"
        verdict = "FAILED" if self.decides else "drift"
        return f"{self.name}: {verdict}, {largest} (tolerance {self.tolerance:.2g} at {self.where})"


def describe_rule(rule: AppliedRule) -> str:
    names = list(dict.fromkeys(rule.where))
    if not names:
        return f"{rule.name}: {rule.reason}"
    listed = ", ".join(names[:_MOST_NAMES])
    if len(names) > _MOST_NAMES:
        listed += f" and {len(names) - _MOST_NAMES} more"
    return f"{rule.name}: {rule.reason} ({listed})"


@dataclass
class Report:
    """The result of `convert` or `verify`. `str(report)` is what the command prints.

    Attributes:
        output: The converted file, or None if nothing was written.
        problems: Why the status is not `verified`.
        carried: What was carried over.
        expressions: The recovered source of each Lambda layer.
        open_with: Python that opens the output.
        reference_stack: The name of the old stack that `reference="auto"` checked against.
    """

    status: Status
    source: Path
    output: Path | None = None
    saved_by: str | None = None
    container: str | None = None
    source_sha256: str | None = None
    problems: list[str] = field(default_factory=list)
    carried: list[str] = field(default_factory=list)
    rules: list[AppliedRule] = field(default_factory=list)
    expressions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    reference: str | None = None
    checks: list[Check] = field(default_factory=list)
    open_with: list[str] = field(default_factory=list)
    versions: dict[str, str | None] = field(default_factory=dict)
    reference_stack: str | None = None

    @property
    def label(self) -> str:
        """The status in words."""
        return self.status.replace("_", " ")

    @property
    def gist(self) -> str:
        """The one thing to say about this file in a table of many."""
        return self.problems[0] if self.problems else f"-> {self.output}"

    @property
    def outcome(self) -> str:
        written = f"the converted file is {self.output}" if self.output else "nothing was written"
        return f"The status is {self.status}, and {written}."

    def to_dict(self) -> dict[str, Any]:
        data = {"report_version": REPORT_VERSION, **asdict(self)}
        data["checks"] = [asdict(check) | {"passed": check.passed} for check in self.checks]
        return as_json(data)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Report":
        """The report that `to_dict` or `--json` gave."""
        fields = {key: value for key, value in data.items() if key in cls.__dataclass_fields__}
        fields.update(
            status=Status(data["status"]),
            source=Path(data["source"]),
            output=data["output"] and Path(data["output"]),
            rules=[AppliedRule(**rule) for rule in data["rules"]],
            checks=[Check.from_dict(check) for check in data["checks"]],
        )
        return cls(**fields)

    def render(self) -> list[Block]:
        files = str(self.source)
        if self.output:
            files += f" -> {self.output}"
        elif self.status is Status.DIFFERS:
            files += ", nothing was written"
        carried = [] if self.status is Status.DIFFERS else self.carried
        return [
            [Styled(self.label, f"bold {self.status.colour}"), Styled(f": {files}")],
            *section("Problems", self.problems),
            *section(f"Carried over from {self.saved_by} ({self.container})", carried),
            *section("Rules", map(describe_rule, self.rules)),
            *section(
                "Lambda layers, as recovered (both sides of the check rest on this, so read it)",
                (f"{name}: {source}" for name, source in self.expressions.items()),
            ),
            *section(f"Checked against {self.reference}", (check.describe() for check in self.checks)),
            *section("Notes", self.notes),
            *section("Open it with", self.open_with),
        ]

    def __str__(self) -> str:
        return as_plain_text(self.render())


def as_json(value: Any) -> Any:
    """The value with its paths as text, and with None for the numbers that JSON lacks."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path | StrEnum) else value
