"""Runs that tell a fault from rounding. Each is made only after a comparison has failed, and then once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from legacy_opt.files.config import outputs
from legacy_opt.files.source import Source
from legacy_opt.loading.user_code import UserCode
from migration.checking import measures
from migration.checking.converted import Converted
from migration.checking.data import Batch, Data, Logs
from migration.checking.recording import Recording, logs_from_moved_weights, record_padding, record_steps
from migration.checking.reference import open_reference
from migration.checking.running import RunError, running_a_model

MEANINGLESS_SPREAD = 0.05
NUDGE = 3e-7


def are_far_apart(predictions: list[Batch], noisy: list[Batch]) -> bool:
    return any(
        measures.distance(y, z).max(initial=0) > MEANINGLESS_SPREAD * np.abs(y).max(initial=0)
        for first, second in zip(predictions, noisy, strict=True)
        for y, z in zip(first, second, strict=True)
        if y.dtype.kind == "f"
    )


@dataclass
class Reruns:
    """`old` is the first recording on tf_keras. Its rounding says nothing about a recording from another stack."""

    source: Source
    code: UserCode
    data: Data
    reopened: Callable[[], Converted]
    steps: int
    old: Recording

    @cached_property
    def noisy(self) -> Recording:
        """The reference again, with each weight moved by about its own rounding.

        Its graph runs as written. TensorFlow otherwise regroups `1 - p + 1e-7`, which moves a clipped loss by 0.5%.
        """
        with open_reference(
            self.source, self.code, compile=bool(self.steps), metrics=self._has_metrics, optimizes=False
        ) as reference:
            reference.nudge(NUDGE)
            noisy = Recording(predictions=[reference.predict(x) for x in self.data.batches])
            record_padding(noisy, reference, self.data)
            if self.steps:
                reference.expect_weights(self.data.sample_weights)
                record_steps(noisy, reference, self.data, self.steps)
        return noisy

    @cached_property
    def is_random(self) -> bool:
        """Whether the original's predictions change so much from run to run that comparing them means nothing."""
        return are_far_apart(self.old.predictions, self.noisy.predictions) or self._changes_with_each_load()

    def _changes_with_each_load(self) -> bool:
        """Code can do that by a little, which `noisy` alone would take for rounding."""
        if not self.code.objects:
            return False
        with open_reference(self.source, self.code, compile=bool(self.steps)) as reference:
            again = [reference.predict(x) for x in self.data.batches]
        names, precision = outputs.output_names(self.source.model), measures.precision_of(self.source.model)
        return not measures.measure("", measures.predictions(names, self.old.predictions, again, precision)).passed

    @cached_property
    def moved_logs(self) -> tuple[dict[str, Logs], dict[str, Logs]]:
        """The old and the new logs, from weights that are moved alike. Both are empty if a side fails there.

        A metric jumps where a prediction crosses its threshold, and rounding alone can put the sides across one.
        The move takes the prediction away from there, whereas a fault stays.
        """
        share = measures.precision_of(self.source.model).relative
        try:
            with open_reference(self.source, self.code, compile=True, metrics=self._has_metrics) as reference:
                reference.expect_weights(self.data.sample_weights)
                old = logs_from_moved_weights(reference, self.source, self.data, share)
            converted = self.reopened()
            with running_a_model():
                return old, logs_from_moved_weights(converted, self.source, self.data, share)
        except RunError:
            return {}, {}

    @property
    def _has_metrics(self) -> bool:
        return not self.old.metrics_error
