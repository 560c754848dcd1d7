"""Layers over time whose behaviour Keras 3 changed or never had."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import keras
from keras import ops, tree

from modern_opt.compat.registry import register
from modern_opt.core.keras_private import keeping_the_phase
from modern_opt.core.types import Tensor


@register
class TimeDistributed(keras.layers.Wrapper):
    """Calls `layer` once, on all steps folded into the batch, as Keras 2 did.

    The stock class calls it for each step, which changes batch statistics, skips
    activity regularizers and drops masks.

    Args:
        inner_masks: Give `layer` the mask, and pass on one that it makes. Keras did neither before 2.2.
        step_masks: Also give it a mask of whole steps, for the statistics of a BatchNormalization.
        second_run: Call `layer` again, in the same phase or in inference, so that its penalties count twice.
            tf.keras ran a wrapped model again to find its mask.
    """

    def __init__(
        self,
        layer: keras.Layer,
        inner_masks: bool = True,
        step_masks: bool = False,
        second_run: Literal["same_phase", "inference"] | None = None,
        **kwargs: object,
    ) -> None:
        super().__init__(layer, **kwargs)
        self.inner_masks, self.step_masks, self.second_run = inner_masks, step_masks, second_run

    def get_config(self) -> dict[str, object]:
        config: dict[str, object] = super().get_config() | ({} if self.inner_masks else {"inner_masks": False})
        config |= {"second_run": self.second_run} if self.second_run else {}
        return config | ({"step_masks": True} if self.step_masks else {})

    def build(self, input_shape: Any) -> None:
        super().build(tree.map_shape_structure(_of_one_step, input_shape))

    def compute_output_shape(self, input_shape: Any) -> Any:
        specs = tree.map_shape_structure(lambda shape: keras.KerasTensor(shape, self.compute_dtype), input_shape)
        steps = tree.map_structure(lambda spec: keras.KerasTensor(_of_one_step(spec.shape), spec.dtype), specs)
        leading = tree.flatten(specs)[0].shape[:2]
        return tree.map_structure(lambda spec: (*leading, *spec.shape[1:]), self.layer.compute_output_spec(steps))

    def call(self, inputs: Tensor, training: bool | None = None, mask: Tensor | None = None) -> Tensor:
        options = {} if training is None else {"training": training}
        if (
            self.inner_masks
            and mask is not None
            and not tree.is_nested(inputs)
            and (self.step_masks or (len(mask.shape) > 2 and _reads_masks(self.layer)))
        ):
            options["mask"] = _fold(mask)
        outputs = self.layer(tree.map_structure(_fold, inputs), **options)
        if self.second_run:
            phase = {"training": False} if self.second_run == "inference" else {}
            with keeping_the_phase(self):
                self.layer(tree.map_structure(_fold, inputs), **options | phase)
        return tree.map_structure(lambda output: _unfold(output, tree.flatten(inputs)[0]), outputs)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> Tensor | None:
        if tree.is_nested(inputs):  # Keras 2 failed on a mask beside several inputs.
            return None
        if not self.inner_masks:
            return previous_mask
        if isinstance(self.layer, keras.layers.Embedding | keras.layers.Masking):
            return self.layer.compute_mask(inputs)
        if previous_mask is None or len(previous_mask.shape) == 2 or _keeps_steps(self.layer):
            return previous_mask
        return ops.any(previous_mask, tuple(range(2, len(previous_mask.shape))))


def _reads_masks(layer: keras.Layer) -> bool:
    return hasattr(layer, "states") or isinstance(layer, keras.Model | keras.layers.GlobalAveragePooling1D)


def _keeps_steps(layer: Any) -> bool:
    if isinstance(layer, keras.Model):
        parts = [part for part in layer.layers if not isinstance(part, keras.layers.InputLayer)]
        return all(map(_keeps_steps, parts))
    if not layer.supports_masking:
        return False
    return bool(getattr(layer, "return_sequences", not isinstance(layer, keras.layers.GlobalAveragePooling1D)))


def _of_one_step(shape: Sequence[int | None]) -> tuple[int | None, ...]:
    return None, *shape[2:]


def _fold(x: Tensor) -> Tensor:
    return ops.reshape(x, (-1, *ops.shape(x)[2:]))


def _unfold(y: Tensor, inputs: Tensor) -> Tensor:
    return ops.reshape(y, (-1, ops.shape(inputs)[1], *ops.shape(y)[1:]))


class _TwoBiasCell(keras.layers.LSTMCell):
    def build(self, input_shape: Any) -> None:
        self.use_bias = False
        super().build(input_shape)
        self.bias = self.add_weight(
            (8 * self.units,), "zeros", name="bias", regularizer=self.bias_regularizer, constraint=self.bias_constraint
        )

    def call(self, inputs: Tensor, states: Sequence[Tensor], training: bool = False) -> Any:
        h, c = states
        z = (
            ops.matmul(inputs, self.kernel)
            + ops.matmul(h, self.recurrent_kernel)
            + ops.sum(ops.reshape(self.bias, (2, -1)), 0)
        )
        write, forget, candidate, read = ops.split(z, 4, -1)
        c = ops.sigmoid(forget) * c + ops.sigmoid(write) * ops.tanh(candidate)
        h = ops.sigmoid(read) * ops.tanh(c)
        return h, [h, c]


@register
class CuDNNLSTM(keras.layers.RNN):
    """An LSTM with two biases for each gate, as cuDNN has, on any device.

    Both biases get the same gradient, so their sum trains twice as fast as the one
    bias of `LSTM`. For inference, a stock `LSTM` with that sum is equal and faster.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        cell_keys = [key for key in kwargs if key.startswith(("kernel_", "recurrent_", "bias_", "unit_forget"))]
        self._cell_config = {key: kwargs.pop(key) for key in cell_keys}
        super().__init__(
            _TwoBiasCell(units, name="lstm_cell", dtype=kwargs.get("dtype"), **self._cell_config), **kwargs
        )
        self.units = units

    def get_config(self) -> dict[str, Any]:
        config = {key: value for key, value in super().get_config().items() if key != "cell"}
        return {**config, "units": self.units, **self._cell_config}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**config)
