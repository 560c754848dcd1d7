"""Guards the weights of the layers that a conversion makes. No other layer of the process is touched."""

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras

from legacy_opt.files.limits import WeightBudget
from migration import keras_private


class Allocation:
    """Weights start at zero, which saves drawing them, and are refused if the file cannot fill them."""

    def __init__(self, budget: WeightBudget) -> None:
        self._budget = budget
        self._replaced: list[tuple[keras.Layer, str, object]] = []

    def guard(self, layer: keras.Layer) -> None:
        """Call this on a layer before it is built."""
        for part in keras_private.all_layers(layer):
            if not part.built and "add_weight" not in vars(part):
                self._replace(part, "add_weight", functools.partial(self._add_weight, part))
                if isinstance(part, keras.layers.MultiHeadAttention):
                    self._guard_attention(part)

    def _replace(self, layer: keras.Layer, name: str, method: object) -> None:
        self._replaced.append((layer, name, vars(layer).get(name)))
        vars(layer)[name] = method

    def _add_weight(
        self,
        layer: keras.Layer,
        shape: Sequence[int] | None = None,
        initializer: object = None,
        *args: Any,
        **kwargs: Any,
    ) -> keras.Variable:
        self._budget.spend([size or 0 for size in shape or ()])  # Keras refuses an open size itself.
        return type(layer).add_weight(layer, shape, "zeros", *args, **kwargs)

    def _guard_attention(self, layer: keras.layers.MultiHeadAttention) -> None:
        """Its weights are in layers that it makes while it is built."""
        build = layer.build

        @functools.wraps(build)
        def guarded(**shapes: Sequence[int | None] | None) -> None:
            widths = [shape[-1] or 1 for shape in shapes.values() if shape]
            for width in (*widths, math.prod(layer.get_config()["output_shape"] or ())):
                self._budget.check((width, layer.num_heads, min(layer.key_dim, layer.value_dim)))
            build(**shapes)

        self._replace(layer, "build", guarded)

    def release(self) -> None:
        for layer, name, before in reversed(self._replaced):
            if before is None:
                del vars(layer)[name]
            else:
                vars(layer)[name] = before
        self._replaced.clear()


@contextmanager
def allocation_for(stored_sizes: Sequence[int]) -> Iterator[Allocation]:
    allocation = Allocation(WeightBudget(stored_sizes))
    try:
        yield allocation
    finally:
        allocation.release()
