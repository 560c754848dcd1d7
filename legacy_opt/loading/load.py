import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import IncompleteWarning, MigrationError, first_line
from legacy_opt.files.config import blockers, catalog, outputs
from legacy_opt.files.containers.contents import MALFORMED, blaming
from legacy_opt.files.reader import open_source
from legacy_opt.files.source import Source, Weight
from legacy_opt.loading import layers as architecture
from legacy_opt.loading import optimizers, scopes
from legacy_opt.loading.old_model import adopt
from legacy_opt.loading.weights import find_variable, load_weights
from legacy_opt.old_code.user_code import UserCode, load_code
from legacy_opt.optimizers.base import Optimizer
from legacy_opt.optimizers.eager import EagerAdapter
from legacy_opt.paths import PathLike


@dataclass
class Loaded:
    """`params` are the variables that train, in the optimizer's order."""

    model: tf_keras.Model
    variables: dict[Weight, tf.Variable]
    params: list[tf.Variable] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def load_model(
    path: PathLike,
    custom_objects: Mapping[str, Any] | None = None,
    *,
    weights: PathLike | None = None,
    optimizer: Any = None,
    loss: Any = None,
    code: Iterable[PathLike] = (),
    compile: bool = True,
) -> tf_keras.Model:
    """Open any old Keras file as a tf_keras model that resumes where it stopped.

    Open files from TensorFlow 1 inside `graph_mode()`. Nothing in the file is
    executed. What training needs and the file lacks is an `IncompleteWarning`.

    Args:
        path: An H5 file, a `.keras` archive, a SavedModel, or JSON or YAML.
        custom_objects: The user's classes and functions, by name.
        weights: An H5 file or a TF checkpoint, for an architecture.
        optimizer: `{"class_name": ..., "config": {...}}`, for a container that has none.
        loss: A loss's name, likewise.
        code: Old source files or packages that define custom objects.
        compile: Whether to restore the loss and the optimizer.

    Raises:
        MigrationError: With the cause and the way forward.
    """
    with open_source(path, weights=weights, optimizer=optimizer, loss=loss) as source:
        loaded = load_source(source, load_code(code, custom_objects), compile=compile)
    for gap in (*source.gaps, *loaded.gaps) if compile else ():
        warnings.warn(gap, IncompleteWarning, stacklevel=2)
    return loaded.model


def load_source(source: Source, code: UserCode, *, compile: bool = True, quiet: bool = False) -> Loaded:
    """`quiet` turns off dropout, noise and metrics, for comparing numbers."""
    with blaming(source.path):
        found = blockers.find_blockers(source, code.supplied)
    if found:
        raise blockers.refusal(source, found)

    try:
        model = adopt(architecture.build(source, code, quiet=quiet), source.origin)
        architecture.check_activation_sizes(model)
        if quiet and tf.executing_eagerly():  # A graph is built already.
            architecture.silence(model)
        loaded = Loaded(model, load_weights(model, source))
        if compile and source.training is not None:
            with tf_keras.utils.custom_object_scope(code.objects):
                _compile(loaded, source, code, quiet)
    except MigrationError:
        raise
    except (*MALFORMED, AssertionError, tf.errors.OpError) as error:
        raise architecture.cannot_build(source, first_line(error)) from error
    return loaded


def _compile(loaded: Loaded, source: Source, code: UserCode, quiet: bool) -> None:
    spec, training, model = source.optimizer, source.training or {}, loaded.model
    loaded.gaps += filter(None, [outputs.loss_gap(source, code.supplied), optimizers.gap(spec, code) if spec else None])
    if loaded.gaps or spec is None:
        return
    _unfreeze_trained(loaded, source)
    loaded.params = model.trainable_weights if source.trained is None else [loaded.variables[w] for w in source.trained]
    optimizer = optimizers.create(spec, source.origin, code)
    uses_get_updates = isinstance(optimizer, Optimizer)
    if uses_get_updates and tf.executing_eagerly():
        optimizer = EagerAdapter.around(optimizer, loaded.params)
    losses = [_resolve(loss, code) for loss in outputs.per_output(training["loss"], source.model)]
    weights = [1.0 if w is None else w for w in outputs.per_output(training["loss_weights"], source.model)]
    lists = {
        key: [] if quiet else _metrics(training[key], source, code, loaded.gaps)
        for key in ("metrics", "weighted_metrics")
    }
    shaped = {
        key: _like_outputs(model, value) if any(value) else None
        for key, value in {"loss": losses, "loss_weights": weights, **lists}.items()
    }
    model.compile(optimizer, **shaped)
    if not loaded.params:
        return
    if not uses_get_updates:
        optimizers.restore(optimizer, spec, source.state, loaded.variables, loaded.params)
    if not tf.executing_eagerly():
        tf_private.build_train_function(model, loaded.params)
    if uses_get_updates:
        optimizers.restore_listed(optimizer, source.state)


def _like_outputs(model: tf_keras.Model, values: list[Any]) -> Any:
    if len(values) == 1 and isinstance(values[0], list):
        return values[0]
    return dict(zip(sorted(model.output), values, strict=True)) if isinstance(model.output, dict) else values


def _unfreeze_trained(loaded: Loaded, source: Source) -> None:
    """Make the flags say what the optimizer was really training."""
    trained, index = set(source.trained or ()), scopes.LayerIndex()
    for weight in source.weights if source.trained is not None else ():
        if weight.learnable and (weight in trained) == weight.frozen:
            way = [
                find_variable(loaded.model, weight.address[:depth], index) for depth in range(1, len(weight.address))
            ]
            layers = [step for step in way if isinstance(step, tf_keras.layers.Layer)]
            for layer in layers if weight in trained else layers[-1:]:
                tf_private.set_trainable_alone(layer, weight in trained)


def _resolve(value: Any, code: UserCode) -> Any:
    """The user's own loss or metric, if their code has one by that name."""
    function = outputs.wrapped_function(value)
    name = catalog.object_name(function)
    if value is None or not code.supplied.has(name):
        return function
    found = code.find(name)
    return found.from_config(dict(function["config"])) if isinstance(function, dict) else found


def _metrics(saved: Any, source: Source, code: UserCode, gaps: list[str]) -> list[list[Any]]:
    def rebuild(metric: Any) -> Any:
        found = _resolve(metric, code)
        if isinstance(found, dict):
            return getattr(tf_keras.metrics, found["class_name"]).from_config(dict(found["config"]))
        if isinstance(found, str) and isinstance(metric, dict):
            return tf_keras.metrics.MeanMetricWrapper(tf_keras.metrics.get(found), metric["config"].get("name"))
        return tf_keras.losses.cosine_similarity if found in ("cosine", "cosine_proximity") else found

    lists = outputs.metrics_per_output(saved, source.model)
    gaps += outputs.metric_gaps(saved, source.model, code.supplied)
    return [[rebuild(m) for m in found if outputs.is_available(m, catalog.METRICS, code.supplied)] for found in lists]
