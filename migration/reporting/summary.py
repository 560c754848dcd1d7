"""The result of a command on many files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from migration.reporting.inspection import Inspection
from migration.reporting.rendering import Block, Styled, Table, heading
from migration.reporting.report import REPORT_VERSION, Report, Status, as_json


@dataclass(frozen=True)
class Row:
    """The result for one file. It is `earlier` if a previous run did the work."""

    result: Report | Inspection
    earlier: bool = False

    def cells(self) -> list[Styled]:
        source = str(self.result.source)
        detail = self.result.gist.removeprefix(f"{source} ")
        if self.earlier:
            detail += " (from an earlier run)"
        return [Styled(self.result.label, self.result.status.colour), Styled(source), Styled(detail)]


@dataclass(frozen=True)
class Summary:
    """The closing table. The worst files come last, where they are seen."""

    rows: Sequence[Row]

    @property
    def status(self) -> Status:
        return Status.worst(row.result.status for row in self.rows)

    @property
    def outcome(self) -> str:
        return f"{self._tally()}."

    def to_dict(self) -> dict[str, Any]:
        ordered = sorted(self.rows, key=lambda row: row.result.source)
        reports = [row.result.to_dict() for row in ordered]
        return as_json({"report_version": REPORT_VERSION, "status": self.status, "reports": reports})

    def render(self) -> list[Block]:
        rows = [row.cells() for row in self._from_best_to_worst()]
        return [Table(("status", "source", "detail"), rows), *heading(self._tally())]

    def _from_best_to_worst(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: (list(Status).index(row.result.status), str(row.result.source)))

    def _tally(self) -> str:
        counts = Counter(row.result.label for row in self._from_best_to_worst())
        return f"{len(self.rows)} models: " + ", ".join(f"{count} {label}" for label, count in counts.items())
