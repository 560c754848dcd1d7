"""The user's own old environment as the reference."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.layers import RECORDS, Family, noise_keys
from legacy_opt.files.source import Source
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.training.state import COUNTER, PRODUCT
from migration.checking.data import Batch, Data
from migration.options import Options
from migration.rules.plan import Plan

_RUNS = 5
_PROBE = Path(__file__).with_name("old_stack_probe.py")
# These would point the old Python at today's libraries.
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "KERAS_BACKEND", "KERAS_HOME", "TF_USE_LEGACY_KERAS", "TF2_BEHAVIOR")


@dataclass
class Remote:
    """`losses` are medians over several runs, and `spread` is their range."""

    description: str
    predictions: list[Batch]
    losses: list[float]
    spread: list[float]
    races: bool
    note: str


def _resumes_faithfully(source: Source) -> bool:
    """Old stacks lost state on loading: all of a SavedModel's, and most products of momenta."""
    spec, state = source.optimizer, source.state
    if spec is None or spec.given_by_user or source.saved_again or not source.containers[-1].old_keras_resumes:
        return False
    lost_product = not spec.unknown and spec.core.record.keeps_product and PRODUCT not in state.scalars
    was_given_a_counter = bool(state.listed) and COUNTER in state.scalars
    return not (lost_product or was_given_a_counter or any(weight.frozen for weight in state.trained or ()))


def record(source: Source, plan: Plan, data: Data, options: Options) -> Remote:
    steps = 0
    if plan.compiles and options.weights is None and options.loss is None:
        steps = options.steps if _resumes_faithfully(source) else 1
    is_random = any(layer.family is Family.AUGMENTATION for layer in source.model.walk())
    classes = {*RECORDS, *(layer.class_name for layer in source.model.leaves())}
    request = {
        "source": str(source.path.resolve()),
        "weights": options.weights and os.path.abspath(options.weights),
        "code": [os.path.abspath(path) for path in options.code],
        "standalone": source.origin.standalone,
        "batches": len(data.batches),
        "steps": 0 if is_random else steps,
        "runs": _RUNS,
        "noise_keys": {name: noise_keys(name) for name in classes},
        "other_noise_keys": noise_keys(""),
    }
    arrays = {
        f"x{batch}_{index}": x.astype(str) if x.dtype == object else x
        for batch, xs in enumerate(data.batches)
        for index, x in enumerate(xs)
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "request.json").write_text(json.dumps(request))
        np.savez(Path(folder, "inputs.npz"), **arrays, **{f"t{index}": t for index, t in enumerate(data.targets or ())})  # type: ignore[arg-type]
        _run(str(options.reference), folder)
        answer = json.loads(Path(folder, "answer.json").read_text())
        with np.load(Path(folder, "outputs.npz")) as found:
            predictions = [
                [found[f"y{batch}_{index}"] for index in range(answer["outputs"])] for batch in range(len(data.batches))
            ]
    runs = np.array(answer["losses"]).reshape(len(answer["losses"]), -1) if answer["losses"] else np.zeros((1, 0))
    spread = np.maximum.accumulate(np.ptp(runs, axis=0)).tolist()
    races = plan.training is not None and plan.training.spec.generation is Generation.GET_UPDATES
    note = f"Over {_RUNS} runs, the old stack's own losses spread by up to {max(spread, default=0):.2g}."
    if races:
        note += " Its reads and writes race, which the tolerance allows for."
    if steps == 1 and options.steps > 1:
        note += " It loses optimizer state when it loads this file, so it gave the first step only."
    return Remote(
        f"{answer['stack']}, at {options.reference}", predictions, np.median(runs, axis=0).tolist(), spread, races, note
    )


def _run(python: str, folder: str) -> None:
    environment = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
    try:
        # From standard input, so that no folder of ours is on its path.
        result = subprocess.run(
            [python, "-", folder],
            input=_PROBE.read_text(),
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise MigrationError(
            f"--reference {python} cannot be run: {error.strerror}.", "Name the `python` of the old environment."
        ) from error
    if result.returncode or not Path(folder, "answer.json").exists():
        last = next(
            (line for line in reversed(result.stderr.splitlines()) if line.strip()),
            f"it ended with status {result.returncode}",
        )
        raise MigrationError(
            f"The old environment could not run the model: {last[:300]}",
            "Check that it loads there, and pass custom objects with --code.",
        )
