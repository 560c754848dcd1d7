"""The original file, run by `legacy_opt` on tf_keras."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import tensorflow as tf

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config import graph
from legacy_opt.files.source import Source
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.weights.weight import Weight
from legacy_opt.graph.mode import functions_for_a_few_runs, graph_for_a_few_runs, graph_mode
from legacy_opt.graph.tracing import loss_with_gradients
from legacy_opt.loading import expression, optimizers
from legacy_opt.loading.host_settings import default_settings
from legacy_opt.loading.load import load_source
from legacy_opt.loading.user_code import UserCode
from legacy_opt.optimizers.base import Optimizer
from migration.checking import size
from migration.checking.data import Batch, Data, is_long
from migration.checking.gradients import Gradient, Rows
from migration.checking.recording import Recording, record_training, record_weights
from migration.checking.running import running_a_model
from modern_opt.compat.expression import FIXED_DRAW

K = tf_private.backend


def _mode_for(source: Source) -> AbstractContextManager[Any]:
    spec = source.optimizer
    if not source.origin.has(changes.EAGER_EXECUTION) or (spec and spec.generation is Generation.GET_UPDATES):
        return graph_for_a_few_runs() if size.skips_preparation(source) else graph_mode()
    return functions_for_a_few_runs() if size.skips_preparation(source) else nullcontext()


@contextmanager
def open_reference(source: Source, code: UserCode, *, compile: bool) -> Iterator["Reference"]:
    """The original, ready to run. Inside, its failures are `RunError`s."""
    token = expression.fixed_draw.set(FIXED_DRAW)
    try:
        with default_settings(), _mode_for(source), running_a_model():
            yield Reference(source, code, compile)
    finally:
        expression.fixed_draw.reset(token)


def record_original(source: Source, code: UserCode, steps: int, get_data: Callable[[], Data]) -> Recording:
    """With no `steps`, the model stays uncompiled. It is loaded before the data is asked for."""
    with open_reference(source, code, compile=bool(steps)) as reference:
        recording, data = record_weights(reference, source), get_data()
        recording.predictions = [reference.predict(x) for x in data.batches]
        if steps:
            record_training(recording, reference, source, data, steps)
    return recording


def packed(structure: Any, arrays: Sequence[Any]) -> Any:
    return (
        arrays[0]
        if len(arrays) == 1 and not isinstance(structure, dict)
        else tf.nest.pack_sequence_as(structure, list(arrays))
    )


def as_tensor(gradient: Gradient, variable: Any) -> Any:
    if isinstance(gradient, Rows):
        return tf.IndexedSlices(
            tf.cast(gradient.values, variable.dtype), tf.constant(gradient.indices), tf.constant(tuple(variable.shape))
        )
    return tf.cast(gradient, variable.dtype)


class Reference:
    def __init__(self, source: Source, code: UserCode, compile: bool) -> None:
        self._source, self._code = source, code
        self._loaded = load_source(source, code, compile=compile, quiet=True)
        self.model, self._params = self._loaded.model, self._loaded.params
        owners = {id(variable): weight for weight, variable in self._loaded.variables.items()}
        self.trained: list[Weight] = [owners[id(param)] for param in self._params]
        self._step: Any = None
        self._optimizer: Any = getattr(self.model, "optimizer", None)

    def _inputs(self, x: Batch) -> Any:
        return packed(self.model.input, x)

    def _targets(self, targets: Batch) -> Any:
        if tf.executing_eagerly():
            return packed(self.model.output, targets) if self.model.loss is not None else None
        losses = self.model.loss_functions  # A graph-mode model takes no target where it has no loss.
        return [target for target, loss in zip(targets, losses, strict=True) if loss is not None] or None

    def _reset_states(self) -> None:
        if self.model.stateful:
            self.model.reset_states()

    def predict(self, x: Batch) -> Batch:
        self._reset_states()
        if not tf.executing_eagerly() or (is_long(x) and size.has_loops(self._source)):
            return [np.asarray(y) for y in tf.nest.flatten(self.model.predict_on_batch(self._inputs(x)))]
        found = self.model(self._inputs([tf.constant(array) for array in x]), training=False)
        return [
            np.asarray(tf.sparse.to_dense(y) if isinstance(y, tf.SparseTensor) else y) for y in tf.nest.flatten(found)
        ]

    def layer_outputs(self, x: Batch) -> dict[str, Batch]:
        """For each layer of the outermost model that is called once, in the order of the calls."""
        calls = graph.graph_of(self._source.model).calls
        names = [call.layer.name for call in calls if len(call.layer.inbound_nodes or [0]) == 1]
        layers = {layer.name: layer for layer in self.model.layers}
        tensors = {name: tf.nest.flatten(layers[name].inbound_nodes[-1].outputs) for name in names if name in layers}
        self._reset_states()
        return dict(K.function(self.model.inputs, tensors)(x))

    def evaluate(self, x: Batch, targets: Batch) -> float:
        self._reset_states()
        return float(np.ravel(self.model.test_on_batch(self._inputs(x), self._targets(targets)))[0])

    def train(self, x: Batch, targets: Batch) -> float:
        self._reset_states()
        return float(np.ravel(self.model.train_on_batch(self._inputs(x), self._targets(targets)))[0])

    def values(self) -> Iterator[tuple[Weight, np.ndarray]]:
        """All weights are read in one run, as a session prepares the whole graph anew for each set of results."""
        variables = self._loaded.variables
        return zip(variables, map(np.asarray, K.batch_get_value(list(variables.values()))), strict=True)

    def trained_values(self) -> list[np.ndarray]:
        return list(K.batch_get_value(self._params))

    def set_trained_values(self, values: Sequence[np.ndarray]) -> None:
        tf_private.assign_all(list(zip(self._params, values, strict=True)))

    def nudge(self, share: float) -> None:
        random = np.random.default_rng(0)
        floats = [(v, w.array.read()) for w, v in self._loaded.variables.items() if v.dtype.is_floating]
        tf_private.assign_all(
            [(variable, value * (1 + share * random.standard_normal(value.shape))) for variable, value in floats]
        )

    def skip_a_count(self) -> None:
        """Advance the counter, as if a TF1 step had read it after its increment."""
        counter = getattr(self._optimizer, "iterations", None)
        if counter is not None:
            K.set_value(counter, K.get_value(counter) + 1)

    def _unscaled(self) -> Any:
        return self._optimizer.inner_optimizer if "LossScale" in type(self._optimizer).__name__ else self._optimizer

    def apply(self, gradients: Sequence[Gradient]) -> None:
        if tf.executing_eagerly():
            self._unscaled().apply_gradients(
                list(zip(map(as_tensor, gradients, self._params), self._params, strict=True))
            )
            return
        if self._step is None:
            self._step = self._graph_step(gradients)
        self._step(tf.nest.flatten(list(gradients)))

    def _graph_step(self, gradients: Sequence[Gradient]) -> Any:
        """The model's own step is wired to its loss, so a second optimizer takes the given gradients."""
        spec, source = self._source.optimizer, self._source
        assert spec is not None
        feeds = tf.nest.map_structure(lambda array: tf.compat.v1.placeholder(array.dtype, array.shape), list(gradients))
        grads = [
            tf.IndexedSlices(feed.values, feed.indices, tf.constant(tuple(param.shape)))
            if isinstance(feed, Rows)
            else tf.cast(feed, param.dtype)
            for feed, param in zip(feeds, self._params, strict=True)
        ]
        self._optimizer = optimizers.create(spec, source.origin, self._code)
        if isinstance(self._optimizer, Optimizer):
            loss = loss_with_gradients(tf.constant(1.0), self._params, grads)
            updates = self._optimizer.get_updates(loss=loss, params=list(self._params))
            optimizers.restore_listed(self._optimizer, source.state)
        else:
            optimizers.restore(self._optimizer, spec, source.state, self._loaded.variables, self._params)
            updates = [self._unscaled().apply_gradients(list(zip(grads, self._params, strict=True)))]
        return K.function(tf.nest.flatten(feeds), [tf.constant(0.0)], updates=updates)

    def clear_slots(self) -> None:
        slots = tf_private.slot_variables(self._unscaled())
        tf_private.assign_all([(slot, np.zeros(slot.shape, slot.dtype.as_numpy_dtype)) for slot in slots])

    def rewind(self) -> None:
        source = self._source
        tf_private.assign_all([(variable, weight.array.read()) for weight, variable in self._loaded.variables.items()])
        if tf.executing_eagerly() and source.optimizer:  # In a graph, `apply` has an optimizer of its own.
            self._optimizer = optimizers.create(source.optimizer, source.origin, self._code)
            optimizers.restore(self._optimizer, source.optimizer, source.state, self._loaded.variables, self._params)
