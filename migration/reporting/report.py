"""What a conversion or a check found. `docs/reports.md` describes the JSON form."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from legacy_opt.errors import MigrationError
from migration import environment

REPORT_VERSION = 1


class Status(StrEnum):
    """From best to worst."""

    VERIFIED = "verified"
    UNCHECKED = "unchecked"
    PARTIAL = "partial"
    REFUSED = "refused"
    DIFFERS = "differs"

    @property
    def exit_code(self) -> int:
        return {Status.DIFFERS: 1, Status.REFUSED: 2, Status.PARTIAL: 3}.get(self, 0)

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


@dataclass
class AppliedRule:
    name: str
    reason: str
    where: list[str]


@dataclass
class Report:
    """The result of `convert` or `verify`. `str(report)` is what the command prints.

    Attributes:
        output: The converted file, or None if nothing was written.
        problems: Why the status is not `verified`.
        carried: What was carried over.
        expressions: The recovered source of each Lambda layer.
        open_with: Python that opens the output.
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

    def __str__(self) -> str:
        from migration.reporting import rendering as render

        return render.as_plain_text(render.report(self))


def refusal(source: Path, error: MigrationError) -> Report:
    return Report(Status.REFUSED, source, problems=[str(error)], versions=environment.versions())


def as_json(value: Any) -> Any:
    """Paths become text, and numbers that JSON lacks become None."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path | StrEnum) else value
