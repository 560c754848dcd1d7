"""The user's own old environment as the reference."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.layers import RECORDS, Family, noise_keys
from legacy_opt.files.source import Source
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.training.state import COUNTER, PRODUCT
from migration.checking.data import Data, flat_logs
from migration.checking.recording import FIRST_STEP, NEAR_TARGETS, WEIGHTED, Recording
from migration.environment import GROWING_GPU_MEMORY
from migration.options import Options
from migration.rules.plan import Plan

_RUNS = 5
_PROBE = Path(__file__).with_name("old_stack_probe.py")
# These would point the old Python at today's libraries.
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "KERAS_BACKEND", "KERAS_HOME", "TF_USE_LEGACY_KERAS", "TF2_BEHAVIOR")


@dataclass
class Remote:
    """`losses` are medians over several runs, and `spread` is their range. The rest is in `recording`."""

    description: str
    recording: Recording
    losses: list[float]
    spread: list[float]
    races: bool
    note: str


class _Answer(TypedDict):
    """What the probe writes. `logs` and `errors` go by its names for the steps."""

    stack: str
    outputs: int
    losses: list[list[float]]
    logs: dict[str, dict[str, list[float]]]
    errors: dict[str, str]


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
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "request.json").write_text(json.dumps(request))
        np.savez(Path(folder, "inputs.npz"), **_arrays(data))  # type: ignore[arg-type]
        _run(str(options.reference), folder)
        answer: _Answer = json.loads(Path(folder, "answer.json").read_text())
        with np.load(Path(folder, "outputs.npz")) as found:
            recording = _recording(answer, dict(found), len(data.batches))
    runs = np.array(answer["losses"]).reshape(len(answer["losses"]), -1) if answer["losses"] else np.zeros((1, 0))
    spread = np.maximum.accumulate(np.ptp(runs, axis=0)).tolist()
    races = plan.training is not None and plan.training.spec.generation is Generation.GET_UPDATES
    note = f"Over {_RUNS} runs, the old stack's own losses spread by up to {max(spread, default=0):.2g}."
    if races:
        note += " Its reads and writes race, which the tolerance allows for."
    if steps == 1 and options.steps > 1:
        note += " It loses optimizer state when it loads this file, so it gave the first step only."
    return Remote(
        f"{answer['stack']}, at {options.reference}", recording, np.median(runs, axis=0).tolist(), spread, races, note
    )


def _arrays(data: Data) -> dict[str, np.ndarray]:
    groups = {f"x{number}_": batch for number, batch in enumerate(data.batches)}
    others = {"t": data.targets, "padded": data.padded, "near": data.near_targets, "w": data.sample_weights}
    return {
        f"{prefix}{index}": array.astype(str) if array.dtype == object else array
        for prefix, batch in (groups | others).items()
        for index, array in enumerate(batch or ())
    }


def _recording(answer: _Answer, found: dict[str, np.ndarray], batches: int) -> Recording:
    outputs, logs = range(answer["outputs"]), answer["logs"]
    steps = {"first": FIRST_STEP, "near": NEAR_TARGETS, "weighted": WEIGHTED}
    return Recording(
        predictions=[[found[f"y{batch}_{index}"] for index in outputs] for batch in range(batches)],
        padded=[found[f"padded{index}"] for index in outputs if f"padded{index}" in found],
        masks=[found.get(f"mask{index}") for index in outputs],
        padding_error=answer["errors"].get("padded"),
        logs={step: flat_logs(logs[key], np.asarray) for key, step in steps.items() if key in logs},
        weighting_error=answer["errors"].get("weighted"),
    )


def _run(python: str, folder: str) -> None:
    inherited = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
    environment = {**GROWING_GPU_MEMORY, **inherited, "NVIDIA_TF32_OVERRIDE": "0"}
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
