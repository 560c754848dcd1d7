"""The base class of `get_updates` optimizers."""

import functools
import inspect
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import tensorflow as tf

from legacy_opt import tf_private
from legacy_opt.backend import K
from legacy_opt.errors import MigrationError
from legacy_opt.graph import ordering

_building_updates: ContextVar[bool] = ContextVar("building_updates", default=False)
_OTHER_NAME = {"lr": "learning_rate", "learning_rate": "lr"}


def clip_norm(g: Any, c: float, n: tf.Tensor) -> Any:
    """Scale the gradient `g` by `c / n`, if the norm `n` has reached the limit `c`."""
    return g if c <= 0 else tf.scalar_mul(c / tf.maximum(n, c), g)


def repeatable(get_updates: Callable[..., Any]) -> Callable[..., Any]:
    """`get_updates`, with its reads and writes put in order."""

    @functools.wraps(get_updates)
    def outermost(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _building_updates.get():  # A wrapper is asking, and expects the raw list.
            return get_updates(self, *args, **kwargs)
        if tf.executing_eagerly():
            raise MigrationError(
                f"{type(self).__name__}.get_updates builds a TF1 graph, but TensorFlow is running eagerly.",
                "Make the model and the optimizer inside `with legacy_opt.graph_mode():`, "
                "or use `migration.lift` to train a Keras 3 model with it.",
            )
        token = _building_updates.set(True)
        try:
            updates = get_updates(self, *args, **kwargs)
        finally:
            _building_updates.reset(token)
        loss = kwargs.get("loss", next(filter(tf.is_symbolic_tensor, args), None))
        updates = updates if isinstance(updates, list) else list(updates)
        updates[:] = ordering.in_order(updates, [loss])
        return updates

    return outermost


def with_either_signature(get_updates: Callable[..., Any]) -> Callable[..., Any]:
    """Before Keras 2.0.7, it was `(params, constraints, loss)`. A class in one form takes calls in both."""
    takes_constraints = "constraints" in inspect.signature(get_updates).parameters

    @functools.wraps(get_updates)
    def call(self: object, *args: Any, **kwargs: Any) -> Any:
        is_early = len(args) == 3 or "constraints" in kwargs
        if is_early == takes_constraints:
            return get_updates(self, *args, **kwargs)
        names = ("params", "constraints", "loss") if is_early else ("loss", "params")
        given = dict(zip(names, args, strict=False)) | kwargs
        loss, params = given["loss"], given["params"]
        if is_early:
            return get_updates(self, loss=loss, params=params)
        return get_updates(self, params, {p: p.constraint for p in params if p.constraint}, loss)

    return call


class Optimizer(tf_private.V1Optimizer):
    """Keras 2.2's optimizer interface. Subclasses implement `get_updates(loss, params)`.

    The steps of every subclass are repeatable: a read sees the value from before
    the step, unless the subclass's own dependencies put it after a write.

    Args:
        **kwargs: `clipnorm`, a limit on the norm of all gradients together, and
            `clipvalue`, which applies second.
    """

    clips_each_tensor = False
    """Whether `clipnorm` limits each gradient alone, as it did in tf.keras."""
    sums_rows_before: tuple[str, ...] = ("clipvalue",)
    """The limits that see a sparse gradient with its repeated rows summed. TensorFlow's release decided that."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.get_updates = repeatable(with_either_signature(cls.get_updates))  # type: ignore[method-assign]

    def __init__(self, **kwargs: Any) -> None:
        for key in kwargs.keys() - {"clipnorm", "clipvalue"}:
            raise TypeError(f"{type(self).__name__} has no argument {key!r}.")
        self.__dict__.update({key: value for key, value in kwargs.items() if value is not None})
        self.__dict__.update(updates=[], weights=[])  # Some subclasses make these read-only properties.

    def __getattr__(self, name: str) -> Any:
        if name in _OTHER_NAME:  # Keras 2.3 renamed the rate, and callbacks use either name.
            return object.__getattribute__(self, _OTHER_NAME[name])
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        raise NotImplementedError(f"{type(self).__name__} must implement get_updates(loss, params).")

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        """As Keras's, which read the whole state first, only to learn its shapes."""
        if len(weights) != len(self.weights):
            raise ValueError(f"{type(self).__name__} has {len(self.weights)} weights. Received: {len(weights)}")
        for variable, value in zip(self.weights, weights, strict=True):
            if not variable.shape.is_compatible_with(np.shape(value)):
                raise ValueError(f"{variable.name} has the shape {variable.shape}. Received: {np.shape(value)}")
        tf_private.assign_all(list(zip(self.weights, weights, strict=True)))

    def get_gradients(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads = list(K.gradients(loss, list(params))) if params else []
        for param, gradient in zip(params, grads, strict=True):
            if gradient is None:
                raise ValueError(f"The loss has no gradient with respect to {param.name}.")
        limits = vars(self)
        if grads and limits.get("clipnorm", 0) > 0:
            if self.clips_each_tensor:
                grads = [tf.clip_by_norm(g, self.clipnorm) for g in self._as_seen_by("clipnorm", grads)]
            else:
                norm = tf.sqrt(tf.add_n([tf.reduce_sum(tf.square(tf.convert_to_tensor(g))) for g in grads]))
                grads = [clip_norm(g, self.clipnorm, norm) for g in grads]
        if limits.get("clipvalue", 0) > 0:
            limit = self.clipvalue
            grads = [tf.clip_by_value(g, -limit, limit) for g in self._as_seen_by("clipvalue", grads)]
        return grads

    def _as_seen_by(self, limit: str, grads: list[tf.Tensor]) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(g) for g in grads] if limit in self.sums_rows_before else grads
