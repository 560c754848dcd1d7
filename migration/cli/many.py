"""`convert` and `inspect` for many files."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from legacy_opt.errors import MigrationError
from migration.cli.running import as_options, attempt, finish, open_console, print_result
from migration.options import Options
from migration.reporting.report import REPORT_VERSION, Status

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


def _show_many(
    results: list[Any], rows: Sequence[tuple[Status, object, str]], as_json: bool, *, foreseen: bool = False
) -> NoReturn:
    from migration.reporting import rendering as render

    status = Status.worst(result.status for result in results)
    if as_json:
        ordered = sorted(results, key=lambda result: result.source)
        click.echo(
            json.dumps(
                {"report_version": REPORT_VERSION, "status": status, "reports": [r.to_dict() for r in ordered]},
                indent=2,
            )
        )
    else:
        print_result(render.summary(rows, foreseen=foreseen))
    finish(status)


def convert_many(
    sources: tuple[Path, ...],
    output: Path | None,
    arguments: dict[str, Any],
    verify: bool,
    force: bool,
    jobs: int,
    as_json: bool,
) -> NoReturn:
    from rich.progress import MofNCompleteColumn, Progress

    from migration.batch import jobs as batch
    from migration.reporting.rendering import printable

    found = _discover(sources, output, arguments, as_json)
    options = attempt(sources[0], "Checking the options", lambda: as_options(arguments), as_json)
    reports, rows, console = [], [], open_console(stderr=True)
    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=console, disable=not console.is_terminal
    ) as progress:
        bar = progress.add_task("Converting", total=len(found))
        for report, earlier in batch.convert_all(found, output, options, verify=verify, force=force, jobs=jobs):
            reports.append(report)
            detail = report.problems[0] if report.problems else f"-> {report.output}"
            rows.append((report.status, report.source, detail + " (from an earlier run)" * earlier))
            progress.advance(bar)
            if not console.is_terminal:
                click.echo(printable(f"[{len(reports)}/{len(found)}] {report.status}: {report.source}"), err=True)
    _show_many(reports, rows, as_json)


def inspect_many(sources: tuple[Path, ...], arguments: dict[str, Any], as_json: bool) -> NoReturn:
    from migration import inspection

    results = []
    for job in _discover(sources, None, arguments, as_json):
        try:
            results.append(inspection.inspect(job.source, replace(Options(**arguments), weights=job.weights)))
        except MigrationError as error:
            results.append(inspection.refused(job.source, error))
    details = [
        [*r.blockers, *r.gaps, f"{r.saved_by}, {r.parameters or 0:,} parameters, {r.optimizer or 'no optimizer'}"][0]
        for r in results
    ]
    _show_many(
        results,
        [(r.status, r.source, detail) for r, detail in zip(results, details, strict=True)],
        as_json,
        foreseen=True,
    )
