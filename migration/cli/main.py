"""The commands and their options."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any

import click

import migration
from legacy_opt.errors import MigrationError
from migration.batch.signals import ExitOnSignal
from migration.cli.many import convert_many, inspect_many, is_one_model
from migration.cli.running import as_options, fail, finish, reporting_failure, show, working
from migration.cli.streams import printing, tell
from migration.environment import grow_gpu_memory
from migration.options import DEFAULT_STEPS, Options
from migration.quiet import prepare_environment, quiet_libraries

PATH = click.Path(path_type=Path, readable=False)

Command = Callable[..., Any]


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_contents = _options(
    click.option(
        "--weights", type=PATH, metavar="FILE", help="An H5 file or a TF checkpoint, for a JSON or YAML source."
    ),
    click.option(
        "--optimizer",
        metavar="JSON",
        help='What the file lacks: {"class_name": ..., "config": {...}}, inline or as a file.',
    ),
    click.option("--loss", metavar="NAME", help="The loss, if the file has none."),
    click.option(
        "--saved-by", metavar="VERSIONS", help='The old versions, where the file leaves them open: "tensorflow==2.3".'
    ),
    click.option("--select", metavar="MODEL[,OPTIMIZER]", help="The objects to take from a checkpoint with several."),
    click.option("--by-name", is_flag=True, help="Take only the layers whose names the architecture has."),
)
_code_and_data = _options(
    click.option(
        "--build",
        metavar="FILE.py:NAME",
        help="The function, class or variable that builds the model, for a file of weights. It is run.",
    ),
    click.option(
        "--code",
        type=PATH,
        multiple=True,
        metavar="FILE.py",
        help="Your old source with the custom objects. It is run. Repeatable.",
    ),
    click.option(
        "--data",
        type=PATH,
        metavar="FILE.npz",
        help="Real inputs x0, x1, ...; optionally targets t0, ... and old predictions y0, ...",
    ),
)
_checking = _options(
    click.option(
        "--reference",
        metavar="auto|PYTHON",
        help="Check against the real old stack: auto downloads the one that wrote the file. Or name its Python.",
    ),
    click.option("--stock", is_flag=True, help="Allow stock Keras 3 classes only, and measure the drift."),
    click.option("--no-optimizer", is_flag=True, help="The model alone, uncompiled."),
    click.option(
        "--steps",
        type=click.IntRange(min=1),
        default=DEFAULT_STEPS,
        show_default=True,
        help="Training steps to compare.",
    ),
)
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with printing():  # Click prints --help and --version from here.
            return super().parse_args(ctx, args)


class _Group(_Command, click.Group):
    command_class = _Command


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="keras-migrate", message="keras-migrate %(version)s")
def main() -> None:
    """Move old Keras models to Keras 3, so that training continues where it stopped.

    \b
    Examples:
      keras-migrate inspect model.h5
      keras-migrate convert model.h5
      keras-migrate compare AdaBound --against paper

    \b
    Exit codes: 0 verified or unchecked, 1 differs, 2 refused, 3 partial, 4 a bug of ours,
    5 the result could not be printed.
    """
    prepare_environment()
    grow_gpu_memory()
    if threading.current_thread() is threading.main_thread():
        ExitOnSignal().install(signal.SIGTERM, signal.SIGINT)


@main.command()
@click.argument("sources", nargs=-1, required=True, type=PATH, metavar="SOURCE...")
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="OUT",
    help="The .keras file, or the folder for many. Default: beside the source.",
)
@_contents
@_code_and_data
@_checking
@click.option("--hosted", is_flag=True, help="Do not translate your code. The output then needs it, and TensorFlow.")
@click.option("--no-verify", is_flag=True, help="Skip the check.")
@click.option("--force", is_flag=True, help="Replace an existing output.")
@click.option(
    "--jobs", type=click.IntRange(min=1), default=1, show_default=True, help="Worker processes, for many files."
)
@_json
def convert(
    sources: tuple[Path, ...],
    output: Path | None,
    no_verify: bool,
    force: bool,
    jobs: int,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Convert old files to .keras, and check each against its original.

    \b
    Examples:
      keras-migrate convert model.h5
      keras-migrate convert model.json --weights ckpt --loss mse --optimizer adam.json
      keras-migrate convert weights.h5 --build train.py:model
      keras-migrate convert model.h5 --code my_layers.py --data batch.npz
      keras-migrate convert archive/ -o converted/ --jobs 2
    """
    with reporting_failure(sources[0], as_json):
        options = as_options(arguments)
        if not is_one_model(sources, output, options):
            convert_many(sources, output, options, verify=not no_verify, force=force, jobs=jobs, as_json=as_json)
        with working("Converting"):
            from migration import pipeline
            from migration.writing.output import default_output

            target = output / default_output(sources[0]).name if output and os.path.isdir(output) else output
            report = pipeline.convert(sources[0], target, options, verify=not no_verify, force=force)
        show(report, as_json)
        finish(report.status)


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
      keras-migrate verify model.h5 model.keras --reference auto
      keras-migrate verify model.h5 model.keras --reference ~/envs/tf1/bin/python
    """
    with reporting_failure(source, as_json):
        with working("Checking"):
            from migration import pipeline

            report = pipeline.verify(source, converted, as_options(arguments))
        show(report, as_json)
        finish(report.status)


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
    with reporting_failure(sources[0], as_json):
        if not is_one_model(sources, None, Options()):
            inspect_many(sources, as_options(arguments), as_json)
        with working("Reading"):
            found = migration.inspect(sources[0], **arguments)
        show(found, as_json)
        finish(found.status)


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
    with reporting_failure(source, as_json):
        with working("Comparing"):
            comparison = migration.compare(source, **arguments)
        show(comparison, as_json)


@main.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.option(
    "--era",
    metavar="ERA",
    help="The release to run as: keras-2.2, keras-2.0.8, tf-1.15, tf-2.4, tf-2.15 and so on. "
    "By default it is guessed from the script, and from a requirements.txt beside it.",
)
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is the name of a module, as for `python -m`.")
@click.argument("script", type=PATH, metavar="SCRIPT.py")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[ARGS]...")
def run(script: Path, arguments: tuple[str, ...], era: str | None, is_module: bool) -> None:
    """Run an old Keras or TensorFlow training script, unmodified.

    A script for standalone Keras gets the real release, which is downloaded once from your package index.

    \b
    Examples:
      keras-migrate run train.py --epochs 10
      keras-migrate run --era keras-2.1.6 -m project.train
    """
    from legacy_opt.old_code import era as eras
    from legacy_opt.old_code import interpreter
    from legacy_opt.old_code import script as programs

    signal.signal(signal.SIGINT, signal.default_int_handler)  # Scripts catch KeyboardInterrupt to save.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A worker that has just been forked would lose a handled one.
    try:
        _require_readable(script)
        program = programs.of_module(str(script)) if is_module else programs.of_script(script)
        if era is None:
            chosen, evidence = program.guess()
            tell(f"Running {script} as {chosen}, going by {evidence}. --era overrules that.")
        else:
            chosen = eras.named(era)
        with quiet_libraries():
            interpreter.enter(chosen)
        program.run(arguments)
    except Exception as error:
        if not _is_the_scripts_own(error, script):
            fail(script, error, as_json=False)
        sys.excepthook(type(error), error.with_traceback(_from_the_script(error)), error.__traceback__)
        sys.exit(1)


def _require_readable(script: Path) -> None:
    try:
        if script.is_file():
            script.open("rb").close()
    except OSError as error:
        raise MigrationError(
            f"{script} cannot be read: {error.strerror}.", "Check its path and permissions."
        ) from error


def _from_the_script(error: Exception) -> TracebackType | None:
    """The traceback that `python` would have printed."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__") != "__main__":
        entry = entry.tb_next
    return entry


def _is_the_scripts_own(error: Exception, script: Path) -> bool:
    """Whether Python could not compile the script, or the error came out of it. It runs as `__main__`."""
    if isinstance(error, MigrationError):
        return False
    if isinstance(error, SyntaxError) and error.filename == str(script):
        return True
    return _from_the_script(error) is not None
