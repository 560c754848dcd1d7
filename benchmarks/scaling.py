"""Time and memory for ten times the layers, and for ten times the bytes. Linear growth gives about 10, or less."""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import Cost, heading, row, run
from tests.support.chains import write_chain

# Start-up varies by more than a hundred layers take, so the clock starts after a first conversion.
CONVERT = """
import pathlib, sys, time
from migration.quiet import prepare_environment
prepare_environment()
import migration
warm_up, source, status, result = sys.argv[1:]
for path in warm_up, source:
    start = time.perf_counter()
    assert migration.convert(path, force=True, verify=status == "verified").status == status
pathlib.Path(result).write_text(str(time.perf_counter() - start))
"""

GIGABYTE = "1 GB against 100 MB"
BOTH = ("unchecked", "verified")
# The Keras version, the depth and width of a small and a large chain, and the statuses to reach.
PAIRS = {
    "1,000 layers against 100, from Keras 2.2.4": ("2.2.4", ((100, 8), (1000, 8)), BOTH),
    "1,000 layers against 100, from tf.keras 2.10": ("2.10.0", ((100, 8), (1000, 8)), BOTH),
    "3.1 GB against 310 MB": ("2.2.4", ((10, 1607), (10, 5083)), ("unchecked",)),
    GIGABYTE: ("2.2.4", ((10, 913), (10, 2887)), ("verified",)),
}


def cost(warm_up: Path, source: Path, status: str) -> Cost:
    result = source.with_name("seconds")
    megabytes = run(sys.executable, "-c", CONVERT, warm_up, source, status, result).megabytes
    return Cost(float(result.read_text()), megabytes)


def main(folder: Path) -> None:
    for title, (version, sizes, statuses) in PAIRS.items():
        tiny, *paths = (
            write_chain(folder / f"{index}.h5", *size, version) for index, size in enumerate([(1, 8), *sizes])
        )
        heading(title)
        for status in statuses:
            base, before, large, after = (cost(tiny, path, status) for path in (tiny, *paths, paths[0]))
            small = Cost(*map(statistics.mean, zip(before, after, strict=True)))
            row(status, large.seconds, small.seconds, "s")
            row("  peak memory above start-up", *(found.megabytes - base.megabytes for found in (large, small)), "MB")
            if title == GIGABYTE:
                row("  the same, against 3 GB", large.megabytes - base.megabytes, 3000, "MB", 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
