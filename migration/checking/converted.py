"""The converted model, as Keras 3 reloaded it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from legacy_opt.files.config.layers import Family, names_in, turn_noise_off
from legacy_opt.files.source import Source
from legacy_opt.files.weights.weight import Weight
from legacy_opt.loading import layers as old_layers
from migration import keras_private
from migration.checking import size
from migration.checking.data import Batch, is_long
from migration.checking.gradients import Gradient, Rows
from modern_opt import compat


def silence(model: keras.Model) -> None:
    """Turn off dropout, noise and augmentation, before anything is traced."""
    augmentations = names_in(Family.AUGMENTATION)
    for layer in keras_private.all_layers(model):
        if isinstance(layer, compat.Expression):
            layer.fixed_noise = True
        elif type(layer).__name__ in augmentations:
            layer.call = lambda data, training=None, call=layer.call: call(data, training=False)
        elif hasattr(layer, "old_layer"):
            old_layers.silence(layer.old_layer)
        turn_noise_off(layer)


def _to_numpy(tensor: Any) -> np.ndarray:
    return np.asarray(ops.convert_to_numpy(tensor))


class Converted:
    """The converted side of a check. Without `trains`, it has no `trained` weights."""

    def __init__(
        self, model: keras.Model, variables: dict[Weight, keras.Variable], source: Source, *, trains: bool
    ) -> None:
        self.model, self.variables = model, variables
        self._loops = size.has_loops(source)
        trainable = {id(variable) for variable in model.trainable_variables if trains}
        self.trained = [weight for weight, variable in variables.items() if id(variable) in trainable]
        self._params = [variables[weight] for weight in self.trained]
        state = [*model.weights, *model.optimizer.variables] if self.trained else []
        self._saved = [(variable, _to_numpy(variable).copy()) for variable in state]
        if self.trained and size.skips_preparation(source) and keras.backend.backend() == "tensorflow":
            model.jit_compile, model.run_eagerly = False, True

    def _packed(self, structure: Any, arrays: Sequence[Any]) -> Any:
        return (
            arrays[0]
            if len(arrays) == 1 and not isinstance(structure, dict)
            else keras.tree.pack_sequence_as(structure, list(arrays))
        )

    def _inputs(self, x: Batch) -> Any:
        x = [tf.constant(array) if array.dtype == object else array for array in x]
        return self._packed(keras_private.input_structure(self.model), x)

    def _targets(self, targets: Batch) -> Any:
        return (
            self._packed(keras_private.output_structure(self.model), targets) if self.model.loss is not None else None
        )

    def _reset(self) -> None:
        self.model.reset_metrics()
        for layer in keras_private.all_layers(self.model):
            if isinstance(layer, keras.layers.RNN) and layer.stateful:
                layer.reset_state()

    def predict(self, x: Batch) -> Batch:
        self._reset()
        run = self.model.predict_on_batch if self._loops and is_long(x) else partial(self.model, training=False)
        return [_to_numpy(y) for y in keras.tree.flatten(run(self._inputs(x)))]

    def layer_outputs(self, x: Batch, names: dict[str, str]) -> dict[str, Batch]:
        """`names` maps the old names of layers to the new ones."""
        layers = {layer.name: layer for layer in self.model.layers}
        tensors = {old: keras_private.last_outputs(layers[new]) for old, new in names.items() if new in layers}
        self._reset()
        found = keras.Model(keras_private.input_structure(self.model), tensors)(self._inputs(x), training=False)
        return {name: [_to_numpy(y) for y in outputs] for name, outputs in found.items()}

    def evaluate(self, x: Batch, targets: Batch) -> float:
        self._reset()
        inputs = self._inputs(x)
        return float(
            _to_numpy(
                self.model.compute_loss(
                    inputs, self._targets(targets), self.model(inputs, training=False), training=False
                )
            )
        )

    def train(self, x: Batch, targets: Batch) -> float:
        self._reset()
        return float(self.model.train_on_batch(self._inputs(x), self._targets(targets), return_dict=True)["loss"])

    def values(self) -> Iterator[tuple[Weight, np.ndarray]]:
        return ((weight, _to_numpy(variable)) for weight, variable in self.variables.items())

    def trained_values(self) -> list[np.ndarray]:
        return [
            _to_numpy(param).copy() if keras.backend.backend() == "torch" else _to_numpy(param)
            for param in self._params
        ]

    def set_trained_values(self, values: Sequence[np.ndarray]) -> None:
        for param, value in zip(self._params, values, strict=True):
            param.assign(value)

    def _unscaled(self) -> Any:
        optimizer = self.model.optimizer
        return optimizer.inner_optimizer if isinstance(optimizer, keras.optimizers.LossScaleOptimizer) else optimizer

    def apply(self, gradients: Sequence[Gradient]) -> None:
        optimizer = self._unscaled()
        scale = float(optimizer.scale_loss(ops.ones(())))
        optimizer.apply(
            [as_gradient(g, param, scale) for g, param in zip(gradients, self._params, strict=True)], self._params
        )

    def clear_slots(self) -> None:
        optimizer = self._unscaled()
        listed = optimizer.old_optimizer.weights if hasattr(optimizer, "old_optimizer") else optimizer.variables
        for variable in listed:
            if len(variable.shape):
                variable.assign(ops.zeros(variable.shape, variable.dtype))

    def rewind(self) -> None:
        for variable, value in self._saved:
            variable.assign(value)


def as_gradient(gradient: Gradient, variable: Any, scale: float = 1.0) -> Any:
    if not isinstance(gradient, Rows):
        return ops.convert_to_tensor(gradient if scale == 1 else gradient * scale, variable.dtype)
    if keras.backend.backend() == "tensorflow":
        return tf.IndexedSlices(
            as_gradient(gradient.values, variable, scale),
            tf.constant(gradient.indices),
            tf.constant(tuple(variable.shape)),
        )
    dense = np.zeros(variable.shape, gradient.values.dtype)
    np.add.at(dense, gradient.indices, gradient.values)
    return as_gradient(dense, variable, scale)
