"""What `restore` did."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from migration.reporting.rendering import Block, Styled, Table, as_plain_text, heading, section
from migration.reporting.report import REPORT_VERSION, as_json

_NOT_CHECKED = (
    "Only arrays were copied. Whether your classes compute what the old ones did is not checked: "
    "defaults have changed, such as the gates of an LSTM and the place of Adam's epsilon."
)


@dataclass
class Restored:
    """One array.

    Attributes:
        found_by: `name` or `order` for a weight, as its layer was matched; `slot` or `role` for an optimizer's.
    """

    stored_as: str
    target: str
    shape: tuple[int, ...]
    found_by: str


@dataclass
class Restoration:
    """The result of `restore`.

    Attributes:
        left_behind: What else the file holds.
        problems: The settings in which an optimizer differs from the stored one.
    """

    source: Path
    arrays: list[Restored] = field(default_factory=list)
    left_behind: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return as_json({"report_version": REPORT_VERSION, **asdict(self)})

    def render(self) -> list[Block]:
        rows = [
            [Styled(text) for text in (item.stored_as, item.target, str(item.shape), item.found_by)]
            for item in self.arrays
        ]
        return [
            [Styled(f"Restored {len(self.arrays)} arrays from {self.source}", "bold")],
            *section("Problems", self.problems),
            *section("Left in the file", self.left_behind),
            *heading("Arrays"),
            Table(("stored as", "now in", "shape", "found by"), rows),
            *section("Notes", [_NOT_CHECKED]),
        ]

    def __str__(self) -> str:
        return as_plain_text(self.render())
