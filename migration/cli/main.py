"""The commands and their options."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

import migration
from legacy_opt.errors import MigrationError, first_line

from migration.cli.quiet import prepare_environment, quiet_libraries
from migration.options import DEFAULT_STEPS, Options
from migration.report import REPORT_VERSION, Report, Status

if TYPE_CHECKING:
    from rich.console import Console

    from migration.archives.discovery import Job

PATH = click.Path(path_type=Path, readable=False)

Command = Callable[..., Any]


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_contents = _options(
    click.option("--weights", type=PATH, metavar="FILE", help="An H5 file or a TF checkpoint, for a JSON or YAML source."),
    click.option("--optimizer", metavar="JSON", help='What the file lacks: {"class_name": ..., "config": {...}}, inline or as a file.'),
    click.option("--loss", metavar="NAME", help="The loss, if the file has none."),
)
_code_and_data = _options(
    click.option("--code", type=PATH, multiple=True, metavar="FILE.py", help="Your old source with the custom objects. It is run. Repeatable."),
    click.option("--data", type=PATH, metavar="FILE.npz", help="Real inputs x0, x1, ...; optionally targets t0, ... and old predictions y0, ..."),
)
_checking = _options(
    click.option("--reference", metavar="PYTHON", help="Run the original with the Python of your old environment."),
    click.option("--stock", is_flag=True, help="Allow stock Keras 3 classes only, and measure the drift."),
    click.option("--no-optimizer", is_flag=True, help="The model alone, uncompiled."),
    click.option("--steps", type=click.IntRange(min=1), default=DEFAULT_STEPS, show_default=True, help="Training steps to compare."),
)
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def _console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=None if is_terminal else 10_000)


def _print(renderable: Any) -> None:
    from migration.cli import render

    if sys.stdout.isatty():
        _console().print(renderable)
    else:
        click.echo(render.as_plain_text(renderable))


def _show(result: Any, kind: str, as_json: bool) -> None:
    from migration.cli import render

    if as_json:
        click.echo(json.dumps(result.to_dict(), indent=2))
    else:
        _print(getattr(render, kind)(result))


def _finish(status: Status) -> NoReturn:
    sys.exit(status.exit_code)


def _refuse(source: Path | str, error: MigrationError, as_json: bool) -> NoReturn:
    from migration.archives.batch import refusal
    from migration.cli.render import printable

    if as_json:
        _show(refusal(Path(source), error.cause, error.remedy), "report", True)
    else:
        click.echo(f"refused: {printable(error)}", err=True)
    _finish(Status.REFUSED)


def _run(source: Path | str, doing: str, action: Callable[[], Any], as_json: bool) -> Any:
    """Run `action` with a spinner and without the libraries' noise. A refusal ends the program."""
    try:
        with quiet_libraries(), _console(stderr=True).status(doing):
            return action()
    except MigrationError as error:
        _refuse(source, error, as_json)
    except Exception as error:
        if os.environ.get("KERAS_MIGRATE_DEBUG"):
            raise
        cause = f"An internal error: {type(error).__name__}: {first_line(error)}"
        _refuse(source, MigrationError(cause, "Nothing was written. Please report it; KERAS_MIGRATE_DEBUG=1 shows the traceback."), as_json)


def _is_one_model(sources: tuple[Path, ...], output: Path | None) -> bool:
    names_a_file = output is not None and output.suffix == ".keras"
    return len(sources) == 1 and (names_a_file or not sources[0].is_dir() or (sources[0] / "saved_model.pb").exists())


def _as_options(arguments: dict[str, Any]) -> Options:
    return Options(keep_optimizer=not arguments.pop("no_optimizer", False), **arguments)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="keras-migrate", message="keras-migrate %(version)s")
def main() -> None:
    """Move old Keras models to Keras 3, so that training continues where it stopped.

    \b
    Examples:
      keras-migrate inspect model.h5
      keras-migrate convert model.h5
      keras-migrate compare AdaBound --against paper

    \b
    Exit codes: 0 verified or unchecked, 1 differs, 2 refused, 3 partial.
    """
    prepare_environment()
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGINT):  # Unwind, so that unfinished files are removed.
            signal.signal(number, lambda number, frame: sys.exit(128 + number))


@main.command()
@click.argument("sources", nargs=-1, required=True, type=PATH, metavar="SOURCE...")
@click.option("-o", "--output", type=PATH, metavar="OUT", help="The .keras file, or the folder for many. Default: beside the source.")
@_contents
@_code_and_data
@_checking
@click.option("--no-verify", is_flag=True, help="Skip the check.")
@click.option("--force", is_flag=True, help="Replace an existing output.")
@click.option("--jobs", type=click.IntRange(min=1), default=1, show_default=True, help="Worker processes, for many files.")
@_json
def convert(sources: tuple[Path, ...], output: Path | None, no_verify: bool, force: bool, jobs: int, as_json: bool, **arguments: Any) -> None:
    """Convert old files to .keras, and check each against its original.

    \b
    Examples:
      keras-migrate convert model.h5
      keras-migrate convert model.json --weights ckpt --loss mse --optimizer adam.json
      keras-migrate convert model.h5 --code my_layers.py --data batch.npz
      keras-migrate convert archive/ -o converted/ --jobs 2
    """
    if not _is_one_model(sources, output):
        _convert_many(sources, output, arguments, not no_verify, force, jobs, as_json)

    def action() -> Report:
        from migration import output as outputs
        from migration import pipeline

        target = output / outputs.default_output(sources[0]).name if output and output.is_dir() else output
        return pipeline.convert(sources[0], target, _as_options(arguments), verify=not no_verify, force=force)

    report = _run(sources[0], "Converting" if no_verify else "Converting and checking", action, as_json)
    _show(report, "report", as_json)
    _finish(report.status)


def _discover(sources: tuple[Path, ...], output: Path | None, arguments: dict[str, Any], as_json: bool) -> list["Job"]:
    from migration.archives import discovery

    def action() -> list["Job"]:
        if arguments["weights"]:
            raise MigrationError("--weights goes with one source.", "In a folder, architectures are paired with their weights for you.")
        if output and (output.is_file() or output.suffix == ".keras"):
            raise MigrationError(f"For many sources, -o must name a folder, not {output}.")
        if not (found := discovery.discover(sources, output)):
            raise MigrationError(f"There is no old Keras model in {', '.join(map(str, sources))}.", "Check the path.")
        return found

    return _run(sources[0], "Looking for models", action, as_json)  # type: ignore[no-any-return]


def _show_many(results: list[Any], rows: list[tuple[Status, object, str]], as_json: bool, *, foreseen: bool = False) -> NoReturn:
    from migration.cli import render

    status = Status.worst(result.status for result in results)
    if as_json:
        ordered = sorted(results, key=lambda result: result.source)
        click.echo(json.dumps({"report_version": REPORT_VERSION, "status": status, "reports": [r.to_dict() for r in ordered]}, indent=2))
    else:
        _print(render.summary(rows, foreseen=foreseen))
    _finish(status)


def _convert_many(sources: tuple[Path, ...], output: Path | None, arguments: dict[str, Any], verify: bool, force: bool, jobs: int, as_json: bool) -> NoReturn:
    from rich.progress import MofNCompleteColumn, Progress

    from migration.archives import batch
    from migration.cli.render import printable

    found = _discover(sources, output, arguments, as_json)
    options = _run(sources[0], "Checking the options", lambda: _as_options(arguments), as_json)
    reports, rows, console = [], [], _console(stderr=True)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Converting", total=len(found))
        for report, earlier in batch.convert_all(found, output, options, verify=verify, force=force, jobs=jobs):
            reports.append(report)
            detail = report.problems[0] if report.problems else f"-> {report.output}"
            rows.append((report.status, report.source, detail + " (from an earlier run)" * earlier))
            progress.advance(bar)
            if not console.is_terminal:
                click.echo(printable(f"[{len(reports)}/{len(found)}] {report.status}: {report.source}"), err=True)
    _show_many(reports, rows, as_json)


@main.command()
@click.argument("source", type=PATH)
@click.argument("converted", type=PATH)
@_contents
@_code_and_data
@_checking
@_json
def verify(source: Path, converted: Path, as_json: bool, **arguments: Any) -> None:
    """Check a converted file against its original.

    \b
    Examples:
      keras-migrate verify model.h5 model.keras --steps 10
      keras-migrate verify model.h5 model.keras --reference ~/envs/tf1/bin/python
    """
    from migration import pipeline

    report = _run(source, "Checking", lambda: pipeline.verify(source, converted, _as_options(arguments)), as_json)
    _show(report, "report", as_json)
    _finish(report.status)


@main.command()
@click.argument("sources", nargs=-1, required=True, type=PATH, metavar="SOURCE...")
@_contents
@_json
def inspect(sources: tuple[Path, ...], as_json: bool, **arguments: Any) -> None:
    """Say what a file is, and whether it will convert. Takes under a second.

    \b
    Examples:
      keras-migrate inspect model.h5
      keras-migrate inspect archive/ --json
    """
    from migration import inspection

    if _is_one_model(sources, None):
        found = _run(sources[0], "Reading", lambda: inspection.inspect(sources[0], Options(**arguments)), as_json)
        _show(found, "inspection", as_json)
        _finish(found.status)
    results = []
    for job in _discover(sources, None, arguments, as_json):
        try:
            results.append(inspection.inspect(job.source, Options(**arguments | {"weights": job.weights})))
        except MigrationError as error:
            results.append(inspection.refused(job.source, error))
    details = [[*r.blockers, *r.gaps, f"{r.saved_by}, {r.parameters or 0:,} parameters, {r.optimizer or 'no optimizer'}"][0] for r in results]
    _show_many(results, [(r.status, r.source, detail) for r, detail in zip(results, details, strict=True)], as_json, foreseen=True)


@main.command()
@click.argument("source", metavar="SOURCE-or-OPTIMIZER")
@click.option("--against", type=click.Choice(["exact", "paper", "stock"]), default="exact", show_default=True,
              help="Our conversion, the published rule, or the Keras 3 class of the same name.")  # fmt: skip
@click.option("--steps", type=click.IntRange(min=1), default=20, show_default=True)
@click.option("--plot", type=PATH, metavar="FILE", help="Draw the comparison as .png or .svg.")
@_contents
@_code_and_data
@_json
def compare(source: str, as_json: bool, **arguments: Any) -> None:
    """Show what changes when an old optimizer gives way to a Keras 3 one. A difference exits 0.

    \b
    Examples:
      keras-migrate compare AdaBound --against paper --plot adabound.png
      keras-migrate compare model.h5 --against stock
      keras-migrate compare '{"class_name": "RMSprop", "config": {"lr": 0.01, "decay": 0.1}}' --against stock
    """
    _show(_run(source, "Comparing", lambda: migration.compare(source, **arguments), as_json), "comparison", as_json)


@main.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.option("--era", metavar="ERA", help="keras-2.2, keras-2.3, tf-1.15 or tf-2. By default it is guessed from the script.")
@click.argument("script", type=PATH, metavar="SCRIPT.py")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[ARGS]...")
def run(script: Path, arguments: tuple[str, ...], era: str | None) -> None:
    """Run an old Keras 2 or TensorFlow 1 training script, unmodified.

    \b
    Example:
      keras-migrate run train.py --epochs 10
    """
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Scripts catch KeyboardInterrupt to save.
    try:
        with quiet_libraries():
            from legacy_opt.environment import require_matching_tf_keras

            require_matching_tf_keras()
            from legacy_opt.old_code.script import run_script
        run_script(script, arguments, era)
    except MigrationError as error:
        _refuse(script, error, False)
