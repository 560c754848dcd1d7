"""`python -m conformance.applications STACK [NAME...]` converts each model of that stack's `keras.applications`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import migration
from legacy_opt.files import releases
from legacy_opt.stacks import install, table

_TOLERANCE = 1e-3
"""As a share of the largest output. Without training, that is anything from 1e-20 to 1e7."""


def _error(folder: Path, saved_by: str) -> float:
    numbers = np.load(folder / "numbers.npz")
    model = migration.load_model(folder / "model.h5", saved_by=saved_by)
    got = np.asarray(model(numbers["x"]))
    return float(np.abs(got - numbers["y"]).max() / np.abs(numbers["y"]).max())


def main(name: str, *applications: str) -> int:
    stack, right, count = table.named(name), 0, 0
    installed = install.set_up(stack)
    script = Path(__file__).with_name("old") / "applications.py"
    with tempfile.TemporaryDirectory() as folder:
        command = [installed.python, script, "keras" if stack.origin.standalone else "tf", folder, *applications]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=installed.environment(), text=True
        ) as old:
            assert old.stdout and old.stdin
            for line in old.stdout:
                error = _error(Path(folder), releases.requirement(stack.origin))
                right, count = right + (error < _TOLERANCE), count + 1
                print(f"{line.strip():24} {error:.1e}", flush=True)
                print(file=old.stdin, flush=True)
    print(f"{right} of {count} agree")
    return int(right < count or old.returncode != 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
