"""The original file, run by `legacy_opt` on tf_keras."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import tensorflow as tf

from legacy_opt import old_draws, tf_private
from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files import changes
from legacy_opt.files.config import graph
from legacy_opt.files.source import Source
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.weights.weight import Weight
from legacy_opt.graph.mode import functions_for_a_few_runs, graph_for_a_few_runs, graph_mode, in_this_graph
from legacy_opt.graph.tracing import chain_of, counters_of, listed_by, loss_with_gradients
from legacy_opt.loading import expression, optimizers, outside_variables
from legacy_opt.loading.host_settings import settings_for
from legacy_opt.loading.load import load_source
from legacy_opt.loading.user_code import UserCode
from legacy_opt.optimizers.base import Optimizer
from migration.checking import size
from migration.checking.data import Batch, Data, Logs, Masks, Nested, flat_logs, has_metrics, is_long
from migration.checking.gradients import Gradient, Rows, may_be_sparse, scaled
from migration.checking.optimizer_parts import OldOptimizer, Sparsity
from migration.checking.recording import Recording, record_padding, record_training, record_weights
from migration.checking.running import RunError, running_a_model
from migration.checking.updates import ScaleState
from modern_opt.compat.expression import FIXED_DRAW

K = tf_private.backend
_GraphStep = Callable[[Batch], object]


def _mode_for(source: Source, optimizes: bool) -> AbstractContextManager[object]:
    spec, optimizes = source.optimizer, optimizes and not size.skips_preparation(source)
    is_eager = source.origin.has(changes.EAGER_EXECUTION) or (spec and spec.needs_eager_execution)
    if not is_eager or (spec and spec.generation is Generation.GET_UPDATES):
        return graph_mode() if optimizes else graph_for_a_few_runs()
    return nullcontext() if optimizes else functions_for_a_few_runs()


@contextmanager
def open_reference(
    source: Source, code: UserCode, *, compile: bool, metrics: bool = False, optimizes: bool = True
) -> Iterator["Reference"]:
    """The original, ready to run. Inside, its failures are `RunError`s."""
    token = expression.fixed_draw.set(FIXED_DRAW)
    try:
        with settings_for(source, code), _mode_for(source, optimizes), old_draws.fixed(), running_a_model():
            eager = [] if tf.executing_eagerly() else outside_variables.made_with_the_code(source, code)
            with in_this_graph(eager):
                yield Reference(source, code, compile, metrics)
    finally:
        expression.fixed_draw.reset(token)


def record_original(source: Source, code: UserCode, steps: int, get_data: Callable[[], Data]) -> Recording:
    """With no `steps`, the model stays uncompiled. It is loaded before the data is asked for."""
    get_data = functools.cache(get_data)
    if not (steps and has_metrics(source)):
        return _record(source, code, steps, get_data, metrics=False)
    # Some metrics reject synthetic data, such as Precision an output above 1. That must not cost the other checks.
    try:
        recording = _record(source, code, steps, get_data, metrics=True)
        if not (error := recording.loss_error):
            return recording
    except (MigrationError, RunError) as failure:
        error = first_line(failure)
    recording = _record(source, code, steps, get_data, metrics=False)
    recording.metrics_error = error
    return recording


def _record(source: Source, code: UserCode, steps: int, get_data: Callable[[], Data], *, metrics: bool) -> Recording:
    with open_reference(source, code, compile=bool(steps), metrics=metrics) as reference:
        recording, data = record_weights(reference, source), get_data()
        recording.predictions = [reference.predict(x) for x in data.batches]
        record_padding(recording, reference, data)
        if steps:
            reference.expect_weights(data.sample_weights)
            record_training(recording, reference, source, data, steps)
    return recording


def packed(structure: Nested, arrays: Sequence[np.ndarray | tf.Tensor]) -> Nested:
    return (
        arrays[0]
        if len(arrays) == 1 and not isinstance(structure, dict)
        else tf.nest.pack_sequence_as(structure, list(arrays))
    )


def as_tensor(gradient: Gradient, variable: tf.Variable) -> tf.Tensor | tf.IndexedSlices:
    if isinstance(gradient, Rows):
        return tf.IndexedSlices(
            tf.cast(gradient.values, variable.dtype), tf.constant(gradient.indices), tf.constant(tuple(variable.shape))
        )
    return tf.cast(gradient, variable.dtype)


class Reference:
    def __init__(self, source: Source, code: UserCode, compile: bool, metrics: bool) -> None:
        self._source, self._code = source, code
        self._loaded = load_source(source, code, compile=compile, quiet=True, metrics=metrics)
        self.model, self._params = self._loaded.model, self._loaded.params
        owners = {id(variable): weight for weight, variable in self._loaded.variables.items()}
        self.trained: list[Weight] = [owners[id(param)] for param in self._params]
        self._step: _GraphStep | None = None
        self._optimizer: OldOptimizer = getattr(self.model, "optimizer", None)
        self._sparsity = Sparsity()
        self._ones: Batch | None = None
        self._nudged: list[tuple[tf.Variable, np.ndarray]] = []
        self._traced_infer = tf.function(self._infer, autograph=False, reduce_retracing=True)

    def _inputs(self, x: Batch) -> Nested:
        return packed(self.model.input, x)

    def _targets(self, targets: Batch) -> Nested:
        if tf.executing_eagerly():
            return packed(self.model.output, targets) if self.model.loss else None
        losses = self.model.loss_functions  # A graph-mode model takes no target where it has no loss.
        return [target for target, loss in zip(targets, losses, strict=True) if loss is not None] or None

    def _reset_states(self) -> None:
        if self.model.stateful:
            self.model.reset_states()

    def _infer(self, x: Sequence[tf.Tensor]) -> tuple[list[tf.Tensor], list[tf.Tensor | None]]:
        outputs = tf.nest.flatten(self.model(self._inputs(list(x)), training=False))
        dense = [tf.sparse.to_dense(y) if isinstance(y, tf.SparseTensor) else y for y in outputs]
        return dense, [tf_private.mask_of(y) for y in outputs]

    def predict(self, x: Batch) -> Batch:
        if tf.executing_eagerly():
            return self.predict_with_masks(x)[0]
        self._reset_states()
        return [np.asarray(y) for y in tf.nest.flatten(self.model.predict_on_batch(self._inputs(x)))]

    def predict_with_masks(self, x: Batch) -> tuple[Batch, Masks]:
        if tf.executing_eagerly():
            self._reset_states()
            infer = self._traced_infer if is_long(x) and size.has_loops(self._source) else self._infer
            outputs, masks = infer([tf.constant(array) for array in x])
        else:
            outputs, symbolic = self.predict(x), [tf_private.mask_of(y) for y in self.model.outputs]
            present = {index: mask for index, mask in enumerate(symbolic) if mask is not None}
            found = K.function(self.model.inputs, present)(x) if present else {}
            masks = [found.get(index) for index in range(len(symbolic))]
        return [np.asarray(y) for y in outputs], [None if mask is None else np.asarray(mask) for mask in masks]

    def layer_outputs(self, x: Batch) -> dict[str, Batch]:
        """For each layer of the outermost model that is called once, in the order of the calls."""
        calls = graph.graph_of(self._source.model).calls
        names = [call.layer.name for call in calls if len(call.layer.inbound_nodes or [0]) == 1]
        built = {layer.name: layer for layer in self.model.layers}
        tensors = {name: tf.nest.flatten(built[name].inbound_nodes[-1].outputs) for name in names if name in built}
        self._reset_states()
        return dict(K.function(self.model.inputs, tensors)(x))

    def expect_weights(self, sample_weights: Batch | None) -> None:
        """Give the other steps weights of 1, so that all share one trace.

        They change nothing, but for a loss without a reduction: a single number would count once for each sample.
        """
        losses = self._source.objectives.losses if self._source.objectives else []
        is_reduced = all(loss is None or loss.settings.get("reduction") != "none" for loss in losses)
        if sample_weights and is_reduced and tf.executing_eagerly():
            self._ones = [np.ones_like(weights) for weights in sample_weights]

    def step(self, x: Batch, targets: Batch, sample_weights: Batch | None = None) -> Logs:
        if sample_weights is None and self._ones:
            try:
                with running_a_model():
                    return self._step_on(x, targets, self._ones)
            except RunError:  # If the weights were not the cause, it fails again below.
                self._ones = None
                self.model.train_function = self.model.test_function = None  # One whose trace failed returns nothing.
        return self._step_on(x, targets, sample_weights)

    def _step_on(self, x: Batch, targets: Batch, sample_weights: Batch | None) -> Logs:
        self._reset_states()
        run = self.model.train_on_batch if self.trained else self.model.test_on_batch
        batch = self._inputs(x), self._targets(targets)
        if tf.executing_eagerly():
            with self._sparsity.watching(self.model.optimizer):
                logs = run(*batch, sample_weights and self._targets(sample_weights), return_dict=True)
            return flat_logs(logs, np.asarray)
        found = self._weighted_in_graph(batch, sample_weights) if sample_weights else run(*batch)
        values = found if isinstance(found, list) else [found]
        return flat_logs(dict(zip(self.model.metrics_names, values, strict=True)), np.asarray)

    def _weighted_in_graph(self, batch: tuple[Nested, Nested], sample_weights: Batch) -> Batch | np.ndarray:
        """What a step would report. To take it, the model would build its gradients and updates all over again."""
        axes = 2 if self.model.sample_weight_mode == "temporal" else 1  # The model spreads them over the others.
        weights = [found.reshape(*found.shape[:axes], -1)[..., 0] for found in sample_weights]
        with tf_private.testing_in_phase(self.model, training=bool(self.trained)):
            return self.model.test_on_batch(*batch, self._targets(weights))

    def gets_sparse_gradients(self) -> list[bool]:
        if not tf.executing_eagerly() and any(map(may_be_sparse, self.trained)):
            self._sparsity.read_graph(self.model.total_loss, self._params)
        return self._sparsity.of(self.trained, self._params)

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
        self._nudged = [
            (variable, value * (1 + share * random.standard_normal(value.shape)))
            for variable, value in self._stored()
            if variable.dtype.is_floating
        ]
        self.rewind_weights()

    def skip_steps(self, count: int) -> None:
        for counter in counters_of(self._unscaled()):
            K.set_value(counter, K.get_value(counter) + count)
        if self._source.optimizer and self._source.optimizer.generation is Generation.KERAS_211:
            tf_private.resume_product_counter(self._unscaled(), int(self._unscaled().iterations))

    def skip_good_steps(self, count: int) -> None:
        tf_private.loss_scale_variables(self._optimizer)["good_steps"].assign_add(count)

    def take_averages(self) -> bool:
        for optimizer in chain_of(self._unscaled()):
            if hasattr(optimizer, "assign_average_vars"):
                assignment = optimizer.assign_average_vars(self._params)
                if not tf.executing_eagerly():
                    K.get_session().run(assignment)
                return True
            if getattr(optimizer, "use_ema", False):
                optimizer.finalize_variable_values(self._params)
                return True
        return False

    def _unscaled(self) -> OldOptimizer:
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

    def apply_scaled(self, gradients: Sequence[Gradient]) -> ScaleState:
        optimizer, pairs = self._optimizer, zip(gradients, self._params, strict=True)
        scale = float(optimizer.get_scaled_loss(tf.constant(1.0)))
        unscaled = optimizer.get_unscaled_gradients([as_tensor(scaled(g, scale), param) for g, param in pairs])
        optimizer.apply_gradients(list(zip(unscaled, self._params, strict=True)))
        return ScaleState(float(optimizer.loss_scale), int(optimizer.iterations))

    def _graph_step(self, gradients: Sequence[Gradient]) -> _GraphStep:
        """The model's own step is wired to its loss, so a second optimizer takes the given gradients."""
        spec, source = self._source.optimizer, self._source
        assert spec is not None
        feeds = tf.nest.map_structure(lambda array: tf.compat.v1.placeholder(array.dtype, array.shape), list(gradients))
        grads = [
            tf.IndexedSlices(tf.cast(feed.values, param.dtype), feed.indices, tf.constant(tuple(param.shape)))
            if isinstance(feed, Rows)
            else tf.cast(feed, param.dtype)
            for feed, param in zip(feeds, self._params, strict=True)
        ]
        if size.is_heavy(source):
            self._free_slots()
        self._optimizer = optimizers.create(spec, source.origin, self._code)
        if isinstance(self._optimizer, Optimizer):
            loss = loss_with_gradients(tf.constant(1.0), self._params, grads)
            updates = self._optimizer.get_updates(loss=loss, params=list(self._params))
            optimizers.restore_listed(self._optimizer, source.state)
        else:
            optimizers.restore(self._optimizer, spec, source.state, self._loaded.variables, self._params)
            updates = [self._unscaled().apply_gradients(list(zip(grads, self._params, strict=True)))]
        return K.function(tf.nest.flatten(feeds), [tf.constant(0.0)], updates=updates)

    def _slots(self) -> list[tf.Variable]:
        optimizer = self._unscaled()
        parts = getattr(optimizer, "inner_optimizers", [optimizer])
        return [slot for part in parts for slot in listed_by(part) if slot.shape.rank]

    def _free_slots(self) -> None:
        """The model takes no step of its own after this."""
        weights = set(map(id, self._loaded.variables.values()))
        slots = [slot for slot in self._slots() if id(slot) not in weights and hasattr(slot, "handle")]
        K.get_session().run([tf.raw_ops.DestroyResourceOp(resource=slot.handle) for slot in slots])

    def clear_slots(self) -> None:
        tf_private.assign_all([(slot, np.zeros(slot.shape, slot.dtype.as_numpy_dtype)) for slot in self._slots()])

    def rewind_weights(self) -> None:
        tf_private.assign_all(self._nudged or self._stored())

    def _stored(self) -> list[tuple[tf.Variable, np.ndarray]]:
        return [(variable, weight.array.read()) for weight, variable in self._loaded.variables.items()]

    def rewind(self) -> None:
        source = self._source
        self.rewind_weights()
        if tf.executing_eagerly() and source.optimizer:  # In a graph, `apply` has an optimizer of its own.
            self._optimizer = optimizers.create(source.optimizer, source.origin, self._code)
            optimizers.restore(self._optimizer, source.optimizer, source.state, self._loaded.variables, self._params)
