"""Time and memory for ten times the layers, and for ten times the bytes. Linear growth stays below 10.

`VERIFY=1` measures the check too, which takes long.
"""

import os
import tempfile
from pathlib import Path

from benchmarks.conversion import write_checkpoint
from benchmarks.measuring import COMMAND, heading, row, run

# The layers and the width of a small and a large file.
PAIRS = {"1,000 layers against 100": ((100, 8), (1000, 8)), "3.1 GB against 310 MB": ((10, 1607), (10, 5083))}
MODES = {"convert --no-verify": ("--no-verify",)} | ({"convert": ()} if os.environ.get("VERIFY") else {})


def main(folder: Path) -> None:
    tiny = write_checkpoint(folder / "tiny.h5", "dense", 1, 8)
    start_up = {mode: run(*COMMAND, "convert", tiny, "--force", *flags) for mode, flags in MODES.items()}
    for title, sizes in PAIRS.items():
        paths = [write_checkpoint(folder / f"{index}.h5", "dense", *size) for index, size in enumerate(sizes)]
        heading(f"{title}, less the cost of a file with one small layer")
        for mode, flags in MODES.items():
            small, large = (run(*COMMAND, "convert", path, "--force", *flags) for path in paths)
            base = start_up[mode]
            row(mode, large.seconds - base.seconds, small.seconds - base.seconds, "s")
            row("  peak memory", large.megabytes - base.megabytes, small.megabytes - base.megabytes, "MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
