"""Decides whether two recordings are equal. Where they seem not to be, it runs the original again to learn why."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from legacy_opt.files.config import outputs
from legacy_opt.files.source import Source
from legacy_opt.loading.user_code import UserCode
from migration.checking import measures, small_sigmoids
from migration.checking.converted import Converted
from migration.checking.data import Batch, Data, Logs
from migration.checking.old_stack.running import SPREADS_ALLOWED, Remote
from migration.checking.outcome import Outcome
from migration.checking.recording import FIRST_STEP, WEIGHTED, Recording
from migration.checking.reference import open_reference
from migration.checking.reruns import MEANINGLESS_SPREAD, Reruns, are_far_apart
from migration.checking.running import RunError, running_a_model
from migration.checking.updates import EMPTY_SLOTS, Steps, Updates
from migration.reporting.report import Check
from migration.rules.plan import Plan


@dataclass
class Judge:
    """Writes its findings into `outcome`. With no `steps`, it leaves training alone."""

    source: Source
    plan: Plan
    code: UserCode
    data: Data
    reopened: Callable[[], Converted]
    steps: int
    outcome: Outcome
    _reruns: Reruns | None = field(default=None, init=False)

    def compare(self, old: Recording | None, new: Recording, remote: Remote | None) -> None:
        """`old` is from tf_keras, and `remote` from a real old stack."""
        if old:
            self._reruns = Reruns(self.source, self.code, self.data, self.reopened, self.steps, old)
            self.outcome.add(measures.measure("weights", self._weights(old, new)))
        if self.data.recorded:
            self.outcome.add(self._predictions("predictions against --data", self.data.recorded, new))
        if remote:
            self.outcome.reference, self.outcome.stack = remote.description, remote.stack
            self.outcome.notes += remote.notes
            self._compare_remote_predictions(remote, old, new)
        elif old:
            self._compare_predictions(old, new)
        if padded := remote.recording if remote else old:
            self._compare_padding(padded, new)
        floats = [y for batch in new.predictions for y in batch if y.dtype.kind == "f"]
        if floats and not any(np.isfinite(y).any() for y in floats):
            self.outcome.unchecked.append("Every prediction is NaN or infinite on both sides, so they prove nothing.")
        if self.steps:
            self._compare_training(old, new, remote)

    @cached_property
    def _precision(self) -> measures.Precision:
        return measures.precision_of(self.source.model)

    def _reruns_of(self, old: Recording) -> Reruns | None:
        return self._reruns if self._reruns and self._reruns.old is old else None

    def _weights(self, old: Recording, new: Recording) -> Iterator[measures.Place]:
        for place in sorted(old.altered.keys() | new.altered.keys()):
            weight = self.source.weights[place]
            stored = weight.array.read()
            wanted = old.altered.get(place, stored)
            yield (
                weight.label,
                wanted * self.plan.factors[weight] if weight in self.plan.factors else wanted,
                new.altered.get(place, stored),
                0.0,
            )

    def _predictions(self, name: str, wanted: list[Batch], new: Recording, noisy: Sequence[Batch] = ()) -> Check:
        names = outputs.output_names(self.source.model)
        return measures.measure(name, measures.predictions(names, wanted, new.predictions, self._precision, noisy))

    def _compare_predictions(self, old: Recording, new: Recording) -> None:
        found = self._predictions("predictions", old.predictions, new)
        if not found.passed and (reruns := self._reruns_of(old)):
            if reruns.is_random:
                self.outcome.unchecked.append(
                    "Predictions were not checked: the original's own change from run to run, "
                    "as with randomness in custom code."
                )
                return
            found = self._predictions("predictions", old.predictions, new, reruns.noisy.predictions)
        self.outcome.add(found, cause="" if found.passed else self._first_layer())

    def _compare_remote_predictions(self, remote: Remote, old: Recording | None, new: Recording) -> None:
        wanted = remote.recording.predictions
        found = self._predictions("predictions", wanted, new)
        if not found.passed and not are_far_apart(wanted, remote.noisy):
            found = self._predictions("predictions", wanted, new, remote.noisy)
        if not found.passed and old:
            completed = measures.with_lost_digits(wanted, old.predictions)
            again = self._predictions("predictions", completed, new)
            if again.passed:
                found = again
                self.outcome.notes.append(
                    "Where the old stack's predictions equal tf_keras's to the rounding of 1, tf_keras gave the "
                    "further digits: an old sigmoid has none below that."
                )
        self.outcome.add(found)

    def _compare_padding(self, old: Recording, new: Recording) -> None:
        if old.padding_error:
            self.outcome.notes.append(
                f"Masks were not compared: the original fails on a fully padded row ({old.padding_error})."
            )
        elif new.padding_error:
            self.outcome.faults.append(
                f"The original runs on a fully padded row, and the converted model does not: {new.padding_error}"
            )
        elif old.padded:
            names = outputs.output_names(self.source.model)
            self.outcome.add(measures.measure("masks on the outputs", measures.masks(names, old.masks, new.masks)))
            if self.data.has_padding:
                self._compare_padded_predictions(names, old, new)

    def _compare_padded_predictions(self, names: Sequence[str], old: Recording, new: Recording) -> None:
        def measure(noisy: Sequence[Batch]) -> Check:
            places = measures.predictions(names, [old.padded], [new.padded], self._precision, noisy)
            return measures.measure("predictions with a fully padded row", places)

        found = measure(())
        if not found.passed and (reruns := self._reruns_of(old)) and reruns.noisy.padded:
            if reruns.is_random:
                return  # The report says so already, for the other predictions.
            found = measure([reruns.noisy.padded])
        self.outcome.add(found)

    def _first_layer(self) -> str:
        try:
            with open_reference(self.source, self.code, compile=False) as reference:
                old = [reference.layer_outputs(x) for x in self.data.batches]
            names = {name: self.plan.model.names[name] for name in old[0]}
            converted = self.reopened()
            with running_a_model():
                new = [converted.layer_outputs(x, names) for x in self.data.batches]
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
            problems = self.outcome.unchecked if self.plan.findings.drifts else self.outcome.faults
            problems.append(f"{self.source.weights[min(odd)].label} trains on one side only.")
            return
        if old and old.loss_error:
            self.outcome.unchecked.append(
                f"The loss was not checked: the original fails on it ({old.loss_error}). Pass real targets with --data."
            )
        has_losses = bool((old and old.losses) or (remote and remote.losses))
        if new.loss_error and (has_losses or (old and old.updates.first and not new.updates.first)):
            self.outcome.faults.append(f"The original trains, and the converted model does not: {new.loss_error}")
            return
        if old and old.updates.first:
            self._compare_updates(old.updates, new.updates)
        if remote and remote.losses:
            self._compare_remote_losses(remote, old.losses if old else [], new.losses)
        else:
            self.outcome.unchecked += small_sigmoids.doubts(self.source, new.predictions)
        if old and old.losses:
            self._compare_losses(f"losses of {self.steps} resumed steps" if old.trained else "losses", old, new)
        if old and old.logs and not old.metrics_error:  # An old stack renames some metrics when it loads a file.
            self._compare_names(old.logs[FIRST_STEP], new.logs[FIRST_STEP])
        logged = remote.recording if remote and remote.recording.logs else old
        if logged and logged.logs and not logged.loss_error:
            self._compare_logs(logged, new)

    def _updates(self, old: Steps, new: Steps) -> Iterator[measures.Place]:
        for step, wanted in old.items():
            for place in sorted(wanted):
                where = f"{step}, {self.source.weights[place].label}"
                yield measures.update(where, wanted[place], new[step][place], each_value=step == EMPTY_SLOTS)

    def _compare_updates(self, old: Updates, new: Updates) -> None:
        self._add_training(measures.measure("updates on identical gradients", self._updates(old.first, new.first)))
        if old.later:
            places = [*self._updates(old.later, new.later), *measures.scale_states(old.scales, new.scales)]
            self._add_training(measures.measure("updates at the optimizer's boundaries", places))

    def _compare_logs(self, old: Recording, new: Recording) -> None:
        if old.metrics_error:
            self.outcome.notes.append(f"Metrics were not compared: the original's fail ({old.metrics_error}).")
        elif len(old.logs[FIRST_STEP]) > 1 or len(new.logs[FIRST_STEP]) > 1:
            self._compare_values("metrics", [step for step in old.logs if step != WEIGHTED], old, new)
        if old.weighting_error:
            self.outcome.notes.append(
                f"Sample weights were not compared: the original fails with them ({old.weighting_error})."
            )
        elif WEIGHTED in old.logs and new.weighting_error:
            self.outcome.faults.append(
                f"The original takes sample weights, and the converted model does not: {new.weighting_error}"
            )
        elif WEIGHTED in old.logs:
            self._compare_values("results with sample weights", [WEIGHTED], old, new)

    def _compare_names(self, old: Logs, new: Logs) -> None:
        """A callback finds its number by name. Like any metric that is left out, a lost one makes it `partial`."""
        model, objectives = self.source.model, self.source.objectives
        if outputs.output_names(model) != outputs.logged_output_names(model):
            return  # A note says that Keras 3 logs these outputs by their keys.
        # A note says that the loss of the only output that has one is logged just as the total.
        is_total = objectives is not None and sum(loss is not None for loss in objectives.losses) == 1
        repeats = {f"{name}_loss" for name in outputs.output_names(model) if is_total}
        if missing := [name for name in old if name not in new and name not in repeats]:
            self.outcome.unchecked.append(
                f"The original logs {', '.join(map(repr, missing))}, and the converted model does not. "
                f"It logs {', '.join(map(repr, new))}, so check what your callbacks monitor."
            )

    def _compare_values(self, name: str, steps: Sequence[str], old: Recording, new: Recording) -> None:
        def measure(wanted: dict[str, Logs], got: dict[str, Logs], noisy: dict[str, Logs]) -> Check:
            found = [measures.logs(step, wanted[step], got[step], self._precision, noisy.get(step)) for step in steps]
            return measures.measure(name, itertools.chain(*found))

        found = measure(old.logs, new.logs, {})
        if not found.passed and (reruns := self._reruns_of(old)):
            if reruns.is_random:
                return  # The report says so already, for the predictions.
            found = measure(old.logs, new.logs, reruns.noisy.logs)
            if not found.passed and all(step in logs for logs in reruns.moved_logs for step in steps):
                again = measure(*reruns.moved_logs, {})
                found = again if again.passed else found
        findings = self.plan.findings
        self.outcome.add(found, may_drift=findings.drifts or (findings.metrics_may_drift and not found.passed))

    def _compare_losses(self, name: str, old: Recording, new: Recording) -> None:
        found = measures.measure(name, measures.losses(old.losses, new.losses, self._precision))
        if not found.passed and (reruns := self._reruns_of(old)) and reruns.noisy.losses:
            found = self._allowing_for_rounding(name, old.losses, new.losses, reruns.noisy.losses)
        self._add_training(found)
        if not np.isfinite(old.losses[0]):
            self.outcome.unchecked.append("The loss is not finite on either side, so it proves nothing. Try --data.")

    def _allowing_for_rounding(self, name: str, wanted: list[float], got: list[float], noisy: list[float]) -> Check:
        spreads = np.maximum.accumulate(measures.distance(np.array(wanted), np.array(noisy)))
        steady = int(np.sum(spreads <= MEANINGLESS_SPREAD * np.abs(wanted) / measures.SPREAD_FACTOR))
        if steady < len(wanted):
            (self.outcome.notes if steady else self.outcome.unchecked).append(
                f"From step {steady + 1} on, the original's own loss changes with rounding or randomness, "
                "so it was not compared."
            )
        slack = list(measures.SPREAD_FACTOR * spreads)
        return measures.measure(name, measures.losses(wanted[:steady], got[:steady], self._precision, slack))

    def _compare_remote_losses(self, remote: Remote, without_race: list[float], got: list[float]) -> None:
        count = min(len(remote.losses), len(got))
        slack = SPREADS_ALLOWED * np.array(remote.spread[:count])
        if remote.races and count > 1 and without_race:
            with open_reference(self.source, self.code, compile=True) as racing:
                racing.skip_steps(1)  # As if a step had read the counter after its increment.
                x, targets = self.data.batches[0], self.data.targets or []
                raced = np.array([racing.step(x, targets)["loss"][0] for _ in range(count)])
            slack += 2 * np.maximum.accumulate(np.abs(raced - without_race[:count]))
        places = measures.losses(remote.losses[:count], got[:count], self._precision, list(slack))
        self._add_training(measures.measure("losses on the old stack", places))
