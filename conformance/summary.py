"""The findings of a run, and its table by release."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from conformance.verdict import Result, Verdict

_COLUMNS = (
    "compared",
    "right",
    "with `--saved-by`",
    "`partial`",
    "`differs`",
    "refused",
    "wrong `verified`",
    "wrong in `legacy_opt`",
    "tracebacks",
    "failed on the stack",
)


def finding(verdict: Verdict, folder: Path) -> str:
    lines = [f"{folder / (verdict.shrunk_to or verdict.key)}: {' '.join(verdict.labels[:1])}"]
    for engine, result, details in (
        (f"convert ({verdict.told_status or verdict.status})", verdict.convert, verdict.convert_details),
        ("legacy_opt", verdict.legacy, verdict.legacy_details),
    ):
        if details:
            lines.append(f"    {engine} {result}: {' '.join('; '.join(details[:2]).split())[:300]}")
    return "\n".join(lines)


def _columns_of(verdict: Verdict) -> list[str]:
    if verdict.not_made:
        return ["failed on the stack"]
    status, found = verdict.told_status or verdict.status, ["compared"]
    if verdict.convert == Result.WRONG:
        found.append("wrong `verified`")
    elif verdict.convert == Result.REFUSED:
        found.append("refused")
    elif status in ("partial", "differs"):
        found.append(f"`{status}`")
    elif verdict.convert == Result.RIGHT:
        found.append("with `--saved-by`" if verdict.told_status else "right")
    if verdict.legacy == Result.WRONG:
        found.append("wrong in `legacy_opt`")
    if Result.CRASHED in (verdict.convert, verdict.legacy):
        found.append("tracebacks")
    return found


def table(verdicts: Mapping[str, Sequence[Verdict]]) -> str:
    """In Markdown. A packed model counts once for each of its cells."""
    counts = {name: Counter[str]() for name in (*verdicts, "all")}
    for name, found in verdicts.items():
        for verdict in found:
            cells = sum(map(bool, verdict.labels)) or 1
            for row in (name, "all"):
                counts[row].update(dict.fromkeys(_columns_of(verdict), cells))
    rows = [("stack", *_COLUMNS), ["---"] * (len(_COLUMNS) + 1)]
    rows += [(name, *(str(count[column]) for column in _COLUMNS)) for name, count in counts.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
