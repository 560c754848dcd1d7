"""Decides whether a converted model equals its original."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files import outputs
from legacy_opt.files.source import Source, Weight
from legacy_opt.old_code.user_code import load_code
from migration.building import weights
from migration.checking import data as batches
from migration.checking import measures, old_stack, settings, subject
from migration.checking.converted import Converted, silence
from migration.checking.data import Data, NoValidInputError
from migration.checking.reference import open_reference
from migration.checking.subject import Recording
from migration.options import Options
from migration.report import Check
from migration.rules.architecture import wiring_of
from migration.rules.plan import Plan

RUN_ERRORS = (tf.errors.OpError, ArithmeticError, LookupError, RuntimeError, TypeError, ValueError, AttributeError)
_NUDGE = 3e-7
_MEANINGLESS_SPREAD = 0.05


@dataclass
class Outcome:
    """`faults` make the status `differs`, and `unchecked` makes it `partial`."""

    reference: str = "legacy_opt on tf_keras"
    checks: list[Check] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check(source: Source, plan: Plan, model: keras.Model, options: Options) -> Outcome:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Advice from both libraries on models that the user did not write today.
        return _Verification(source, plan, model, options).run()


class _Verification:
    def __init__(self, source: Source, plan: Plan, model: keras.Model, options: Options) -> None:
        self.source, self.plan, self.model, self.options = source, plan, model, options
        self.code = load_code(options.code)
        self.precision = measures.precision_of(source.model)
        self.names = outputs.output_names(source.model)
        self.outcome = Outcome()
        self.trained: list[Weight] = []

    @property
    def steps(self) -> int:
        return self.options.steps if self.plan.optimizer and self.trained else 0

    def run(self) -> Outcome:
        outcome = self.outcome
        try:
            new = Converted(self.model, weights.bind(self.model, self.plan.model, self.source.weights))  # type: ignore[arg-type]
        except MigrationError as error:
            outcome.faults.append(f"The converted model has other layers. {error.cause}")
            return outcome
        outcome.faults += settings.differences(self.source, self.model)
        silence(self.model)
        try:
            data = self._data(new)
        except NoValidInputError as error:
            outcome.unchecked.append(
                f"Nothing was checked: the model ran on no synthetic input ({error}). Pass real inputs with --data."
            )
            return outcome
        remote = old_stack.record(self.source, self.plan, data, self.options) if self.options.reference else None
        try:
            old = self._record_reference(data, new)
        except (MigrationError, *RUN_ERRORS) as error:
            if remote is None:
                outcome.unchecked.append(
                    f"Nothing was checked: the original does not run here ({first_line(error)}). "
                    "Try --data or --reference."
                )
                return outcome
            outcome.unchecked.append(
                "The optimizer's updates were not checked: "
                f"the original does not run on tf_keras ({first_line(error)})."
            )
            old = Recording()
        self._compare(old, new, data, remote)
        return outcome

    def _data(self, new: Converted) -> Data:
        specs = [(tuple(tensor.shape), tensor.dtype) for tensor in self.model.inputs]
        if self.options.data is None:
            return batches.synthetic(self.source, specs, new.predict, RUN_ERRORS)
        data = batches.from_file(self.options.data, specs, len(self.names))
        try:
            first = new.predict(data.batches[0])
            if data.targets and self.plan.compiles:
                new.evaluate(data.batches[0], data.targets)
        except RUN_ERRORS as error:
            raise MigrationError(
                f"The model does not run on --data: {first_line(error)}", "Check its inputs and targets."
            ) from error
        data.targets = data.targets or batches.targets_for(self.source, first)
        self.outcome.notes += filter(None, [data.note])
        return data

    def _sparse(self) -> list[bool]:
        is_sparse = not self.plan.lifts and keras.backend.backend() == "tensorflow"
        return [is_sparse and weight.address[-1] == "embeddings" for weight in self.trained]

    def _record_reference(self, data: Data, new: Converted) -> Recording:
        with open_reference(self.source, self.code, compile=self.plan.compiles) as old:
            self.trained = old.trained
            values = old.values()
            places = ((w.label, values.pop(w), new.value_of(w), 0.0) for w in new.variables if w.address[-1] != "count")
            self._add(
                measures.measure("weights", (place for place in places if not np.array_equal(place[1], place[2])))
            )
            recording = Recording([old.predict(x) for x in data.batches])
            if not self.plan.compiles:
                return recording
            try:
                recording.losses = subject.record_losses(old, data, self.steps)
            except RUN_ERRORS as error:
                self.outcome.unchecked.append(
                    f"The loss was not checked: the original fails on it ({first_line(error)}). "
                    "Pass real targets with --data."
                )
            if self.steps:
                old.rewind()
                recording.weights = subject.record_updates(old, self._sparse())
        return recording

    def _record_noisy(self, data: Data) -> Recording:
        """The reference again, with each weight moved by about its own rounding."""
        with open_reference(self.source, self.code, compile=self.plan.compiles) as old:
            old.nudge(_NUDGE)
            return Recording(
                [old.predict(x) for x in data.batches],
                subject.record_losses(old, data, self.steps) if self.plan.compiles else [],
            )

    def _add(self, check: Check, *, is_training: bool = False, cause: str = "") -> None:
        check.decides = not (is_training and self.plan.findings.drifts)
        self.outcome.checks.append(check)
        found = f"by {check.difference:.2g} at {check.where}"
        if not check.passed and check.decides:
            self.outcome.faults.append(
                f"The {check.name} differ {found}; the tolerance is {check.tolerance:.2g}.{cause}"
            )
        elif not check.decides:
            self.outcome.unchecked.append(f"Measured drift of the {check.name}: up to {check.largest:.2g}.")

    def _compare(self, old: Recording, new: Converted, data: Data, remote: old_stack.Remote | None) -> None:
        predictions = [new.predict(x) for x in data.batches]
        if data.recorded:
            self._add(
                measures.measure(
                    "predictions against --data",
                    measures.predictions(self.names, data.recorded, predictions, self.precision),
                )
            )
        if remote:
            self.outcome.reference = remote.description
            self._add(
                measures.measure(
                    "predictions", measures.predictions(self.names, remote.predictions, predictions, self.precision)
                )
            )
        else:
            self._compare_predictions(old, predictions, new, data)
        if (
            all(not np.isfinite(y).any() for batch in predictions for y in batch if y.dtype.kind == "f")
            and predictions[0][0].dtype.kind == "f"
        ):
            self.outcome.unchecked.append("Every prediction is NaN or infinite on both sides, so they prove nothing.")
        if self.plan.compiles and self._can_train(new):
            try:
                self._compare_training(old, new, data, remote)
            except RUN_ERRORS as error:
                self.outcome.faults.append(
                    f"The original trains, and the converted model does not: {first_line(error)}"
                )

    def _compare_predictions(self, old: Recording, predictions: list[Any], new: Converted, data: Data) -> None:
        found = measures.measure(
            "predictions", measures.predictions(self.names, old.predictions, predictions, self.precision)
        )
        if not found.passed:
            noisy = self._record_noisy(data).predictions
            sizes = [
                (measures.distance(y, z).max(initial=0), np.abs(y).max(initial=0))
                for pair in zip(old.predictions, noisy, strict=True)
                for y, z in zip(*pair, strict=True)
                if y.dtype.kind == "f"
            ]
            if any(spread > _MEANINGLESS_SPREAD * size for spread, size in sizes):
                self.outcome.unchecked.append(
                    "Predictions were not checked: the original's own change from run to run, "
                    "as with randomness in custom code."
                )
                return
            found = measures.measure(
                "predictions", measures.predictions(self.names, old.predictions, predictions, self.precision, noisy)
            )
        self._add(found, cause="" if found.passed else self._first_layer(new, data))

    def _first_layer(self, new: Converted, data: Data) -> str:
        try:
            with open_reference(self.source, self.code, compile=False) as reference:
                old = [reference.layer_outputs(x) for x in data.batches]
            names = {name: wiring_of(self.plan.model).names[name] for name in old[0]}  # type: ignore[arg-type]
            got = [new.layer_outputs(x, names) for x in data.batches]
        except RUN_ERRORS as error:
            return f" The layers could not be compared one by one ({first_line(error)})."
        for name in (name for name in names if name in got[0]):
            before, after = ([batch[name] for batch in side] for side in (old, got))
            places = measures.predictions([name] * len(before[0]), before, after, self.precision)
            if not measures.measure(name, places).passed:
                return f" The first layer that differs is {name!r}."
        return ""

    def _can_train(self, new: Converted) -> bool:
        optimizer: Any = getattr(self.model, "optimizer", None)
        faults = self.outcome.faults
        before = len(faults)
        if not self.model.compiled or (self.plan.optimizer and optimizer is None):
            faults.append(
                "The original is compiled, and the converted model is not. Pass --no-optimizer if that is intended."
            )
        elif self.steps:
            trains = {id(variable) for variable in self.model.trainable_variables}
            trained = set(self.trained)
            odd = [
                weight for weight, variable in new.variables.items() if (id(variable) in trains) != (weight in trained)
            ]
            faults += [f"{weight.label} trains on one side only." for weight in odd[:1]]
            steps = self.source.state.steps
            if steps is not None and int(optimizer.iterations) != steps:
                faults.append(f"The step counter is {int(optimizer.iterations)}, and was {steps}.")
        return len(faults) == before

    def _compare_training(self, old: Recording, new: Converted, data: Data, remote: old_stack.Remote | None) -> None:
        if self.steps:
            new.train_only(self.trained)
            updates = subject.record_updates(new, self._sparse())
            new.rewind()
            self._add(
                measures.measure("updates on identical gradients", self._update_places(old, updates)), is_training=True
            )
        if not old.losses and not remote:
            return
        name = f"losses of {self.steps} resumed steps" if self.steps else "losses"
        losses = subject.record_losses(new, data, self.steps)
        if remote and remote.losses:
            self._compare_remote_losses(remote, losses, old, data)
        if old.losses:
            found = measures.measure(name, measures.losses(old.losses, losses, self.precision))
            if not found.passed:
                found = self._allowing_for_rounding(name, old.losses, losses, data)
            self._add(found, is_training=True)
            if not np.isfinite(old.losses[0]):
                self.outcome.unchecked.append(
                    "The loss is NaN or infinite on both sides, so it proves nothing. Try --data."
                )

    def _update_places(self, old: Recording, updates: list[Any]) -> Iterator[measures.Place]:
        for step, (wanted, got) in enumerate(zip(old.weights, updates, strict=True)):
            for index, weight in enumerate(self.trained):
                pairs = [(before[index], after[index]) for before, after in (wanted, got)]
                yield measures.update(
                    f"{subject.step_name(step)}, {weight.label}", *pairs, each_value=step == len(updates) - 1
                )

    def _allowing_for_rounding(self, name: str, wanted: list[float], got: list[float], data: Data) -> Check:
        spreads = np.maximum.accumulate(measures.distance(np.array(wanted), np.array(self._record_noisy(data).losses)))
        steady = int(np.sum(spreads <= _MEANINGLESS_SPREAD * np.abs(wanted) / measures.SPREAD_FACTOR))
        if steady < len(wanted):
            text = (
                f"From step {steady + 1} on, the original's own loss changes with rounding or randomness, "
                "so it was not compared."
            )
            (self.outcome.notes if steady else self.outcome.unchecked).append(text)
        return measures.measure(
            name, measures.losses(wanted[:steady], got[:steady], self.precision, list(measures.SPREAD_FACTOR * spreads))
        )

    def _compare_remote_losses(self, remote: old_stack.Remote, losses: list[float], old: Recording, data: Data) -> None:
        count = min(len(remote.losses), len(losses))
        slack = 3 * np.array(remote.spread[:count])
        if remote.races and count > 1 and old.losses:
            with open_reference(self.source, self.code, compile=True) as racing:
                racing.skip_a_count()
                slack += 2 * np.maximum.accumulate(
                    np.abs(np.array(subject.record_losses(racing, data, count)) - old.losses[:count])
                )
        self.outcome.notes.append(remote.note)
        places = measures.losses(remote.losses[:count], losses[:count], self.precision, list(slack))
        self._add(measures.measure("losses on the old stack", places), is_training=True)
