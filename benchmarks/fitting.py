"""`fit` and `predict` of ordinary models after their conversion, against tf_keras and against their own old stacks."""

import functools
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import keras
import tf_keras

import migration
from benchmarks import ordinary
from benchmarks.measuring import backends, heading, interleaved, old_stack, rounds, row, run

STACKS = ("k224", "tf210")
SCRIPT = ordinary.__file__


def _name(path: Path) -> str:
    return f"{path.stem} from {path.parent.name}"


def against_tf_keras(paths: Sequence[Path]) -> None:
    heading("A step of a converted model, against tf_keras on the old file")
    ratios = []
    for path in paths:
        models = {"ours": keras.saving.load_model(path.with_suffix(".keras")), "peer": tf_keras.models.load_model(path)}
        x, t, size = ordinary.batches_for(path)
        for job, arrays in (("fit", (x, t)), ("predict", (x,))):
            jobs = {
                side: functools.partial(getattr(model, job), *arrays, batch_size=size, verbose=0)
                for side, model in models.items()
            }
            times = {side: 1000 * time / ordinary.STEPS for side, time in interleaved(jobs, 8).items()}
            row(f"{job}, {_name(path)}", times["ours"], times["peer"], "ms", 1.1)
            ratios.append(times["ours"] / times["peer"])
    row("the median of those ratios", statistics.median(ratios), 1, "", 1)


def _time_fit(python: object, variables: Mapping[str, str], jit_compile: bool, paths: Sequence[Path]) -> list[float]:
    result = paths[0].with_name("seconds.json")
    run(python, SCRIPT, "time", result, jit_compile, *paths, variables=variables)
    return list(json.loads(result.read_text()))


def against_the_old_stack(stack: str, paths: Sequence[Path]) -> None:
    heading(f"A step of `fit` on each backend, against {stack} itself")
    converted, installed = [path.with_suffix(".keras") for path in paths], old_stack(stack)
    timers = {"old": functools.partial(_time_fit, installed.python, installed.environment(), False, paths)}
    for backend, jit_compile in (("tensorflow", False), ("tensorflow", True), ("jax", True), ("torch", False)):
        if backend in backends():
            timers[backend + ", jit_compile" * jit_compile] = functools.partial(
                _time_fit, sys.executable, {**os.environ, "KERAS_BACKEND": backend}, jit_compile, converted
            )
    found = [{setting: timer() for setting, timer in timers.items()} for _ in range(rounds())]
    for place, path in enumerate(paths):
        times = {setting: 1000 * min(turn[setting][place] for turn in found) for setting in timers}
        old = times.pop("old")
        for setting, time in times.items():
            row(f"{path.stem} on {setting}", time, old, "ms", 1 if time == min(times.values()) else None)


def main(scratch: Path) -> None:
    for stack in STACKS:
        (scratch / stack).mkdir()
        installed = old_stack(stack)
        run(installed.python, SCRIPT, "write", scratch / stack, variables=installed.environment())
    paths = sorted(scratch.glob("*/*.h5"))
    for path in paths:
        migration.convert(path, verify=False)
    against_tf_keras(paths)
    for stack in STACKS:
        against_the_old_stack(stack, [path for path in paths if path.parent.name == stack])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
