"""Decides whether two recordings are equal. Where they seem not to be, it runs the original again to learn why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from legacy_opt.files.config import outputs
from legacy_opt.files.source import Source
from legacy_opt.loading.user_code import UserCode
from migration.checking import gradients, measures
from migration.checking.converted import Converted
from migration.checking.data import Batch, Data
from migration.checking.old_stack import Remote
from migration.checking.outcome import Outcome
from migration.checking.recording import Recording, record_losses
from migration.checking.reference import open_reference
from migration.checking.running import RunError, running_a_model
from migration.reporting.report import Check
from migration.rules.plan import Plan

_NUDGE = 3e-7
_MEANINGLESS_SPREAD = 0.05


@dataclass
class Judge:
    """Writes its findings into `outcome`. With no `steps`, it leaves training alone."""

    source: Source
    plan: Plan
    code: UserCode
    data: Data
    converted: Converted
    steps: int
    outcome: Outcome

    def compare(self, old: Recording | None, new: Recording, remote: Remote | None) -> None:
        """`old` is from tf_keras, and `remote` from the user's own environment."""
        if old:
            self.outcome.add(measures.measure("weights", self._weights(old, new)))
        if self.data.recorded:
            self.outcome.add(self._predictions("predictions against --data", self.data.recorded, new))
        if remote:
            self.outcome.reference = remote.description
            self.outcome.add(self._predictions("predictions", remote.predictions, new))
        elif old:
            self._compare_predictions(old, new)
        floats = [y for batch in new.predictions for y in batch if y.dtype.kind == "f"]
        if floats and not any(np.isfinite(y).any() for y in floats):
            self.outcome.unchecked.append("Every prediction is NaN or infinite on both sides, so they prove nothing.")
        if self.steps:
            self._compare_training(old, new, remote)

    @cached_property
    def _precision(self) -> measures.Precision:
        return measures.precision_of(self.source.model)

    @cached_property
    def _noisy(self) -> Recording:
        """The reference again, with each weight moved by about its own rounding."""
        with open_reference(self.source, self.code, compile=bool(self.steps)) as old:
            old.nudge(_NUDGE)
            noisy = Recording(predictions=[old.predict(x) for x in self.data.batches])
            try:
                with running_a_model():
                    noisy.losses = record_losses(old, self.data, self.steps) if self.steps else []
            except RunError as error:
                noisy.loss_error = str(error)
        return noisy

    def _weights(self, old: Recording, new: Recording) -> Iterator[measures.Place]:
        for place in sorted(old.altered.keys() | new.altered.keys()):
            weight = self.source.weights[place]
            stored = weight.array.read()
            yield weight.label, old.altered.get(place, stored), new.altered.get(place, stored), 0.0

    def _predictions(self, name: str, wanted: list[Batch], new: Recording, noisy: Sequence[Batch] = ()) -> Check:
        names = outputs.output_names(self.source.model)
        return measures.measure(name, measures.predictions(names, wanted, new.predictions, self._precision, noisy))

    def _compare_predictions(self, old: Recording, new: Recording) -> None:
        found = self._predictions("predictions", old.predictions, new)
        if not found.passed:
            if _is_random(old.predictions, self._noisy.predictions):
                self.outcome.unchecked.append(
                    "Predictions were not checked: the original's own change from run to run, "
                    "as with randomness in custom code."
                )
                return
            found = self._predictions("predictions", old.predictions, new, self._noisy.predictions)
        self.outcome.add(found, cause="" if found.passed else self._first_layer())

    def _first_layer(self) -> str:
        try:
            with open_reference(self.source, self.code, compile=False) as reference:
                old = [reference.layer_outputs(x) for x in self.data.batches]
            names = {name: self.plan.model.names[name] for name in old[0]}
            with running_a_model():
                new = [self.converted.layer_outputs(x, names) for x in self.data.batches]
        except RunError as error:
            return f" The layers could not be compared one by one ({error})."
        for name in (name for name in names if name in new[0]):
            before, after = ([batch[name] for batch in side] for side in (old, new))
            places = measures.predictions([name] * len(before[0]), before, after, self._precision)
            if not measures.measure(name, places).passed:
                return f" The first layer that differs is {name!r}."
        return ""

    def _add_training(self, check: Check) -> None:
        self.outcome.add(check, may_drift=self.plan.findings.drifts)

    def _compare_training(self, old: Recording | None, new: Recording, remote: Remote | None) -> None:
        if old and (odd := old.trained ^ new.trained):
            self.outcome.faults.append(f"{self.source.weights[min(odd)].label} trains on one side only.")
            return
        if old and old.loss_error:
            self.outcome.unchecked.append(
                f"The loss was not checked: the original fails on it ({old.loss_error}). Pass real targets with --data."
            )
        has_losses = bool((old and old.losses) or (remote and remote.losses))
        if new.loss_error and (has_losses or (old and old.updates and not new.updates)):
            self.outcome.faults.append(f"The original trains, and the converted model does not: {new.loss_error}")
            return
        if old and old.updates:
            self._add_training(measures.measure("updates on identical gradients", self._updates(old, new)))
        if remote and remote.losses:
            self._compare_remote_losses(remote, old.losses if old else [], new.losses)
        if old and old.losses:
            self._compare_losses(f"losses of {self.steps} resumed steps" if old.trained else "losses", old, new)

    def _updates(self, old: Recording, new: Recording) -> Iterator[measures.Place]:
        for step, (wanted, got) in enumerate(zip(old.updates, new.updates, strict=True)):
            for place in sorted(wanted):
                where = f"{gradients.step_name(step)}, {self.source.weights[place].label}"
                yield measures.update(where, wanted[place], got[place], each_value=step == gradients.FROM_EMPTY_SLOTS)

    def _compare_losses(self, name: str, old: Recording, new: Recording) -> None:
        found = measures.measure(name, measures.losses(old.losses, new.losses, self._precision))
        if not found.passed and self._noisy.losses:
            found = self._allowing_for_rounding(name, old.losses, new.losses)
        self._add_training(found)
        if not np.isfinite(old.losses[0]):
            self.outcome.unchecked.append("The loss is not finite on either side, so it proves nothing. Try --data.")

    def _allowing_for_rounding(self, name: str, wanted: list[float], got: list[float]) -> Check:
        spreads = np.maximum.accumulate(measures.distance(np.array(wanted), np.array(self._noisy.losses)))
        steady = int(np.sum(spreads <= _MEANINGLESS_SPREAD * np.abs(wanted) / measures.SPREAD_FACTOR))
        if steady < len(wanted):
            (self.outcome.notes if steady else self.outcome.unchecked).append(
                f"From step {steady + 1} on, the original's own loss changes with rounding or randomness, "
                "so it was not compared."
            )
        slack = list(measures.SPREAD_FACTOR * spreads)
        return measures.measure(name, measures.losses(wanted[:steady], got[:steady], self._precision, slack))

    def _compare_remote_losses(self, remote: Remote, without_race: list[float], got: list[float]) -> None:
        count = min(len(remote.losses), len(got))
        slack = 3 * np.array(remote.spread[:count])
        if remote.races and count > 1 and without_race:
            with open_reference(self.source, self.code, compile=True) as racing:
                racing.skip_a_count()
                raced = np.array(record_losses(racing, self.data, count))
            slack += 2 * np.maximum.accumulate(np.abs(raced - without_race[:count]))
        self.outcome.notes.append(remote.note)
        places = measures.losses(remote.losses[:count], got[:count], self._precision, list(slack))
        self._add_training(measures.measure("losses on the old stack", places))


def _is_random(first: list[Batch], second: list[Batch]) -> bool:
    pairs = [pair for batches in zip(first, second, strict=True) for pair in zip(*batches, strict=True)]
    return any(
        measures.distance(y, z).max(initial=0) > _MEANINGLESS_SPREAD * np.abs(y).max(initial=0)
        for y, z in pairs
        if y.dtype.kind == "f"
    )
