"""Whether a model was compiled with `run_eagerly=True`. No file says so, but its code may run in no other way."""

from collections.abc import Callable

import tensorflow as tf
import tf_keras

from legacy_opt.files import changes
from legacy_opt.files.source import Source
from legacy_opt.files.training.objectives import is_adjusted_r2
from legacy_opt.loading.own_objectives import rebuild
from legacy_opt.loading.user_code import UserCode


def is_needed(source: Source, code: UserCode, model: tf_keras.Model) -> bool:
    compiled = source.objectives
    if not (source.origin.has(changes.EAGER_EXECUTION) and tf.executing_eagerly()):
        return False
    if model.dynamic or compiled is None:
        return bool(model.dynamic)
    if any(is_adjusted_r2(metric) for found in (*compiled.metrics, *compiled.weighted_metrics) for metric in found):
        return True  # tf_keras compares its count of samples in Python.
    by_output = zip(model.outputs or (), compiled.losses, compiled.metrics, compiled.weighted_metrics, strict=False)
    return any(
        _needs_values(rebuild(objective, code, source.origin), tf.TensorSpec(output.shape, output.dtype))
        for output, loss, metrics, weighted in by_output
        for objective in (loss, *metrics, *weighted)
        if objective and code.supplied.has(objective.name)
    )


def _needs_values(objective: Callable[[tf.Tensor, tf.Tensor], object], spec: tf.TensorSpec) -> bool:
    """As one does that calls `.numpy()`, or gives its tensors to scikit-learn."""
    function = objective.update_state if isinstance(objective, tf_keras.metrics.Metric) else objective

    def run(y_true: tf.Tensor, y_pred: tf.Tensor) -> None:
        function(y_true, y_pred)

    try:
        tf.function(run).get_concrete_function(spec, spec)
    except Exception as error:  # Any other failure comes from our guess at the targets, or shows in training.
        return "symbolic" in str(error).lower()
    return False
