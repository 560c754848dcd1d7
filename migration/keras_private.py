"""Every use of a private Keras 3 name in this package."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras


def all_layers(model: Any) -> list[Any]:
    """Every layer at any depth, cells and wrapped layers included."""
    return list(model._flatten_layers())


def sublayers(layer: keras.Layer) -> list[keras.Layer]:
    return list(layer.layers if isinstance(layer, keras.Model) else layer._layers)


def own_weights(layer: keras.Layer) -> list[keras.Variable]:
    """Without those of its sublayers, its metrics and its random seeds."""
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def last_outputs(layer: Any) -> list[Any]:
    """The symbolic outputs of the layer's latest call."""
    return list(layer._inbound_nodes[-1].output_tensors)


def _functional(model: Any) -> Any:
    return getattr(model, "_functional", model)


@contextmanager
def showing_inputs(model: keras.Model, show: Callable[[object], None]) -> Iterator[None]:
    """Inside, `show` gets the inputs of each call, before the model checks them."""
    checking = _functional(model) or model  # A Sequential has none until it is built.
    check = checking._assert_input_compatibility

    def show_and_check(inputs: object) -> None:
        show(inputs)
        check(inputs)

    vars(checking)["_assert_input_compatibility"] = show_and_check
    try:
        yield
    finally:
        del vars(checking)["_assert_input_compatibility"]


def input_structure(model: Any) -> Any:
    return _functional(model)._inputs_struct


def output_structure(model: Any) -> Any:
    return _functional(model)._outputs_struct


def share_storage(layer: Any, native: Any, name: str, *, trainable: bool) -> Any:
    """Give `layer`, even a built one, a Keras variable whose storage is the TensorFlow variable `native`."""
    variable = keras.Variable("zeros", (), native.dtype.name, trainable, autocast=False, name=name)
    variable._value, variable._shape, variable._ndim = native, tuple(native.shape), len(native.shape)
    layer._tracker.unlock()
    layer._track_variable(variable)
    return variable


def scale_variables(optimizer: Any) -> dict[str, Any]:
    return {"current_loss_scale": optimizer.dynamic_scale, "good_steps": optimizer.step_counter}


def leave_jit_to_the_loader(model: Any) -> None:
    """Keras saves what "auto" came to on this machine. False, from a CPU, would make JAX run operation by operation."""
    model._compile_config.config["jit_compile"] = "auto"


def trained_by(optimizer: keras.Optimizer) -> list[keras.Variable]:
    return list(optimizer._trainable_variables)


def has_result(metric: keras.metrics.Metric) -> bool:
    """The group of compiled metrics has none before its first batch."""
    return bool(getattr(metric, "built", True))


def tracked_loss(
    model: keras.Model, y_true: object, y_pred: object, sample_weight: object, penalties: Sequence[object]
) -> Any:
    """The compiled loss and just these penalties, which the log of the loss then has too."""
    total = sum((keras.ops.sum(penalty) for penalty in penalties), keras.ops.zeros(()))
    if model._compile_loss is not None:
        total += model._compile_loss(y_true, y_pred, sample_weight)
    model._loss_tracker.update_state(total, sample_weight=keras.ops.shape(keras.tree.flatten(y_pred)[0])[0])
    return total


class LoggingItsSteps:
    """An epoch logs what its last step returned. Keras would put its own metrics of those names in their place."""

    def _get_metrics_result_or_logs(self, logs: dict[str, object]) -> dict[str, object]:
        return logs
