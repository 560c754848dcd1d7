"""From a `Source` to a tf_keras model that trains on where it stopped."""

import functools
import warnings
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import IncompleteWarning, MigrationError, library_errors_as
from legacy_opt.files import coarse_sigmoids, later_names, wrong_shapes
from legacy_opt.files.config.blockers import find_blockers
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.reader import open_source
from legacy_opt.files.refusal import refusal
from legacy_opt.files.source import Source
from legacy_opt.files.training.objectives import NO_OPTIMIZER, LossArgument, Objective, Objectives, is_available
from legacy_opt.files.training.settings import OptimizerArgument
from legacy_opt.files.weights.weight import Weight
from legacy_opt.loading import (
    batch_normalization,
    code_gaps,
    declared_sizes,
    eagerness,
    frozen_models,
    frozen_parts,
    insides,
    layers,
    old_metrics,
    optimizers,
    own_objectives,
    own_optimizers,
    own_steps,
    parts,
    scopes,
    script_gaps,
    unlisted,
)
from legacy_opt.loading.host_settings import floatx_of, without_policy
from legacy_opt.loading.old_model import adopt
from legacy_opt.loading.user_code import UserCode
from legacy_opt.loading.weights import load_weights
from legacy_opt.optimizers.base import Optimizer
from legacy_opt.optimizers.eager import EagerAdapter
from legacy_opt.paths import PathLike

_NEEDS_EAGER_EXECUTION = Problem(
    "The model comes without its optimizer, which is of Keras 2.11 or later and does not run in graph mode.",
    "To train on with it, leave eager execution on. For a script, that is --era tf-2.15.",
    training_only=True,
)


@dataclass
class Loaded:
    """Attributes:
    params: The variables that train, in the optimizer's order.
    with_unlisted: The layers that keep variables which are no weights.
    """

    model: tf_keras.Model
    variables: dict[Weight, tf.Variable]
    params: list[tf.Variable] = field(default_factory=list)
    gaps: list[Problem] = field(default_factory=list)
    frozen_parts: Findings = field(default_factory=Findings)
    with_unlisted: list[tf_keras.layers.Layer] = field(default_factory=list)


def open_model(
    path: PathLike,
    code: UserCode,
    *,
    weights: PathLike | None = None,
    optimizer: OptimizerArgument | None = None,
    loss: LossArgument | None = None,
    saved_by: str | None = None,
    select: str | None = None,
    by_name: bool = False,
    compile: bool = True,
    is_for_a_script: bool = False,
) -> tf_keras.Model:
    """`legacy_opt.load_model`, with the user's code loaded already. Every model of an old script gets a stamp."""
    with open_source(
        path,
        weights=weights,
        optimizer=optimizer,
        loss=loss,
        saved_by=saved_by,
        select=select,
        by_name=by_name,
        built=code.built,
        supplied=code.supplied,
    ) as source:
        loaded = load_source(source, code, compile=compile)
        loaded.gaps += wrong_shapes.of_lambdas(source, functools.partial(declared_sizes.true_shape, loaded.model))
        if not is_for_a_script:
            parts.warn_when_taken_apart(loaded.model, source, code.supplied)
            insides.mark_masks(source, loaded.model)
            loaded.gaps += [*code_gaps.find(source, code, loaded.model), *script_gaps.find(source, code)]
            loaded.gaps += coarse_sigmoids.gaps(source)
        loaded.gaps += own_optimizers.gaps(source, code)
    for gap in (*source.findings.gaps, *loaded.gaps):
        if compile or not gap.training_only:
            warnings.warn(str(gap), IncompleteWarning, stacklevel=3)
    return loaded.model


def load_source(
    source: Source, code: UserCode, *, compile: bool = True, quiet: bool = False, metrics: bool = True
) -> Loaded:
    """`quiet` turns off dropout and noise, for comparing numbers."""
    if blockers := find_blockers(source.model, source.origin, code.supplied):
        raise refusal(source, blockers)

    def cannot_build(gist: str) -> MigrationError:
        remedy = " ".join(later_names.shadowed(source, [source.origin], code.supplied))
        if "tuple" in gist and "list" in gist and code.objects:
            remedy = "A config keeps a tuple as a list. Call `tuple()` on such an argument in your constructor."
        remedy = remedy or "If the file loads in its old environment, please report this."
        return MigrationError(f"{source.path} cannot be rebuilt: {gist}", remedy)

    with library_errors_as(cannot_build), without_policy(), floatx_of(source):
        # The budget is for what a file asks for. Code may build other models on its way to this one.
        with nullcontext() if code.built else layers.within_budget(source.weights):
            model = layers.build(source.model, source.origin, code, quiet=quiet)
        frozen_models.flag_as_saved(model, source.model, source.origin, scopes.LayerIndex())
        own_steps.give_steps(model, source.model, source.origin, code)
        adopt(model, source.origin)
        layers.check_activation_sizes(model)
        if quiet and tf.executing_eagerly():  # A graph is built already.
            layers.silence(model)
        with_unlisted = unlisted.follow_the_file(source, model)
        loaded = Loaded(model, load_weights(model, source.weights), with_unlisted=with_unlisted)
        loaded.frozen_parts = frozen_parts.follow_the_file(source, model, loaded.variables, is_built=bool(code.built))
        _restore_rnn_states(loaded, source)
        if compile and source.objectives:
            with tf_keras.utils.custom_object_scope(code.meant_for(source.model)):
                _compile(loaded, source, source.objectives, code, metrics)
            loaded.gaps += loaded.frozen_parts.gaps
            _restore_further(loaded, source, code)
            if (counter := source.state.counter) is not None:
                batch_normalization.count_from(model, int(counter.read()))
    return loaded


def _restore_rnn_states(loaded: Loaded, source: Source) -> None:
    for weight, arrays in source.rnn_states.items():
        for layer in tf_private.all_layers(loaded.model):
            is_stateful = isinstance(layer, tf_keras.layers.RNN) and layer.stateful
            if is_stateful and any(own is loaded.variables[weight] for own in layer.weights):
                layer.reset_states([array.read() for array in arrays])


def _compile(loaded: Loaded, source: Source, objectives: Objectives, code: UserCode, metrics: bool) -> None:
    spec, model, supplied = source.optimizer, loaded.model, code.supplied
    if objectives.misfit:
        raise objectives.misfit.as_error()
    if spec is None:
        loaded.gaps.append(NO_OPTIMIZER)
        return
    loaded.gaps += filter(None, [objectives.loss_gap(source.model, supplied), spec.obstacle(supplied)])
    if not tf.executing_eagerly() and spec.needs_eager_execution:
        loaded.gaps.append(_NEEDS_EAGER_EXECUTION)
    if loaded.gaps:
        return
    if source.state.trained is None:
        loaded.params = model.trainable_weights
    else:
        frozen_models.flag_as_trained(model, source, set(source.state.trained))
        loaded.params = [loaded.variables[weight] for weight in source.state.trained]
        if spec.unknown:  # No slots have told which weights of a custom layer train.
            loaded.params = [variable for variable in loaded.params if variable.trainable]
    optimizer = optimizers.create(spec, source.origin, code)
    uses_get_updates = isinstance(optimizer, Optimizer)
    if uses_get_updates and tf.executing_eagerly():
        optimizer = EagerAdapter.around(optimizer, loaded.params)
    arguments: dict[str, list[Any]] = {
        "loss": [loss and own_objectives.rebuild(loss, code, source.origin) for loss in objectives.losses],
        "loss_weights": objectives.loss_weights or [1.0] * len(objectives.losses),
        "sample_weight_mode": ["temporal" if by_step else None for by_step in objectives.temporal],
    }
    if metrics:
        loaded.gaps += objectives.metric_gaps(supplied)
        arguments["metrics"] = _metrics(objectives.metrics, code, source.origin)
        arguments["weighted_metrics"] = _metrics(objectives.weighted_metrics, code, source.origin)
    given = {key: _like_outputs(model, values) for key, values in arguments.items() if any(values)}
    if objectives.losses_by_name and len(objectives.losses) > 1 and isinstance(given.get("loss"), list):
        given["loss"] = dict(zip(model.output_names, arguments["loss"], strict=True))  # A saved file then says so.
    if eagerness.is_needed(source, code, model):
        given["run_eagerly"] = True
    model.compile(optimizer, **given)
    if not loaded.params:
        return
    if not uses_get_updates:
        optimizers.restore(optimizer, spec, source.state, loaded.variables, loaded.params)
    if not tf.executing_eagerly():
        tf_private.build_train_function(model, loaded.params)
    if uses_get_updates:
        optimizers.restore_listed(optimizer, source.state)


def _restore_further(loaded: Loaded, source: Source, code: UserCode) -> None:
    for name, (spec, state, trained) in source.further.items():
        optimizer, params = (
            optimizers.create(spec, source.origin, code),
            [loaded.variables[weight] for weight in trained],
        )
        if params:
            optimizers.restore(optimizer, spec, state, loaded.variables, params)
        else:  # Only its first step shows which weights are its own.
            optimizer.iterations.assign(state.steps or 0)
        setattr(own_steps.users_model(loaded.model.layers[-1]), name, optimizer)


def _like_outputs(model: tf_keras.Model, values: list[Any]) -> object:
    if len(values) == 1 and isinstance(values[0], list):
        return values[0]
    has_a_key_each = isinstance(model.output, dict) and len(model.output) == len(values)
    return dict(zip(sorted(model.output), values, strict=True)) if has_a_key_each else values


def _metrics(saved: list[list[Objective]], code: UserCode, origin: Origin) -> list[list[object]]:
    def rebuild(metric: Objective) -> object:
        if code.supplied.has(metric.name):
            return own_objectives.rebuild(metric, code, origin)
        if metric.is_a_loss_object:
            return old_metrics.of_a_loss(metric, origin)
        if metric.arguments is not None:
            return tf_keras.metrics.deserialize(metric.to_config(), use_legacy_format=True)
        if metric.wrapper is not None:
            function = old_metrics.function_named(metric.name)
            return tf_keras.metrics.MeanMetricWrapper(function, metric.wrapper.get("name"))
        return metric.name

    return [[rebuild(metric) for metric in found if is_available(metric, code.supplied)] for found in saved]
