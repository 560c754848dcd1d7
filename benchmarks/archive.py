"""A folder of small models, verified by one worker. `FILES` sets how many."""

import os
import shutil
import tempfile
from itertools import cycle, islice
from pathlib import Path

import migration
from benchmarks.measuring import COMMAND, Cost, heading, row, run

RECORDINGS = Path(__file__).parents[1] / "tests" / "data" / "resume"
# The others lack state or need --saved-by, which would make the exit code that of `partial`.
SOURCES = [path for path in sorted(RECORDINGS.glob("*/model.h5")) if migration.inspect(path).status != "partial"]


def convert(count: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        for index, source in enumerate(islice(cycle(SOURCES), count)):
            shutil.copyfile(source, Path(folder, f"{index}.h5"))
        return run(*COMMAND, "convert", folder)


if __name__ == "__main__":
    files = int(os.environ.get("FILES", 500))
    one, some, many = convert(1), convert(files // 10), convert(files)
    heading(f"A folder of {files} small models, verified")
    row("each file after start-up, against 2.5 seconds", (many.seconds - one.seconds) / (files - 1), 2.5, "s", 1)
    row(f"peak memory, against that for {files // 10} files", many.megabytes, some.megabytes, "MB", 1.1)
