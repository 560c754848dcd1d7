"""Translates old functions of tensors: activations, regularizers, constraints, schedules, losses and metrics."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.graphs import programs
from legacy_opt.files.graphs.nodes import CONSTANT
from legacy_opt.files.graphs.signatures import Spec
from legacy_opt.loading.losses import note_activation
from migration.translating.survey import Output
from migration.translating.tracing import Results, trace

Old = Callable[..., tf.Tensor]


def _stored(function: Callable[..., Results], specs: Sequence[Spec], variables: Sequence[tf.Variable] = ()) -> Settings:
    program, _ = trace(function, specs, variables)
    if programs.draws(program):
        raise UntranslatableError("draws random numbers, which only a layer can keep a seed for")
    return {"inputs": [spec.stored() for spec in specs], "program": program}


def traces_of(function: Old, specs: Iterable[Spec]) -> list[Settings]:
    """For a function of one tensor, with each of `specs`."""
    distinct = {(spec.shape, spec.dtype): spec for spec in specs}.values()
    if not distinct:
        raise UntranslatableError("is never called")
    return [_stored(lambda x: {"outputs": [tf_private.with_autograph(function)(x)]}, [spec]) for spec in distinct]


def _each_that_runs(make: Callable[[list[Spec]], Settings], offers: Iterable[list[Spec]]) -> list[Settings]:
    """No file says which shape the targets had. Those on which the old code fails, it cannot have had."""
    traces, errors = [], []
    for specs in offers:
        try:
            traces.append(make(specs))
        except UntranslatableError as error:
            if error.__cause__ is None or isinstance(error.__cause__, UntranslatableError):
                raise  # The code ran, and its graph is the obstacle.
            errors.append(error)
    if not traces:
        raise errors[0]
    return traces


def _targets(output: Output) -> list[Spec]:
    """Like the output, then class numbers, which code may ask for, then of any size, then with an axis less or more."""
    y = output.spec
    rank = len(y.shape)
    numbers = [(*y.shape[:-1], 1)] if rank > 1 and output.shows_targets else []
    shapes = [y.shape, *numbers, (None,) * rank, *([(None,) * (rank - 1)] if rank > 2 else [])]
    shapes += [(*y.shape, 1)] if output.shows_targets else []
    return [Spec(shape, y.dtype) for shape in dict.fromkeys(shapes)]


def _with_logits(function: Old, output: Output) -> Old:
    def call(y_true: tf.Tensor, y_pred: tf.Tensor, *more: tf.Tensor) -> tf.Tensor:
        if output.last_activation:
            tf_private.set_logits(y_pred, more[0])
            note_activation(y_pred, output.last_activation)
        return tf_private.with_autograph(function)(y_true, y_pred, *more[bool(output.last_activation) :])

    return call


def _offers(output: Output) -> list[list[Spec]]:
    return [[y_true, output.spec, *[output.spec] * bool(output.last_activation)] for y_true in _targets(output)]


def translate_objective(function: Old, output: Output) -> Settings:
    """For a loss or a metric that is a function of the targets and the outputs."""
    call = _with_logits(function, output)
    traces = _each_that_runs(lambda specs: _stored(lambda *x: {"outputs": [call(*x)]}, specs), _offers(output))
    return {"traces": traces, "last_activation": output.last_activation}


def _operations(call: Old, specs: list[Spec]) -> set[str] | None:
    """None for arguments that it fails on, and so never had."""
    try:
        program = trace(lambda *x: {"outputs": [call(*x)]}, specs)[0]
    except UntranslatableError:
        return None
    return {step[0] for step in program["steps"]} - {"Cast", CONSTANT}


def reads_the_mask(function: Old, output: Output) -> bool:
    """Whether a loss or a metric function computes otherwise with the mask on its output, which no trace has."""
    call = _with_logits(function, output)

    def masked(y_true: tf.Tensor, y_pred: tf.Tensor, *more: tf.Tensor) -> tf.Tensor:
        tf_private.set_mask(y_pred, tf.reduce_any(tf.math.is_inf(y_pred), -1))  # By operations that no loss has.
        return call(y_true, y_pred, *more)

    for specs in _offers(output) if output.has_mask else ():
        if plain := _operations(call, specs):
            return plain != _operations(masked, specs)
    return False


def branches_on_whole_numbers(function: Old, output: Output) -> bool:
    """Whether a loss or a metric function takes other steps for whole-number targets, which Keras 3 casts first."""
    operations = functools.partial(_operations, _with_logits(function, output))
    for y_true, *others in _offers(output) if output.shows_targets else ():
        if whole := operations([replace(y_true, dtype="int32"), *others]):
            return whole != (operations([y_true, *others]) or whole)
    return False


def translate_metric(metric: tf_keras.metrics.Metric, output: Output) -> Settings:
    """For one with a state of its own."""
    variables, y = list(metric.variables), output.spec

    def update(y_true: tf.Tensor, y_pred: tf.Tensor, weights: tf.Tensor | None = None) -> None:
        metric.update_state(y_true, y_pred, sample_weight=weights)

    def run(*tensors: tf.Tensor) -> Results:
        _with_logits(update, output)(*tensors)
        return {}

    weights = [[], *([Spec((None,) * rank, "float32")] for rank in range(1, len(y.shape) + 1))]
    offers = ([*specs, *extra] for extra, specs in itertools.product(weights, _offers(output)))
    traces = _each_that_runs(lambda specs: _stored(run, specs, variables), offers)
    metric.reset_state()
    return {
        "traces": traces,
        "last_activation": output.last_activation,
        "state": [programs.stored_array(variable.numpy()) for variable in variables],
        "result": _stored(lambda: {"outputs": [metric.result()]}, [], variables)["program"],
    }
