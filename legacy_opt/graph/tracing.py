"""Runs a `get_updates` optimizer outside graph mode, on gradients that it is given."""

import copy
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.graph import ordering

_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}
_RATE_NAMES = ("learning_rate", "lr")


@tf.RegisterGradient("LegacyOptGiven")
def _given_gradient(op: tf.Operation, upstream: tf.Tensor, *_: Any) -> list[tf.Tensor | None]:
    gradient = op.inputs[2]
    return [None, gradient * tf.cast(upstream, gradient.dtype), None]


def loss_with_gradients(value: tf.Tensor, params: Sequence[tf.Variable], grads: Sequence[tf.Tensor]) -> tf.Tensor:
    """A loss that equals `value`, and whose gradients are `grads`, however they are asked for."""
    zero = tf.zeros((), value.dtype)
    pairs = [list(map(tf.convert_to_tensor, pair)) for pair in zip(params, grads, strict=True)]
    # tf.custom_gradient would search all variables of the graph for each weight.
    with tf.compat.v1.get_default_graph().gradient_override_map({"IdentityN": "LegacyOptGiven"}):
        return tf.add_n([value, *(tf.identity_n([zero, *pair])[0] for pair in pairs)])


def rate_of(optimizer: Any) -> Any:
    """The optimizer's learning rate under either name, or None."""
    rates = (getattr(optimizer, name, None) for name in _RATE_NAMES)
    return next((rate for rate in rates if rate is not None), None)


class TracedStep:
    """One step of a `get_updates` optimizer, as a function on eager variables.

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
        traced = self._trace(make_optimizer)
        for variable, value in self._late_values:
            variable.assign(traced.prune([], value)())
        ops = ordering.ancestors([traced.outputs[0].op])
        self._refuse_python_state(traced, ops)
        self._function = traced.prune(traced.inputs[: len(params) + 1], traced.outputs[0].op)
        self._find_state(traced.graph, ops)
        self.reads_loss = traced.inputs[0].op in ops

    def __call__(self, grads: Sequence[tf.Tensor], loss: tf.Tensor | float = 0.0) -> None:
        self._function(tf.cast(loss, tf.float32), *map(tf.convert_to_tensor, grads))

    def _trace(self, make_optimizer: Callable[[], Any], *, again: bool = False) -> Any:
        def step(loss: tf.Tensor, *grads: tf.Tensor) -> tf.Tensor:
            with tf.variable_creator_scope(self._create_eagerly):
                optimizer = make_optimizer()
                if not again:
                    self.optimizer = optimizer
                    _make_rate_a_variable(optimizer)
                    self._numbers_before = _numbers(optimizer)
                updates = self._updates(optimizer, loss, grads)
                if not again:
                    self._listed = list(getattr(optimizer, "weights", ()))
                    self._rate = rate_of(optimizer)
            with tf.control_dependencies([ordering.as_operation(update) for update in updates]):
                return tf.identity(0.0)

        specs = [tf.TensorSpec(()), *(tf.TensorSpec(param.shape, param.dtype) for param in self.params)]
        # Unlike tf.function, wrap_function does not force reads and writes into program order.
        return tf.compat.v1.wrap_function(step, specs)

    def _updates(self, optimizer: Any, loss: tf.Tensor, grads: Sequence[tf.Tensor]) -> list[Any]:
        if not isinstance(optimizer, tf_keras.optimizers.legacy.Optimizer):
            return list(
                optimizer.get_updates(loss=loss_with_gradients(loss, self.params, grads), params=list(self.params))
            )
        # An OptimizerV2 may count on the program order that tf.function gives.
        tf_private.create_slots(optimizer, self.params)

        @tf.function
        def apply() -> tf.Tensor:
            optimizer.apply_gradients(list(zip(grads, self.params, strict=True)))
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
        used = ordering.accesses(ops)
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


def _steering(params: list[tf.Operation], used: dict[tf.Operation, ordering.Accesses]) -> set[tf.Operation]:
    """All that the new weights depend on, now or through state in a later step."""
    seen, pending = set(), list(params)
    while pending:
        op = pending.pop()
        if op not in seen:
            seen.add(op)
            pending.extend(tensor.op for tensor in op.inputs)
            pending.extend(used[op].writes if op in used else ())
    return seen
