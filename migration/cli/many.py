"""`convert` and `inspect` for many files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from legacy_opt.errors import MigrationError
from migration.cli.running import as_options, attempt, finish, open_console, show
from migration.options import Options
from migration.reporting.rendering import printable
from migration.reporting.summary import Row, Summary

if TYPE_CHECKING:
    from migration.batch.discovery import Job


def is_one_model(sources: tuple[Path, ...], output: Path | None) -> bool:
    names_a_file = output is not None and output.suffix == ".keras"
    return len(sources) == 1 and (names_a_file or not sources[0].is_dir() or (sources[0] / "saved_model.pb").exists())


def _discover(sources: tuple[Path, ...], output: Path | None, arguments: dict[str, Any], as_json: bool) -> list["Job"]:
    from migration.batch import discovery

    def action() -> list["Job"]:
        if arguments["weights"]:
            raise MigrationError(
                "--weights goes with one source.", "In a folder, architectures are paired with their weights for you."
            )
        if output and (output.is_file() or output.suffix == ".keras"):
            raise MigrationError(f"For many sources, -o must name a folder, not {output}.")
        if not (found := discovery.discover(sources, output)):
            raise MigrationError(f"There is no old Keras model in {', '.join(map(str, sources))}.", "Check the path.")
        return found

    return attempt(sources[0], "Looking for models", action, as_json)


def _conclude(rows: list[Row], as_json: bool) -> NoReturn:
    summary = Summary(rows)
    show(summary, as_json)
    finish(summary.status)


def convert_many(
    sources: tuple[Path, ...],
    output: Path | None,
    arguments: dict[str, Any],
    *,
    verify: bool,
    force: bool,
    jobs: int,
    as_json: bool,
) -> NoReturn:
    from rich.progress import MofNCompleteColumn, Progress

    from migration.batch.jobs import convert_all

    found = _discover(sources, output, arguments, as_json)
    options = attempt(sources[0], "Checking the options", lambda: as_options(arguments), as_json)
    rows, console = [], open_console(stderr=True)
    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=console, disable=not console.is_terminal
    ) as progress:
        bar = progress.add_task("Converting", total=len(found))
        for row in convert_all(found, output, options, verify=verify, force=force, jobs=jobs):
            rows.append(row)
            progress.advance(bar)
            if not console.is_terminal:
                click.echo(printable(f"[{len(rows)}/{len(found)}] {row.result.label}: {row.result.source}"), err=True)
    _conclude(rows, as_json)


def inspect_many(sources: tuple[Path, ...], arguments: dict[str, Any], as_json: bool) -> NoReturn:
    from migration.batch.jobs import inspect_all

    found = _discover(sources, None, arguments, as_json)
    rows = attempt(sources[0], "Reading", lambda: list(inspect_all(found, Options(**arguments))), as_json)
    _conclude(rows, as_json)
