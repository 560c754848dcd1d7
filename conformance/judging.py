"""Gives a recorded file to both engines, and holds what they compute and what they say against the old stack."""

import contextlib
import gc
import traceback
import warnings
from collections.abc import Callable, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import TypedDict

import keras
import numpy as np
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
from conformance.design import Design
from conformance.grid.unsaved import hides_statistics
from conformance.old_stack import Recording
from conformance.replaying import (
    AFTER_TRAINING,
    Batch,
    Numbers,
    is_meaningful,
    mismatches,
    numbered_as_recorded,
    replay,
)
from conformance.verdict import Result, Verdict
from legacy_opt.errors import first_line
from legacy_opt.files import changes, releases
from legacy_opt.files.findings import Option
from legacy_opt.files.origin import Origin
from legacy_opt.graph.mode import functions_for_a_few_runs, graph_for_a_few_runs
from migration.reporting.report import Report, Status

_ASKS_FOR_RELEASE = Option.SAVED_BY.value


class Checking(Enum):
    """When `convert` runs its own check, which takes longer than all else. Right numbers are no wrong `verified`."""

    ALWAYS = auto()
    IF_WRONG = auto()
    NEVER = auto()


def judge(recording: Recording, origin: Origin, checking: Checking, script: Path | None = None) -> Verdict:
    """With a `script`, the file gives only weights and state."""
    design, answer = recording.design, recording.answer
    verdict = Verdict(design.key, not_made=answer.get("error"))
    verdict.labels = [design.outputs[i].label for i in answer.get("kept", range(len(design.outputs)))]
    if not verdict.not_made and not any(verdict.labels) and not is_meaningful(recording):
        verdict.not_made = "Rounding alone changes its results."
    if not verdict.not_made and _weighs_another_axis(recording, origin):
        verdict.not_made = "Its sample weights fit only by the sizes of its axes."
    if not verdict.not_made and _reads_past_its_weights(design, origin):
        verdict.not_made = "Its MeanIoU reads past the end of the sample weights."
    if verdict.not_made:
        return verdict
    trial = _Trial(recording, origin, verdict, script)
    with functions_for_a_few_runs():
        verdict.convert, verdict.convert_details = _guarded(lambda: trial.convert(checking))
        verdict.legacy, verdict.legacy_details = _guarded(trial.load)
    keras.backend.clear_session(free_memory=False)
    tf_keras.backend.clear_session()
    gc.collect(1)
    return verdict


Outcome = tuple[Result, list[str]]


def _guarded(run: Callable[[], Outcome]) -> Outcome:
    try:
        return run()
    except migration.MigrationError as error:
        return Result.REFUSED, [str(error)]
    except Exception as error:  # Any other is a finding.
        return Result.CRASHED, [f"{type(error).__name__}: {error}", traceback.format_exc(-6)]


def _weighs_another_axis(recording: Recording, origin: Origin) -> bool:
    """Whether the stack took sample weights only because another axis of a loss is as long as the batch."""
    design, most = recording.design, 3 + origin.has(changes.SAMPLE_WEIGHTS_GET_AN_AXIS)
    is_strict = origin.has(changes.EAGER_EXECUTION) or origin.has(changes.TENSORFLOW_2)
    with np.load(recording.folder / "numbers.npz") as numbers:
        ranks = [numbers[key].ndim for key in numbers if key.startswith("number/prediction/")]
    return design.sample_weights and is_strict and max(ranks, default=0) > most


def _reads_past_its_weights(design: Design, origin: Origin) -> bool:
    """In a graph, nothing checked that there was a weight for each value."""
    weighted = [metric for output in design.outputs for metric in output.weighted_metrics]
    in_a_graph = not origin.has(changes.EAGER_EXECUTION) or origin.has(changes.WEIGHTS_HIDE_LOGITS)
    return in_a_graph and any(metric.startswith("M.MeanIoU") for metric in weighted)


def _for_each_step(weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.broadcast_to(weights.reshape(-1, *[1] * (targets.ndim - 2)), targets.shape[:-1])


def _until_the_last_step(wrong: list[str]) -> list[str]:
    return [found for found in wrong if not found.startswith(AFTER_TRAINING)]


class _Options(TypedDict):
    weights: Path | None
    optimizer: dict[str, object] | None
    loss: str | None
    build: str | None


class _Trial:
    def __init__(self, recording: Recording, origin: Origin, verdict: Verdict, script: Path | None) -> None:
        self.recording, self.origin, self.verdict = recording, origin, verdict
        given, folder = recording.answer["arguments"], recording.folder
        self.source, self.output = folder / given["source"], folder / "converted.keras"
        weights = folder / given["weights"] if "weights" in given else None
        self.options = _Options(weights=weights, optimizer=given.get("optimizer"), loss=given.get("loss"), build=None)
        if script:
            self.source = weights or self.source
            self.options = _Options(weights=None, optimizer=None, loss=None, build=f"{script}:model")
        self.saved_by: str | None = None

    def _report(self, *, verify: bool) -> Report:
        return migration.convert(
            self.source, self.output, saved_by=self.saved_by, verify=verify, force=True, **self.options
        )

    def _first_look(self) -> str:
        given = self.options
        if given["build"]:  # `inspect` runs no code.
            return str(self._report(verify=False))
        return str(
            migration.inspect(self.source, weights=given["weights"], optimizer=given["optimizer"], loss=given["loss"])
        )

    def _mismatches(self, numbers: Numbers) -> list[str]:
        if self.options["build"]:
            numbers = numbered_as_recorded(numbers, self.recording)
        return [str(found) for found in mismatches(self.recording, numbers, trains=True)]

    def convert(self, checking: Checking) -> Outcome:
        verdict = self.verdict
        verdict.status = Status.REFUSED
        if _ASKS_FOR_RELEASE in (found := self._first_look()):
            had = releases.beside_addons([self.origin], [])[0] if releases.ADDONS in found else self.origin
            self.saved_by = releases.requirement(had)
        report = self._report(verify=checking is Checking.ALWAYS)
        written = self._report(verify=False) if report.status is Status.DIFFERS else report
        wrong = self._converted_mismatches(written)
        if any("moving statistics" in note for note in report.notes):  # It says that those drift.
            wrong = _until_the_last_step(wrong)
        if wrong and checking is Checking.IF_WRONG and report.status is Status.UNCHECKED:
            report = self._report(verify=True)
        verdict.status, verdict.told_status = (
            (Status.PARTIAL, report.status) if self.saved_by else (report.status, None)
        )
        if not wrong:
            return Result.RIGHT, report.problems
        is_silent = report.status in (Status.VERIFIED, Status.UNCHECKED)
        return Result.WRONG if is_silent else Result.DECLARED, [*wrong, *report.problems]

    def _converted_mismatches(self, report: Report) -> list[str]:
        opened: dict[str, keras.Model] = {}
        exec("\n".join(report.open_with), opened)
        model = opened["model"]
        model.jit_compile, model.run_eagerly = False, True  # Tracing takes longer than these few steps.

        def step(method: str, x: Batch, targets: Batch, weights: Batch) -> Mapping[str, np.ndarray]:
            if weights is not None and any("axis=1" in output.loss for output in self.recording.design.outputs):
                weights = tf.nest.map_structure(lambda w, t: w.reshape(-1, *[1] * (t.ndim - 2)), weights, targets)
            elif weights is not None:  # Keras 3 wants one for each step, as a note in the report says.
                weights = tf.nest.map_structure(_for_each_step, weights, targets)
            logs: Mapping[str, np.ndarray] = getattr(model, method)(x, targets, weights, return_dict=True)
            return logs

        self.output.unlink()
        try:
            numbers = replay(self.recording, model, step, trains=model.compiled)
        except (ValueError, tf.errors.OpError) as error:  # As wrong as any number: the status must show it.
            return [f"The converted model does not run: {first_line(error)}"]
        return self._mismatches(numbers)

    def load(self) -> Outcome:
        ran_eagerly = self.origin.has(changes.EAGER_EXECUTION)
        with contextlib.nullcontext() if ran_eagerly else graph_for_a_few_runs():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", legacy_opt.IncompleteWarning)
                model = legacy_opt.load_model(self.source, saved_by=self.saved_by, **self.options)
            if ran_eagerly and not self.recording.design.needs_tracing:
                model.run_eagerly = True

            def step(method: str, x: Batch, targets: Batch, weights: Batch) -> Mapping[str, np.ndarray]:
                values = getattr(model, method)(x, targets, sample_weight=weights)
                return dict(zip(model.metrics_names, values if isinstance(values, list) else [values], strict=True))

            said = [str(each.message) for each in caught if each.category is legacy_opt.IncompleteWarning]
            try:
                numbers = replay(self.recording, model, step, trains=getattr(model, "optimizer", None) is not None)
            except ValueError as error:  # A guess that it warned of can give an output another shape.
                if not said:
                    raise
                return Result.DECLARED, [first_line(error), *said]
        wrong = self._mismatches(numbers)
        if hides_statistics(self.recording.design, self.origin):
            wrong = _until_the_last_step(wrong)
        if not wrong:
            return Result.RIGHT, said
        return Result.DECLARED if said else Result.WRONG, [*wrong, *said]
