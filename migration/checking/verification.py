"""Runs a converted model and its original, and has the two recordings judged."""

import functools
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import keras

from legacy_opt import old_draws
from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files.config import outputs
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.stacks.table import stand_in_note
from migration import stages
from migration.building import weights
from migration.checking import data as batches
from migration.checking import harder_cases, settings, size
from migration.checking.converted import Converted
from migration.checking.data import Batch, Data, NoValidInputError
from migration.checking.helper import Helper
from migration.checking.judging import Judge
from migration.checking.old_stack import rivals
from migration.checking.old_stack.choice import choose
from migration.checking.old_stack.running import Remote, record
from migration.checking.outcome import Outcome
from migration.checking.precision import without_tf32
from migration.checking.recording import Recording, record_padding, record_training, record_weights
from migration.checking.reference import record_original
from migration.checking.running import RunError, running_a_model
from migration.custom_code import hosted
from migration.options import Options
from migration.rules.plan import Plan

Opener = Callable[[], keras.Model]


class _NewSide(NamedTuple):
    recording: Recording
    data: Data
    trains: bool


def check(source: Source, plan: Plan, open_model: Opener, options: Options, helper: Helper | None) -> Outcome:
    """The converted model is let go before the original runs, and opened again only to explain a difference."""
    outcome = Outcome()
    with warnings.catch_warnings(), without_tf32(), old_draws.fixed():
        warnings.simplefilter("ignore")  # Advice from both libraries on models that the user did not write today.
        if new := _record_converted(source, plan, open_model(), options, helper, outcome):
            size.free_memory_after(source)
            _compare_with_original(source, plan, new, open_model, options, helper, outcome)
    return outcome


def _record_converted(
    source: Source, plan: Plan, model: keras.Model, options: Options, helper: Helper | None, outcome: Outcome
) -> _NewSide | None:
    """None if it cannot run. The helper gets the data as soon as there is any."""
    try:
        variables = weights.bind(model, plan.model, source.weights)
    except MigrationError as error:
        outcome.faults.append(f"The converted model has other layers. {error.cause}")
        return None
    obstacles = list(settings.training_differences(source, model)) if plan.compiles else []
    outcome.faults += [*settings.noise_differences(source, model), *obstacles]
    trains = plan.compiles and not obstacles
    converted = Converted(model, variables, source, trains=trains)
    stages.begin("predicting with the new model")
    new = record_weights(converted, source)
    try:
        data, new.predictions = _data(source, plan, converted, options)
    except NoValidInputError as error:
        outcome.unchecked.append(
            f"Nothing was checked: the model ran on no synthetic input ({error}). Pass real inputs with --data."
        )
        return None
    harder_cases.add(data, source, plan, converted, new.predictions[0])
    if helper:
        helper.give(data)
    record_padding(new, converted, data)
    if data.note:
        outcome.notes.append(data.note)
    if converted.fit_counts_padding:
        outcome.notes.append(
            "On JAX, Keras 3 counts padded steps in the metrics that it logs while training. "
            "The loss, and the metrics of validation and `evaluate`, leave them out as before."
        )
    try:
        if trains:
            stages.begin("training the new model")
            with running_a_model():
                record_training(new, converted, source, data, options.steps)
    except RunError as error:
        new.loss_error = str(error)
    return _NewSide(new, data, trains)


def _compare_with_original(
    source: Source,
    plan: Plan,
    new: _NewSide,
    open_model: Opener,
    options: Options,
    helper: Helper | None,
    outcome: Outcome,
) -> None:
    @functools.cache
    def reopened() -> Converted:
        model = open_model()
        return Converted(model, weights.bind(model, plan.model, source.weights), source, trains=new.trains)

    code, steps = hosted.code_in_use(), options.steps if plan.compiles else 0
    remote = _on_old_stacks(source, plan, new.data, options, code.supplied, outcome) if options.reference else None
    stages.begin("running the original")
    old: Recording | None = None
    try:
        old = helper.recording(outcome.notes.append) if helper else None
        old = old or record_original(source, code, steps, lambda: new.data)
    except (MigrationError, RunError) as error:
        outcome.unchecked.append(
            f"The optimizer's updates were not checked: the original does not run on tf_keras ({first_line(error)})."
            if remote
            else f"Nothing was checked: the original does not run here ({first_line(error)}). "
            "Try --data or --reference."
        )
    if old or remote:
        stages.begin("comparing the two")
        judge = Judge(source, plan, code, new.data, reopened, steps if new.trains else 0, outcome)
        judge.compare(old, new.recording, remote)


def _on_old_stacks(
    source: Source, plan: Plan, data: Data, options: Options, supplied: Supplied, outcome: Outcome
) -> Remote:
    stages.begin("running the original on its old stack")
    on_stack_of = functools.partial(record, source, plan, data, options, supplied)
    remote = on_stack_of(source.origin)
    if options.sets_up_a_stack:
        if note := stand_in_note(source.origin, choose(source.origin).installed.stack):
            outcome.notes.append(note)
        rivals.compare(source, remote, on_stack_of, outcome)
    return remote


def _data(source: Source, plan: Plan, converted: Converted, options: Options) -> tuple[Data, list[Batch]]:
    """The batches to run on, and what the converted model predicts for them."""
    specs = [InputSpec(tuple(tensor.shape), tensor.dtype) for tensor in converted.model.inputs]
    if options.data is None:
        data, predictions = batches.synthetic(source, specs, converted.predict)
        if plan.compiles and converted.model.compiled:
            _fit_targets_to_own_losses(data, source, converted, predictions[0])
    else:
        data = batches.from_file(options.data, specs, len(outputs.output_names(source.model)))
        try:
            with running_a_model():
                predictions = [converted.predict(x) for x in data.batches]
                if data.targets and plan.compiles and converted.model.compiled:
                    converted.evaluate(data.batches[0], data.targets)
        except RunError as error:
            raise MigrationError(
                f"The model does not run on --data: {error}", "Check its inputs and targets."
            ) from error
        data.targets = data.targets or batches.targets_for(source, predictions[0])
    data.sparse_tables = keras.backend.backend() == "tensorflow"
    return data, predictions


def _fit_targets_to_own_losses(data: Data, source: Source, converted: Converted, predictions: Batch) -> None:
    """No file says what the user's loss takes. If it fails on targets like the outputs, it may take class numbers."""
    supplied, losses = hosted.code_in_use().supplied, source.objectives.losses if source.objectives else []
    own = [loss.name for loss in losses if loss and supplied.has(loss.name)]
    if not (own and data.targets):
        return
    numbers = batches.targets_for(source, predictions, own) or []
    flat = [t[..., 0] if t.ndim > 2 and t.shape != y.shape else t for t, y in zip(numbers, predictions, strict=False)]
    for targets in (data.targets, flat, numbers):
        with suppress(RunError), running_a_model():  # If all fail, so does the step, which reports that.
            converted.evaluate(data.batches[0], targets)
            data.targets = targets
            return
