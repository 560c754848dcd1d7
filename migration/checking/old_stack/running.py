"""Runs the original on an old stack, and reads what the probe answers."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files import changes, namesakes
from legacy_opt.files.config.layers import RECORDS, noise_keys
from legacy_opt.files.origin import MODE_WORDS, Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.weights import dtypes
from legacy_opt.stacks.install import CACHE_VARIABLE, Installed, cache_folder, inherited_variables
from migration.checking.data import Batch, Data, flat_logs
from migration.checking.old_stack.choice import choose
from migration.checking.old_stack.disarming import Disarmer
from migration.checking.old_stack.handover import LEAST_NOISE, hand_over
from migration.checking.old_stack.probe.request import Request
from migration.checking.old_stack.stepping import can_order_updates, why_no_step, why_one_step
from migration.checking.recording import FIRST_STEP, NEAR_TARGETS, WEIGHTED, Recording
from migration.checking.reruns import NUDGE
from migration.environment import GROWING_GPU_MEMORY
from migration.options import Options
from migration.quiet import is_debugging
from migration.reporting.failures import how_it_ended
from migration.rules.plan import Plan
from modern_opt.compat.expression import FIXED_DRAW

SPREADS_ALLOWED = 3
"""How many times its own spread the losses of an old stack may be off."""
_RUNS_OF_A_RACE = 5
_RUNS = 2
_PROBE = Path(__file__).with_name("probe")
_START = "import sys\n{}from keras_migrate_probe.running import main\nmain(sys.argv[1])\n"


@dataclass
class Remote:
    """`losses` are medians over several runs, and `spread` is their range. The rest is in `recording`.

    Attributes:
        noisy: Its predictions with each weight moved by about its own rounding.
        stack: The name of the stack, if it is one of the table.
    """

    description: str
    recording: Recording
    noisy: list[Batch]
    losses: list[float]
    spread: list[float]
    races: bool
    notes: list[str]
    stack: str | None = None


class _Answer(TypedDict):
    """What the probe writes. `logs` and `errors` go by its names for the steps."""

    stack: str
    outputs: int
    losses: list[list[float]]
    logs: dict[str, dict[str, list[float]]]
    errors: dict[str, str]


class _ProbeError(MigrationError):
    """A stack of the table failed on the file."""


def record(source: Source, plan: Plan, data: Data, options: Options, supplied: Supplied, origin: Origin) -> Remote:
    """What the original does in the user's environment, or with `auto` on the stack of `origin`."""
    no_step = why_no_step(source, options, Disarmer(source, origin, supplied) if options.sets_up_a_stack else None)
    try:
        return _record(source, plan, data, options, supplied, origin, no_step)
    except _ProbeError as error:
        if no_step or not plan.compiles:
            raise
        # Several releases could not load the losses or metrics that they had saved. Their predictions still count.
        no_step = f"with the losses and metrics, {error.cause.rstrip('.')}"
        return _record(source, plan, data, options, supplied, origin, no_step)


def _record(
    source: Source, plan: Plan, data: Data, options: Options, supplied: Supplied, origin: Origin, no_step: str | None
) -> Remote:
    chosen = choose(origin) if options.sets_up_a_stack else None
    installed = chosen.installed if chosen else None
    disarmer = Disarmer(source, origin, supplied) if installed else None
    one_step = why_one_step(source, options, supplied)
    steps = 0 if no_step or not plan.compiles else 1 if one_step else options.steps
    races = plan.training is not None and plan.training.spec.generation is Generation.GET_UPDATES
    is_ordered = races and steps > 0 and can_order_updates(source, installed, supplied)
    runs = 1 if steps == 1 else _RUNS_OF_A_RACE if races else _RUNS
    classes = {*RECORDS, *(layer.class_name for layer in source.model.leaves())}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        request = Request(
            files=hand_over(source, options.weights, folder, disarmer, steps=steps, resumes=one_step is None),
            code=[os.path.abspath(path) for path in options.code],
            not_meant=sorted(namesakes.not_meant(source.model, supplied)),
            standalone=origin.standalone,
            mode=origin.mode,
            floatx="float32" if origin.has(changes.OPTIMIZER_V2) else dtypes.floatx(source.model, source.weights),
            fixed_draw=FIXED_DRAW,
            nudge=NUDGE,
            least_noise=LEAST_NOISE,
            batches=len(data.batches),
            steps=steps,
            runs=runs,
            orders_updates=is_ordered,
            stepping_class=source.model.own_steps,
            has_target=[loss is not None for loss in source.objectives.losses] if source.objectives else [],
            noise_keys={name: list(noise_keys(name)) for name in classes},
            other_noise_keys=list(noise_keys("")),
        )
        (folder / "request.json").write_text(json.dumps(request))
        np.savez(folder / "inputs.npz", **_arrays(data))  # type: ignore[arg-type]
        _run(installed, options, folder)
        answer: _Answer = json.loads((folder / "answer.json").read_text())
        with np.load(folder / "outputs.npz") as archive:
            found = dict(archive)
    outputs, losses = range(answer["outputs"]), np.array(answer["losses"] or [[]])
    spread = np.maximum.accumulate(np.ptp(losses, axis=0)).tolist()
    notes = [chosen.note] if chosen and chosen.note else []
    if plan.compiles and no_step:
        notes.append(f"Training was checked against tf_keras only. The old stack took no step: {no_step}.")
    elif steps == 1 and options.steps > 1:
        notes.append(f"{one_step}, so it gave the first step only.")
    elif steps > 1:
        race = " Its reads and writes race, which the tolerance allows for." if races else ""
        race = " Each of its steps read all variables before it wrote any." if is_ordered else race
        notes.append(f"Over {runs} runs, the old stack's own losses spread by up to {max(spread):.2g}.{race}")
    stack = installed.stack.name if installed else None
    versions = answer["stack"] + MODE_WORDS[origin.mode]
    return Remote(
        description=f"the stack {stack}: {versions}" if stack else f"{versions}, at {options.reference}",
        recording=_recording(answer, found, len(data.batches)),
        noisy=[[found[f"noisy{batch}_{index}"] for index in outputs] for batch in range(len(data.batches))],
        losses=np.median(losses, axis=0).tolist(),
        spread=spread,
        races=races and not is_ordered,
        notes=notes,
        stack=stack,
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


def _run(installed: Installed | None, options: Options, folder: Path) -> None:
    python = str(installed.python if installed else options.reference)
    variables = installed.environment() if installed else inherited_variables()
    first = "" if installed else "sys.path.insert(0, '')\n"
    if installed and not installed.stack.pythons:  # It is only a Keras, which runs in our own Python.
        python, first = sys.executable, f"import legacy_opt\nlegacy_opt.enter_era({installed.stack.name!r})\n"
        variables = {**os.environ, "KERAS_HOME": variables["KERAS_HOME"], CACHE_VARIABLE: str(cache_folder())}
    # A copy, so that no folder of ours is on its path. Nor is the current one, where a stranger's files may lie,
    # unless the user trusts the file.
    shutil.copytree(_PROBE, folder / "keras_migrate_probe", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "start.py").write_text(_START.format(first))
    try:
        result = subprocess.run(
            [python, folder / "start.py", folder],
            env={**GROWING_GPU_MEMORY, **variables, "NVIDIA_TF32_OVERRIDE": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        remedy = (
            f"Delete {installed.folder}, and try again." if installed else "Name the `python` of the old environment."
        )
        raise MigrationError(f"--reference {python} cannot be run: {error.strerror}.", remedy) from error
    if is_debugging():
        print(result.stderr, file=sys.stderr)
    if result.returncode == 0 and (folder / "answer.json").exists():
        return
    said = (folder / "error.txt").read_text(errors="replace") if (folder / "error.txt").exists() else ""
    cause = first_line(RuntimeError(said)) if said.strip() else f"it {how_it_ended(result.returncode)}"
    if installed:
        raise _ProbeError(
            f"{installed.stack.title} could not run the original: {cause.rstrip('.')}.",
            "If another release saved it, say so with --saved-by. Else name the `python` of your old environment with "
            "--reference PATH, or leave out --reference to check against tf_keras.",
        )
    if not said and result.stderr.strip():  # The probe did not even start.
        cause = result.stderr.strip().splitlines()[-1][:300]
    raise MigrationError(
        f"The old environment could not run the model: {cause}",
        "Check that it loads there, and pass custom objects with --code.",
    )
