"""Looks into an optimizer of either side: what it wraps, its counters, and the gradients that reach it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import keras
import tensorflow as tf
import tf_keras

from legacy_opt.files.weights.weight import Weight

OldOptimizer: TypeAlias = tf_keras.optimizers.legacy.Optimizer
"""It stands for the optimizers of every generation, which have no common base."""
_Optimizer: TypeAlias = keras.Optimizer | OldOptimizer
_Variable: TypeAlias = keras.Variable | tf.Variable


class Sparsity:
    """Which variables got a sparse gradient in real training. A penalty on a table makes its gradient dense."""

    def __init__(self) -> None:
        self._seen: dict[int, bool] = {}

    def read_graph(self, loss: tf.Tensor, variables: Sequence[tf.Variable]) -> None:
        """A gradient is sparse if the loss only gathers from its variable. Building it again to look is slow."""
        used, pending = {loss.op}, [loss.op]
        while pending:
            found = {tensor.op for tensor in pending.pop().inputs} - used
            used |= found
            pending += found
        for variable in variables:
            if readers := {op.type for op in variable.handle.consumers() if op in used}:
                self._seen[id(variable)] = readers == {"ResourceGather"}

    @contextmanager
    def watching(self, optimizer: _Optimizer) -> Iterator[None]:
        def apply_gradients(pairs: Iterable[tuple[object, _Variable]], *args: object, **kwargs: object) -> object:
            pairs = list(pairs)
            self._seen |= {id(var): isinstance(grad, tf.IndexedSlices) for grad, var in pairs if grad is not None}
            return original(pairs, *args, **kwargs)

        original = optimizer.apply_gradients
        vars(optimizer)["apply_gradients"] = tf.autograph.experimental.do_not_convert(apply_gradients)
        try:
            yield
        finally:
            del vars(optimizer)["apply_gradients"]

    def of(self, weights: Sequence[Weight], variables: Sequence[_Variable]) -> list[bool]:
        """Where no gradient was seen, that of an Embedding counts as sparse."""
        return [self._seen.get(id(var), weight.is_table) for weight, var in zip(weights, variables, strict=True)]
