"""Sizes to try for the axes that a model's inputs leave open."""

import math
from collections.abc import Iterator, Sequence

from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.config.tree import Model
from legacy_opt.files.limits import count_values

_USUAL_SIZES = {2: (7, 32, 128), 3: (7, 32, 128, 1024), 4: (32, 64, 128, 224, 299)}
_MOST_NAMED_SIZES = 40
_LARGEST_NAMED_SIZE = 4096
_LARGEST_SAMPLE = 2**20


def sample_shapes(model: Model, specs: Sequence[InputSpec]) -> Iterator[list[list[int]]]:
    """The shape of a sample of each input: with ever larger usual sizes, and then with those that layers ask for."""
    usual = [_USUAL_SIZES.get(len(shape), _USUAL_SIZES[4]) for shape, _ in specs]
    is_open = any(None in shape[1:] for shape, _ in specs)
    for attempt in range(max(map(len, usual)) if is_open else 1):
        yield _filled(specs, [sizes[min(attempt, len(sizes) - 1)] for sizes in usual])
    for size in _named_sizes(model)[:_MOST_NAMED_SIZES] if is_open else ():
        shapes = _filled(specs, [size] * len(specs))
        if sum(map(count_values, shapes)) <= _LARGEST_SAMPLE:
            yield shapes


def _filled(specs: Sequence[InputSpec], sizes: Sequence[int]) -> list[list[int]]:
    return [[known or size for known in shape[1:]] for (shape, _), size in zip(specs, sizes, strict=True)]


def _named_sizes(model: Model) -> list[int]:
    """A layer further in can fix a length: the input of a nested model does, and so does a Reshape."""
    declared, divisors = [], []
    for layer in model.walk():
        target = layer.settings.get("target_shape") if layer.kind == "Reshape" else None
        sizes = [size for size in target or (layer.input_shape or ())[1:] if isinstance(size, int) and size > 0]
        declared += [size for size in sizes if size <= _LARGEST_NAMED_SIZE]
        if target:
            total = math.prod(sizes)
            divisors += [size for size in range(1, _LARGEST_NAMED_SIZE + 1) if total % size == 0]
    return list(dict.fromkeys(declared + divisors))
