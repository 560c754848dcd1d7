"""`python -m conformance`. It exits with 1 if it finds a silent wrong result or a traceback."""

import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from conformance import summary
from conformance.grid.packing import PARTS
from conformance.running import run
from conformance.settings import MODES, RANDOM, RESUMED, STACKS, Settings
from legacy_opt.errors import MigrationError
from legacy_opt.stacks import table

_ALL_PARTS = (*PARTS, RANDOM, RESUMED)
_QUIET = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


@click.command()
@click.argument("stacks", nargs=-1)
@click.option("--only", multiple=True, type=click.Choice(_ALL_PARTS), help="Run this part. May be repeated.")
@click.option("--seed", default=0, show_default=True, help="Which random models.")
@click.option("--count", default=Settings.count, show_default=True, help="Random models on each stack.")
@click.option("--share", nargs=2, default=(0, 1), metavar="K N", help="Run part K of the grid's N, counted from 0.")
@click.option("--match", default="", metavar="REGEX", help="Run only the cells whose Python matches.")
@click.option("--mode", type=click.Choice(list(MODES)), help="Put the old stack into this mode first.")
@click.option("--build", is_flag=True, help="Take the architecture from the script, and not from the file.")
@click.option("--quick", is_flag=True, help="Run the check of a random model only if its numbers are wrong.")
@click.option("--again", is_flag=True, help="After a fix: judge the models again that were not flawless.")
@click.option("--shrink/--no-shrink", default=True, help="Shrink a random model that shows a fault.")
@click.option("--jobs", default=os.cpu_count(), help="Stacks to run at once.")
@click.option("--folder", default="build/conformance", show_default=True, type=click.Path(path_type=Path))
def main(
    stacks: tuple[str, ...],
    only: tuple[str, ...],
    seed: int,
    count: int,
    share: tuple[int, int],
    match: str,
    mode: str | None,
    build: bool,
    quick: bool,
    again: bool,
    shrink: bool,
    jobs: int,
    folder: Path,
) -> None:
    """Make models on real old STACKS, and hold both engines against how those go on."""
    os.environ.update(_QUIET)
    names, parts = stacks or STACKS, only or _ALL_PARTS
    settings = Settings(folder.absolute(), parts, seed, count, again, quick, shrink, *share, match, mode, build)
    try:
        with ThreadPoolExecutor(jobs) as pool:
            results = dict(zip(names, pool.map(run, map(table.named, names), itertools.repeat(settings)), strict=True))
    except MigrationError as error:
        raise click.ClickException(str(error)) from error
    for title, its_parts in (("The grid", PARTS), ("Random models", [RANDOM]), ("Resumed models", [RESUMED])):
        if wanted := set(parts).intersection(its_parts):
            verdicts = {name: [v for part in wanted for v in found[part]] for name, found in results.items()}
            click.echo(f"\n{title}\n\n{summary.table(verdicts)}")
    sys.exit(any(verdict.is_fault for found in results.values() for part in found.values() for verdict in part))


if __name__ == "__main__":
    main()
