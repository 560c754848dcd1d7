"""One refusal for everything that stands in the way of a model."""

from collections.abc import Sequence

from legacy_opt.errors import MigrationError
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.source import Source

_MOST_LINES = 40
_PASS_CODE = (
    "Pass the Python source that defines these with --code FILE.py (in Python: `code=[...]`). It is used as it is."
)
_REPLACE = "Replace these in the old environment, and save the model again."


def refusal(source: Source, blockers: Sequence[Problem]) -> MigrationError:
    lines = [f"- {blocker.cause}" for blocker in blockers[:_MOST_LINES]]
    if len(blockers) > _MOST_LINES:
        lines.append(f"- ... and {len(blockers) - _MOST_LINES} more.")
    remedies = list(dict.fromkeys(blocker.remedy for blocker in blockers if blocker.remedy))
    if any(Option.CODE in blocker.needs for blocker in blockers):
        remedies.insert(0, _PASS_CODE)
    if any(not blocker.remedy for blocker in blockers):  # The architecture is in the way.
        remedies = remedies or [_REPLACE]
        remedies += [container.last_resort(source.path) for container in source.containers[:1] if container.last_resort]
    return MigrationError(
        "\n".join([f"{source.path} cannot be rebuilt from the file alone:", *lines]), "\n".join(remedies)
    )
