"""The updates of the user's layers, which in a graph were operations that only a training step ran."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeGuard

import tensorflow as tf
from tf_keras.layers import Layer

from legacy_opt import running_release, tf_private
from legacy_opt.backend import K
from legacy_opt.files import changes

_Pair = tuple[tf.Variable, tf.Tensor]
_pairs: ContextVar[list[_Pair] | None] = ContextVar("pairs", default=None)


def only_in_training_steps(name: str) -> Callable[..., tf.Tensor]:
    """The function `name` of `K`, which eager execution would otherwise run in every call."""
    today = getattr(K, name)

    @tf_private.without_autograph
    @functools.wraps(today)
    def update(x: tf.Variable, *args: object, **kwargs: object) -> tf.Tensor:
        origin, call = running_release.running(), tf_private.current_call()
        is_in_a_graph = not tf.compat.v1.executing_eagerly_outside_functions()
        if is_in_a_graph or not origin or origin.has(changes.EAGER_EXECUTION) or not call.in_call:
            return today(x, *args, **kwargs)
        is_live = not call.frozen or origin.has(changes.FROZEN_BATCHNORM_UPDATES)
        runs = call.layer.stateful or (call.training is True and is_live)
        return today(x, *args, **kwargs) if runs else tf.identity(x)

    return update


def _is_a_pair(update: object) -> TypeGuard[_Pair]:
    return isinstance(update, tuple) and len(update) == 2 and isinstance(update[0], tf.Variable)


def without_pairs(updates: object) -> list[object]:
    """Standalone Keras also took a variable and its new value. Such a pair waits for the end of the `call`."""
    given = list(updates) if isinstance(updates, list) else [updates]
    if (waiting := _pairs.get()) is None:
        return given
    waiting += filter(_is_a_pair, given)
    return [update for update in given if not _is_a_pair(update)]


def assigning_pairs(original: Callable[..., object]) -> Callable[..., object]:
    """The `call` of a layer, whose outputs are computed from the values before its pairs."""

    @tf_private.without_autograph
    @functools.wraps(original)
    def call(self: Layer, *args: object, **kwargs: object) -> object:
        pairs: list[_Pair] = []
        token = _pairs.set(pairs)
        try:
            outputs = original(self, *args, **kwargs)
        finally:
            _pairs.reset(token)
        with tf.control_dependencies([y for y in tf.nest.flatten(outputs) if tf.is_tensor(y)]):
            self.add_update([only_in_training_steps("update")(variable, new) for variable, new in pairs])
        return outputs

    call.__signature__ = inspect.signature(original)  # type: ignore[attr-defined]  # Keras looks for `mask` in it.
    return call
