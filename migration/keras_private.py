"""Every use of a private Keras 3 name in this package."""

from typing import Any

import keras


def all_layers(model: Any) -> list[Any]:
    """Every layer at any depth, cells and wrapped layers included."""
    return list(model._flatten_layers())


def last_outputs(layer: Any) -> list[Any]:
    """The symbolic outputs of the layer's latest call."""
    return list(layer._inbound_nodes[-1].output_tensors)


def _functional(model: Any) -> Any:
    return getattr(model, "_functional", model)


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
