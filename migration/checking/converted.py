"""The converted model, as Keras 3 reloaded it."""

from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from legacy_opt import old_draws
from legacy_opt.files.config.layers import is_random_in_training, turn_noise_off
from legacy_opt.files.source import Source
from legacy_opt.files.weights.weight import Weight
from legacy_opt.graph.tracing import chain_of
from legacy_opt.loading import layers as old_layers
from migration import keras_private
from migration.checking import size
from migration.checking.data import Batch, Logs, Masks, Nested, flat_logs, has_metrics, is_long
from migration.checking.gradients import Gradient, Rows, as_dense
from migration.checking.optimizer_parts import Sparsity
from migration.checking.snapshot import Snapshot
from migration.checking.updates import ScaleState
from modern_opt import compat
from modern_opt.core.keras_private import counter_of, mask_of
from modern_opt.core.types import Tensor
from modern_opt.translated import TranslatedLayer, TranslatedOptimizer


def _silence(model: keras.Model) -> None:
    """Turn off dropout, noise and augmentation, before anything is traced."""
    for layer in keras_private.all_layers(model):
        if isinstance(layer, compat.Expression):
            layer.fixed_noise = True
        elif isinstance(layer, TranslatedLayer):
            layer.fixed_draw = _fixed_draw
        elif is_random_in_training(layer):
            layer.call = lambda data, training=None, call=layer.call: call(data, training=False)
        elif hasattr(layer, "old_layer"):
            old_layers.silence(layer.old_layer)
        turn_noise_off(layer)


def _fixed_draw(op: str, shape: Sequence[int], dtype: str) -> Tensor:
    drawn = old_draws.fixed_draw(op, shape, dtype)
    return drawn if _on_tensorflow() else ops.convert_to_tensor(drawn.numpy())


def _to_numpy(tensor: Tensor) -> np.ndarray:
    return np.asarray(ops.convert_to_numpy(tensor))


def _on_tensorflow() -> bool:
    return bool(keras.backend.backend() == "tensorflow")


def _on_jax() -> bool:
    return bool(keras.backend.backend() == "jax")


def _loss_scale(optimizer: keras.Optimizer) -> float:
    return float(optimizer.scale_loss(ops.ones(())))


class Converted:
    """The converted side of a check. Without `trains`, it has no `trained` weights.

    Attributes:
        fit_counts_padding: On JAX, outputs lose their masks on the way from a training step to its metrics.
    """

    def __init__(
        self, model: keras.Model, variables: dict[Weight, keras.Variable], source: Source, *, trains: bool
    ) -> None:
        _silence(model)
        self.model, self.variables = model, variables
        self._loops = size.has_loops(source)
        trainable = {id(variable) for variable in model.trainable_variables if trains}
        self.trained = [weight for weight, variable in variables.items() if id(variable) in trainable]
        self._params = [variables[weight] for weight in self.trained]
        self._saved_weights = Snapshot(model.weights if self.trained else [])
        optimizers = [model.optimizer, *getattr(model, "further_optimizers", {}).values()] if self.trained else []
        self._saved_state = Snapshot([variable for optimizer in optimizers for variable in optimizer.variables])
        self._sparsity = Sparsity()
        is_masked = any(mask_of(y) is not None for y in model.outputs)
        self.fit_counts_padding = _on_jax() and bool(self.trained) and is_masked and has_metrics(source)
        self._traced_infer = tf.function(self._infer, autograph=False, reduce_retracing=True)
        if self.trained and size.skips_preparation(source) and _on_tensorflow():
            model.jit_compile, model.run_eagerly = False, True

    def _packed(self, structure: Nested, arrays: Batch) -> Nested:
        return (
            arrays[0]
            if len(arrays) == 1 and not isinstance(structure, dict)
            else keras.tree.pack_sequence_as(structure, list(arrays))
        )

    def _inputs(self, x: Batch) -> Nested:
        if any(array.dtype == object for array in x):  # Keras takes text only as a tensor, and no arrays beside one.
            x = [tf.constant(array) for array in x]
        return self._packed(keras_private.input_structure(self.model), x)

    def _targets(self, targets: Batch) -> Nested:
        return (
            self._packed(keras_private.output_structure(self.model), targets) if self.model.loss is not None else None
        )

    def _reset(self) -> None:
        self.model.reset_metrics()
        for layer in keras_private.all_layers(self.model):
            if isinstance(layer, keras.layers.RNN) and layer.stateful:
                for state in keras.tree.flatten(layer.states):  # `reset_state` fails on those of stacked cells.
                    state.assign(ops.zeros_like(state.value))

    def _infer(self, inputs: Nested) -> tuple[list[Tensor], list[Tensor | None]]:
        outputs = keras.tree.flatten(self.model(inputs, training=False))
        return outputs, [mask_of(y) for y in outputs]

    def _is_slow_eagerly(self, x: Batch) -> bool:
        return self._loops and is_long(x)

    def predict_with_masks(self, x: Batch) -> tuple[Batch, Masks]:
        self._reset()
        infer = self._traced_infer if self._is_slow_eagerly(x) and _on_tensorflow() else self._infer
        outputs, masks = infer(self._inputs(x))
        return [_to_numpy(y) for y in outputs], [None if mask is None else _to_numpy(mask) for mask in masks]

    def predict(self, x: Batch) -> Batch:
        return self.predict_with_masks(x)[0]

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
        outputs = self.model(inputs, training=False)
        loss = self.model.compute_loss(inputs, self._targets(targets), outputs, training=False)
        return float(np.mean(_to_numpy(loss)))  # One without a reduction is logged as its mean.

    def step(self, x: Batch, targets: Batch, sample_weights: Batch | None = None) -> Logs:
        self._reset()
        batch = self._inputs(x), self._targets(targets), sample_weights and self._targets(sample_weights)
        masked = self._metrics_with_masks(*batch) if self.fit_counts_padding else {}
        # The weights would need a trace of their own, which costs more than one step without.
        is_single = sample_weights is not None or not self.trained
        if is_single and _on_tensorflow() and not self._is_slow_eagerly(x):
            tensors = tf.nest.map_structure(lambda array: None if array is None else tf.constant(array), batch)
            logs = self.model.train_step(tensors) if self.trained else self.model.test_step(tensors)
        elif self.trained:
            with self._sparsity.watching(self.model.optimizer):
                logs = self.model.train_on_batch(*batch, return_dict=True)
        else:
            logs = self.model.test_on_batch(*batch, return_dict=True)
        return flat_logs(logs, _to_numpy) | masked

    def _metrics_with_masks(self, inputs: Nested, targets: Nested, sample_weights: Nested) -> Logs:
        outputs = self.model(inputs, training=True)
        logs = flat_logs(self.model.compute_metrics(inputs, targets, outputs, sample_weights), _to_numpy)
        self._reset()
        return {name: value for name, value in logs.items() if not name.endswith("loss")}

    def gets_sparse_gradients(self) -> list[bool]:
        return self._sparsity.of(self.trained, self._params)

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

    def _unscaled(self) -> keras.Optimizer:
        optimizer = self.model.optimizer
        return optimizer.inner_optimizer if isinstance(optimizer, keras.optimizers.LossScaleOptimizer) else optimizer

    def apply(self, gradients: Sequence[Gradient]) -> None:
        optimizer = self._unscaled()
        optimizer.apply(self._scaled_for(optimizer, gradients), self._params)

    def apply_scaled(self, gradients: Sequence[Gradient]) -> ScaleState:
        optimizer = self.model.optimizer
        if _on_jax():  # There, a branch of the optimizer cannot assign to a variable.
            variables = [*self._params, *optimizer.variables]
            state, params = ([variable.value for variable in found] for found in (optimizer.variables, self._params))
            params, state = optimizer.stateless_apply(state, self._scaled_for(optimizer, gradients), params)
            for variable, value in zip(variables, [*params, *state], strict=True):
                variable.assign(value)
        else:
            optimizer.apply(self._scaled_for(optimizer, gradients), self._params)
        return ScaleState(_loss_scale(optimizer), int(optimizer.iterations))

    def _scaled_for(self, optimizer: keras.Optimizer, gradients: Sequence[Gradient]) -> list[Tensor]:
        scale, pairs = _loss_scale(optimizer), zip(gradients, self._params, strict=True)
        return [as_gradient(gradient, param, scale) for gradient, param in pairs]

    def skip_steps(self, count: int) -> None:
        chain = chain_of(self._unscaled())
        counters = [counter_of(optimizer) for optimizer in chain]
        if isinstance(chain[-1], TranslatedOptimizer):
            counters += chain[-1].counters
        for counter in {id(counter): counter for counter in counters}.values():
            counter.assign_add(count)

    def skip_good_steps(self, count: int) -> None:
        if isinstance(self.model.optimizer, keras.optimizers.LossScaleOptimizer):
            keras_private.scale_variables(self.model.optimizer)["good_steps"].assign_add(count)

    def take_averages(self) -> bool:
        for optimizer in chain_of(self._unscaled()):
            if hasattr(optimizer, "assign_average_vars"):
                optimizer.assign_average_vars(self._params)
                return True
            if optimizer.use_ema:
                optimizer.finalize_variable_values(self.model.trainable_variables)
                return True
        return False

    def clear_slots(self) -> None:
        optimizer = self._unscaled()
        listed = optimizer.slots if isinstance(optimizer, TranslatedOptimizer) else optimizer.variables
        for variable in listed:
            if len(variable.shape):
                variable.assign(ops.zeros(variable.shape, variable.dtype))

    def rewind_weights(self) -> None:
        self._saved_weights.restore()

    def rewind(self) -> None:
        self._saved_weights.restore()
        self._saved_state.restore()


def as_gradient(gradient: Gradient, variable: keras.Variable, scale: float = 1.0) -> Tensor:
    if not isinstance(gradient, Rows):
        return ops.convert_to_tensor(gradient if scale == 1 else gradient * scale, variable.dtype)
    if _on_tensorflow():
        return tf.IndexedSlices(
            as_gradient(gradient.values, variable, scale),
            tf.constant(gradient.indices),
            tf.constant(tuple(variable.shape)),
        )
    return as_gradient(as_dense(gradient, variable.shape), variable, scale)
