"""Runs a `get_updates` optimizer outside graph mode, on gradients that it is given."""

import copy
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.graph import ordering, uses

_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}
_RATE_NAMES = ("learning_rate", "lr")

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices


@tf.RegisterGradient("LegacyOptGiven")
def _given_gradient(op: tf.Operation, upstream: tf.Tensor, *_: Any) -> list[Gradient | None]:
    param, values, *rows = op.inputs[1:]
    gradient = values * tf.cast(upstream, values.dtype)
    if rows:
        return [None, tf.IndexedSlices(gradient, rows[0], tf.constant(tuple(param.shape))), None, None]
    return [None, gradient, None]


def _parts(gradient: Gradient) -> list[tf.Tensor]:
    if isinstance(gradient, tf.IndexedSlices):
        return [gradient.values, tf.cast(gradient.indices, tf.int32)]
    return [tf.convert_to_tensor(gradient)]


def _as_rows(gradient: Gradient) -> tf.IndexedSlices:
    if isinstance(gradient, tf.IndexedSlices):
        return gradient
    return tf.IndexedSlices(gradient, tf.range(tf.shape(gradient)[0]), tf.shape(gradient))


def loss_with_gradients(value: tf.Tensor, params: Sequence[tf.Variable], grads: Sequence[Gradient]) -> tf.Tensor:
    """A loss that equals `value`, and whose gradients are `grads`, however they are asked for."""
    zero = tf.zeros((), value.dtype)
    pairs = [[tf.convert_to_tensor(param), *_parts(g)] for param, g in zip(params, grads, strict=True)]
    # tf.custom_gradient would search all variables of the graph for each weight.
    with tf.compat.v1.get_default_graph().gradient_override_map({"IdentityN": "LegacyOptGiven"}):
        return tf.add_n([value, *(tf.identity_n([zero, *pair])[0] for pair in pairs)])


def rate_of(optimizer: Any) -> Any:
    """The optimizer's learning rate under either name, or None."""
    rates = (getattr(optimizer, name, None) for name in _RATE_NAMES)
    return next((rate for rate in rates if rate is not None), None)


class TracedStep:
    """One step of a `get_updates` optimizer, as a function on eager variables.

    A sparse gradient stays sparse, since many optimizers have another rule for one. An OptimizerV2 is traced
    again for each form of gradients. `get_updates` makes the state, so it runs once, with rows for each Embedding.

    Attributes:
        optimizer: The old optimizer.
        state: Its `weights`, then every other variable that the step uses.
        unsaved: State that steers training, yet is not among its `weights`.
        rates: The variables that hold its learning rate.
        reads_loss: Whether the step depends on the value of the loss.
    """

    def __init__(self, make_optimizer: Callable[[], Any], params: Sequence[tf.Variable]) -> None:
        self.params = list(params)
        self._late_values: list[tuple[tf.Variable, tf.Tensor]] = []
        self._created: list[tf.Variable] = []  # The graph forgets those that the optimizer keeps no reference to.
        self._takes_rows = [_short_name(param) == "embeddings" for param in params]
        try:
            traced = self._trace(make_optimizer)
        except (TypeError, ValueError, AttributeError):
            if not any(self._takes_rows):
                raise
            # It could never train an Embedding, as with `0.1 * g`. So there is no sparse rule to keep.
            self._takes_rows, self._late_values = [False] * len(params), []
            traced = self._trace(make_optimizer)
        for variable, value in self._late_values:
            variable.assign(traced.prune([], value)())
        ops = ordering.ancestors([traced.outputs[0].op])
        self._refuse_python_state(traced, ops)
        self._function = traced.prune(traced.inputs[: 1 + len(params) + sum(self._takes_rows)], traced.outputs[0].op)
        self._find_state(traced.graph, ops)
        self.reads_loss = traced.inputs[0].op in ops
        self._apply_v2 = tf.function(self._apply_as_given, reduce_retracing=True)

    def __call__(self, grads: Sequence[Gradient | None], loss: tf.Tensor | float = 0.0) -> None:
        if _is_v2(self.optimizer) and any(g is None or isinstance(g, tf.IndexedSlices) for g in grads):
            self._apply_v2(list(grads))
            return
        inputs = []
        for g, param, takes_rows in zip(grads, self.params, self._takes_rows, strict=True):
            gradient = tf.zeros(param.shape, param.dtype) if g is None else g
            inputs += _parts(_as_rows(gradient) if takes_rows else tf.convert_to_tensor(gradient))
        self._function(tf.cast(loss, tf.float32), *inputs)

    def _apply_as_given(self, grads: list[Gradient | None]) -> None:
        pairs = [(g, param) for g, param in zip(grads, self.params, strict=True) if g is not None]
        if not tf_private.has_sparse_step(self.optimizer):
            pairs = [(tf.convert_to_tensor(g), param) for g, param in pairs]
        self.optimizer.apply_gradients(pairs)

    def _specs(self) -> list[tf.TensorSpec]:
        specs = [tf.TensorSpec(())]
        for param, takes_rows in zip(self.params, self._takes_rows, strict=True):
            if takes_rows:
                specs += [tf.TensorSpec((None, *param.shape[1:]), param.dtype), tf.TensorSpec((None,), tf.int32)]
            else:
                specs.append(tf.TensorSpec(param.shape, param.dtype))
        return specs

    def _gradients(self, inputs: Iterator[tf.Tensor]) -> list[Gradient]:
        return [
            tf.IndexedSlices(next(inputs), next(inputs), tf.constant(tuple(param.shape)))
            if takes_rows
            else next(inputs)
            for param, takes_rows in zip(self.params, self._takes_rows, strict=True)
        ]

    def _trace(self, make_optimizer: Callable[[], Any], *, again: bool = False) -> Any:
        def step(loss: tf.Tensor, *inputs: tf.Tensor) -> tf.Tensor:
            with tf.variable_creator_scope(self._create_eagerly):
                optimizer = make_optimizer()
                if not again:
                    self.optimizer = optimizer
                    _make_rate_a_variable(optimizer)
                    self._numbers_before = _numbers(optimizer)
                updates = self._updates(optimizer, loss, self._gradients(iter(inputs)))
                if not again:
                    self._listed = list(getattr(optimizer, "weights", ()))
                    self._rate = rate_of(optimizer)
            with tf.control_dependencies([ordering.as_operation(update) for update in updates]):
                return tf.identity(0.0)

        # Unlike tf.function, wrap_function does not force reads and writes into program order.
        return tf.compat.v1.wrap_function(step, self._specs())

    def _updates(self, optimizer: Any, loss: tf.Tensor, grads: Sequence[Gradient]) -> list[Any]:
        if not _is_v2(optimizer):
            return list(
                optimizer.get_updates(loss=loss_with_gradients(loss, self.params, grads), params=list(self.params))
            )
        # An OptimizerV2 may count on the program order that tf.function gives.
        tf_private.create_slots(optimizer, self.params)
        tf_private.let_steps_return_nothing(optimizer)

        @tf.function
        def apply() -> tf.Tensor:
            optimizer.apply_gradients(list(zip(map(tf.convert_to_tensor, grads), self.params, strict=True)))
            return tf.constant(0.0)

        return [apply()]

    def _create_eagerly(self, _: Any, **kwargs: Any) -> tf.Variable:
        value = kwargs["initial_value"]
        value = value() if callable(value) else value
        late = value if tf.is_symbolic_tensor(value) else None
        name = tf.compat.v1.get_default_graph().unique_name(kwargs.get("name") or "Variable")
        with tf.init_scope(), tf.name_scope(""):
            if late is not None:
                value = tf.zeros(late.shape, late.dtype)
            variable = tf_private.plain_variable(value, kwargs.get("dtype"), name)
        self._created.append(variable)
        if late is not None:
            self._late_values.append((variable, late))
        return variable

    def _refuse_python_state(self, traced: Any, ops: list[tf.Operation]) -> None:
        name = type(self.optimizer).__name__
        if any(op.type in _PYTHON_OPS for op in ops):
            raise MigrationError(
                f"{name} calls back into Python during a step (py_func), where its state cannot be saved.",
                "Keep that state in `K.variable`s, or run it under `legacy_opt.graph_mode()`.",
            )
        changed = [
            key for key, value in _numbers(self.optimizer).items() if self._numbers_before.get(key, value) != value
        ]
        if changed and _constants(self._trace(lambda: copy.copy(self.optimizer), again=True)) != _constants(traced):
            raise MigrationError(
                f"{name} keeps `{changed[0]}` in Python and computes with it, so a traced step would freeze it.",
                "Make it a `K.variable`, and advance it with `K.update_add`.",
            )

    def _find_state(self, graph: Any, ops: list[tf.Operation]) -> None:
        owners = {id(variable.handle): variable for variable in graph.variables}
        by_handle = {inner.op: owners[id(outer)] for outer, inner in graph.captures if id(outer) in owners}
        used = uses.accesses(ops)
        params = {id(param.handle) for param in self.params}
        touched = {op: v for op, v in by_handle.items() if op in used and id(v.handle) not in params}
        listed = {id(variable) for variable in self._listed}
        unlisted = {op: v for op, v in touched.items() if id(v) not in listed}
        self.state = list({id(v): v for v in [*self._listed, *unlisted.values()]}.values())
        steering = _steering([op for op, v in by_handle.items() if id(v.handle) in params], used)
        self.rates = [v for v in touched.values() if v is self._rate] or [
            v for op, v in unlisted.items() if not used[op].writes and _short_name(v) in _RATE_NAMES
        ]
        self.unsaved = [v for op, v in unlisted.items() if used[op].writes and op in steering and v is not self._rate]


def _is_v2(optimizer: object) -> bool:
    return isinstance(optimizer, tf_keras.optimizers.legacy.Optimizer)


def _short_name(variable: tf.Variable) -> str:
    return str(variable.name).rpartition("/")[2].partition(":")[0]


def _make_rate_a_variable(optimizer: Any) -> None:
    """Let callbacks reach a rate that the optimizer kept as a plain number."""
    for name in _RATE_NAMES:
        if isinstance(vars(optimizer).get(name), float):
            vars(optimizer)[name] = tf.Variable(vars(optimizer)[name], name=name)


def _numbers(optimizer: Any) -> dict[str, Real]:
    return {k: v for k, v in vars(optimizer).items() if isinstance(v, Real) and not isinstance(v, bool)}


def _constants(traced: Any) -> list[bytes]:
    ops = ordering.ancestors([traced.outputs[0].op])
    return [np.asarray(tf.get_static_value(op.outputs[0])).tobytes() for op in ops if op.type == "Const"]


def _steering(params: list[tf.Operation], used: dict[tf.Operation, uses.Accesses]) -> set[tf.Operation]:
    """All that the new weights depend on, now or through state in a later step."""
    seen, pending = set(), list(params)
    while pending:
        op = pending.pop()
        if op not in seen:
            seen.add(op)
            pending.extend(tensor.op for tensor in op.inputs)
            pending.extend(used[op].writes if op in used else ())
    return seen
