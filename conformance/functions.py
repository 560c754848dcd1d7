"""`python -m conformance.functions STACK...` compares `K` and `tf` in a user's code with those of real stacks.

The check of a conversion runs that code on today's libraries on both sides, so it cannot see where they have changed.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from conformance.old import functions
from legacy_opt import running_release, tf_private
from legacy_opt.old_code.collecting import load_code
from legacy_opt.stacks import install, table

_RUN = """
import numpy as np
K = keras.backend

def run(expression, tensors):
    return eval(expression, dict(globals(), **tensors))
"""


def _code_for(stack: table.Stack) -> str:
    tensorflow = "tf = None" if stack.origin.backend == "theano" else "import tensorflow as tf"
    return f"{tensorflow}\n{'import keras' if stack.origin.standalone else 'from tensorflow import keras'}{_RUN}"


def _agree(found: np.ndarray, wanted: np.ndarray) -> bool:
    """Where the old stack gave no number, no model went on training."""
    counts = np.isfinite(wanted)
    if found.shape != wanted.shape:
        return False
    return np.allclose(found[counts], wanted[counts], 2e-4, 2e-4 * np.abs(wanted[counts]).max(initial=1e-3))


def _unexplained_on(stack: table.Stack, folder: Path) -> int:
    """Prints each expression that fails or differs, and counts those that differ without a known reason."""
    installed, script = install.set_up(stack), Path(functions.__file__)
    (folder / "own.py").write_text(_code_for(stack))
    subprocess.run([installed.python, script, folder], env=installed.environment(), check=True, capture_output=True)
    run = running_release.bound_to(stack.origin, load_code(folder / "own.py").find("run"))
    results, reasons, unexplained = json.loads((folder / "results.json").read_text()), functions.lines(), 0
    for expression, wanted in results.items():
        try:
            found = functions.traced(run, expression, tf, tf_private.backend)
        except Exception as error:  # Any error is a finding, though no silent one.
            print(f"{stack.name}: {expression} fails with {type(error).__name__}")
            continue
        if not all(_agree(a.astype(float), np.array(b, float)) for a, b in zip(found, wanted, strict=False)):
            print(f"{stack.name}: {expression} differs: {reasons[expression] or 'UNEXPLAINED'}")
            unexplained += not reasons[expression]
    print(f"{stack.name}: {len(results)} expressions, {unexplained} unexplained", flush=True)
    return unexplained


def main(*names: str) -> int:
    count = 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            count += _unexplained_on(table.named(name), Path(folder))
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
