"""Runs an old optimizer of any generation outside graph mode, on gradients that it is given."""

import copy
import itertools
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
_RATE_NAMES = ("learning_rate", "lr", "_learning_rate", "_lr")
"""Subclasses of `tf.train.Optimizer` followed its own classes in the last two."""
_APPLYING = (tf_keras.optimizers.legacy.Optimizer, tf_keras.optimizers.Optimizer, tf.compat.v1.train.Optimizer)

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
    """The optimizer's learning rate under any of its names, or None."""
    rates = (getattr(optimizer, name, None) for name in _RATE_NAMES)
    return next((rate for rate in rates if rate is not None), None)


class TracedStep:
    """One step of an old optimizer, as a function on eager variables.

    A sparse gradient stays sparse, since many optimizers have another rule for one. One that applies gradients is
    traced again for each form of them. `get_updates` makes the state, so it runs once, with rows for each Embedding.

    Attributes:
        optimizer: The old optimizer.
        state: Its `weights`, then every other variable that the step uses.
        unsaved: State that steers training, yet is not among its `weights`.
        rates: The variables that hold its learning rate.
        reads_loss: Whether the step depends on the value of the loss.
        takes_rows: For each weight, whether its gradient comes as values and their rows.
        graph: The traced step, in which `done` needs `loss` and each weight's `gradient_inputs`.
    """

    def __init__(self, make_optimizer: Callable[[], Any], params: Sequence[tf.Variable]) -> None:
        self.params = list(params)
        self._created: list[tf.Variable] = []  # The graph forgets those that the optimizer keeps no reference to.
        self.takes_rows = [_short_name(param) == "embeddings" for param in params]
        try:
            traced = self._trace(make_optimizer)
        except (TypeError, ValueError, AttributeError):
            if not any(self.takes_rows):
                raise
            # It could never train an Embedding, as with `0.1 * g`. So there is no sparse rule to keep.
            self.takes_rows = [False] * len(params)
            traced = self._trace(make_optimizer)
        ops = ordering.ancestors([traced.outputs[0].op])
        self._refuse_python_state(traced, ops)
        self._function = traced.prune(traced.inputs[: 1 + len(params) + sum(self.takes_rows)], traced.outputs[0].op)
        self._find_state(traced.graph, ops)
        self.graph, self.done, self.loss, given = (
            traced.graph,
            traced.outputs[0].op,
            traced.inputs[0],
            iter(traced.inputs[1:]),
        )
        self.gradient_inputs = [list(itertools.islice(given, 1 + rows)) for rows in self.takes_rows]
        self.reads_loss = traced.inputs[0].op in ops
        self._apply = tf.function(self._apply_as_given, reduce_retracing=True)

    def __call__(self, grads: Sequence[Gradient | None], loss: tf.Tensor | float = 0.0) -> None:
        if applies_gradients(self.optimizer) and any(g is None or isinstance(g, tf.IndexedSlices) for g in grads):
            self._apply(list(grads))
            return
        inputs = []
        for g, param, takes_rows in zip(grads, self.params, self.takes_rows, strict=True):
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
        for param, takes_rows in zip(self.params, self.takes_rows, strict=True):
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
            for param, takes_rows in zip(self.params, self.takes_rows, strict=True)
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
                    self._listed = listed_by(optimizer)
                    self._rate = rate_of(optimizer)
            with tf.control_dependencies([ordering.as_operation(update) for update in updates]):
                return tf.identity(0.0)

        # Unlike tf.function, wrap_function does not force reads and writes into program order.
        return tf.compat.v1.wrap_function(step, self._specs())

    def _updates(self, optimizer: Any, loss: tf.Tensor, grads: Sequence[Gradient]) -> list[Any]:
        if not applies_gradients(optimizer):
            if frozen := _computed_in_advance(optimizer):
                raise MigrationError(
                    f"{type(optimizer).__name__} computed `{frozen[0]}` when it was made. "
                    "Outside a graph, that value would never change.",
                    "Give `migration.lift` a function that makes it, or use `legacy_opt.graph_mode()`.",
                )
            return list(
                optimizer.get_updates(loss=loss_with_gradients(loss, self.params, grads), params=list(self.params))
            )
        _create_state(optimizer, self.params)

        @tf.function  # It may count on the program order that this gives.
        def apply() -> tf.Tensor:
            # If it changes only some, the others must still belong to this graph.
            copies = [tf.identity(tf.convert_to_tensor(g)) for g in grads]
            optimizer.apply_gradients(list(zip(copies, self.params, strict=True)))
            return tf.constant(0.0)

        return [apply()]

    def _create_eagerly(self, _: Any, **kwargs: Any) -> tf.Variable:
        value = kwargs["initial_value"]
        value = value() if callable(value) else value
        value = tf_private.evaluate_in_function(value) if tf.is_symbolic_tensor(value) else value
        name = tf.compat.v1.get_default_graph().unique_name(kwargs.get("name") or "Variable")
        with tf.init_scope(), tf.name_scope(""):
            variable = tf_private.plain_variable(value, kwargs.get("dtype"), name)
        self._created.append(variable)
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
        # The graph does not list the trainable variables of a function inside it.
        owners = {id(variable.handle): variable for variable in (*graph.variables, *self._created, *self.params)}
        by_handle = {inner.op: owners[id(outer)] for outer, inner in graph.captures if id(outer) in owners}
        used = uses.accesses(ops)
        params = {id(param.handle) for param in self.params}
        touched = {op: v for op, v in by_handle.items() if op in used and id(v.handle) not in params}
        listed = {id(variable) for variable in self._listed}
        unlisted = {op: v for op, v in touched.items() if id(v) not in listed}
        self.state = list({id(v): v for v in [*self._listed, *unlisted.values()]}.values())
        steering = _steering([op for op, v in by_handle.items() if id(v.handle) in params], used)
        named = [v for op, v in unlisted.items() if not used[op].writes and _short_name(v) in _RATE_NAMES]
        self.rates = [v for v in touched.values() if v is self._rate] or _if_alike(named)
        self.unsaved = [v for op, v in unlisted.items() if used[op].writes and op in steering and v is not self._rate]


def _if_alike(rates: list[tf.Variable]) -> list[tf.Variable]:
    """A wrapper may drive optimizers with different rates, which no single learning rate can stand for."""
    with tf.init_scope():
        return rates if len({rate.numpy().tobytes() for rate in rates}) == 1 else []


def applies_gradients(optimizer: object) -> bool:
    """Whether it is of a generation that is handed gradients, and not a loss."""
    return isinstance(optimizer, _APPLYING)


def _create_state(optimizer: Any, params: list[tf.Variable]) -> None:
    if isinstance(optimizer, tf_keras.optimizers.Optimizer):
        optimizer.jit_compile = False  # It would hide the step's operations.
        with tf.init_scope():
            tf_private.build_once(optimizer, params)
    elif isinstance(optimizer, tf.compat.v1.train.Optimizer):
        tf_private.create_slots_of_tf_train(optimizer, params)
    else:
        tf_private.create_slots(optimizer, params)
        tf_private.let_steps_return_nothing(optimizer)


def listed_by(optimizer: Any) -> list[tf.Variable]:
    """The variables that an optimizer names as its state."""
    if isinstance(optimizer, tf.compat.v1.train.Optimizer):
        with tf.init_scope():
            return list(optimizer.variables())
    return list(
        optimizer.variables
        if isinstance(optimizer, tf_keras.optimizers.Optimizer)
        else getattr(optimizer, "weights", ())
    )


def chain_of(optimizer: Any) -> list[Any]:
    """An optimizer of any Keras, then each one that it wraps or drives."""
    inner = getattr(optimizer, "inner_optimizer", None) or getattr(optimizer, "optimizer", None)
    members = getattr(optimizer, "inner_optimizers", None) or ([] if inner is None else [inner])
    return [optimizer, *(part for member in members for part in chain_of(member))]


def counters_of(optimizer: Any) -> list[tf.Variable]:
    """The step counters of a Keras 2 optimizer and of those that it wraps, each once."""
    found = [getattr(part, "iterations", None) for part in chain_of(optimizer)]
    return list({id(counter): counter for counter in found if isinstance(counter, tf.Variable)}.values())


def _computed_in_advance(optimizer: Any) -> list[str]:
    """The attributes that hold the result of an eager computation, in a graph a tensor that changes with each step."""
    inner = getattr(optimizer, "optimizer", None)
    own = [
        name
        for name, value in vars(optimizer).items()
        if isinstance(value, tf.Tensor) and not tf.is_symbolic_tensor(value)
    ]
    return own + (_computed_in_advance(inner) if hasattr(inner, "get_updates") else [])


def _short_name(variable: tf.Variable) -> str:
    return str(variable.name).rpartition("/")[2].partition(":")[0]


def _make_rate_a_variable(optimizer: Any) -> None:
    """Let callbacks reach a rate that the optimizer kept as a plain number."""
    for name in _RATE_NAMES:
        if isinstance(vars(optimizer).get(name), float):
            vars(optimizer)[name] = tf.Variable(vars(optimizer)[name], name=name.lstrip("_"))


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
