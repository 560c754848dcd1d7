"""`convert` and `inspect` for many files."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from legacy_opt.errors import MigrationError
from migration.cli.running import finish, show, working
from migration.cli.streams import open_console, tell
from migration.options import Options
from migration.reporting.summary import Row, Summary
from migration.writing.output import check_folder

if TYPE_CHECKING:
    from migration.batch.discovery import Job


def is_one_model(sources: tuple[Path, ...], output: Path | None, options: Options) -> bool:
    """A folder is taken for one model, such as its latest checkpoint, if an option fits only one."""
    is_for_one = (output is not None and output.suffix == ".keras") or options.build is not None
    # Unlike the methods of `Path`, these do not raise for an unreadable folder or too long a name. Reading says why.
    is_a_tree = os.path.isdir(sources[0]) and not os.path.exists(sources[0] / "saved_model.pb")
    return len(sources) == 1 and (is_for_one or not is_a_tree)


def _discover(sources: tuple[Path, ...], output: Path | None, options: Options) -> list["Job"]:
    from migration.batch.discovery import discover

    if options.weights:
        raise MigrationError(
            "--weights goes with one source.", "In a folder, architectures are paired with their weights for you."
        )
    if output and (os.path.isfile(output) or output.suffix == ".keras"):
        raise MigrationError(f"For many sources, -o must name a folder, not {output}.")
    with working("Looking for models"):
        found = discover(sources, output)
    if not found:
        raise MigrationError(f"There is no old Keras model in {', '.join(map(str, sources))}.", "Check the path.")
    return found


def _conclude(rows: list[Row], as_json: bool) -> NoReturn:
    summary = Summary(rows)
    show(summary, as_json)
    finish(summary.status)


def convert_many(
    sources: tuple[Path, ...],
    output: Path | None,
    options: Options,
    *,
    verify: bool,
    force: bool,
    jobs: int,
    as_json: bool,
) -> NoReturn:
    from rich.progress import MofNCompleteColumn, Progress

    from migration.batch.jobs import convert_all

    found = _discover(sources, output, options)
    if output and not any(os.path.lexists(output / job.relative.parts[0]) for job in found):
        check_folder(output)  # Every model needs a new entry in it, so one refusal speaks for all.
    rows, console = [], open_console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        Progress(*columns, console=console, disable=not console.is_terminal) as progress,
        # Closing stops the workers, also if an interruption comes between two results.
        closing(convert_all(found, output, options, verify=verify, force=force, jobs=jobs)) as results,
    ):
        bar = progress.add_task("Converting", total=len(found))
        for row in results:
            rows.append(row)
            progress.advance(bar)
            if not console.is_terminal:
                tell(f"[{len(rows)}/{len(found)}] {row.result.label}: {row.result.source}")
    _conclude(rows, as_json)


def inspect_many(sources: tuple[Path, ...], options: Options, as_json: bool) -> NoReturn:
    from migration.batch.jobs import inspect_one

    found = _discover(sources, None, options)
    with working("Reading"):
        rows = [Row(inspect_one(job, options)) for job in found]
    _conclude(rows, as_json)
