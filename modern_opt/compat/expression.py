import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from modern_opt.compat.operations import OPERATIONS
from modern_opt.compat.operations.python import like
from modern_opt.compat.operations.shapes import as_shape
from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor

FIXED_DRAW = 0.37
"""What every standard random draw yields while `fixed_noise` is set."""


def _normal(
    draw: Callable[..., Tensor],
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = None,
    seed: Any = None,
    std: Any = None,
) -> Tensor:
    noise = draw(keras.random.normal, shape, dtype)
    return like(mean, noise) + like(stddev if std is None else std, noise) * noise


def _uniform(
    draw: Callable[..., Tensor], shape: Any, minval: Any = 0.0, maxval: Any = None, dtype: Any = None, seed: Any = None
) -> Tensor:
    noise = draw(keras.random.uniform, shape, dtype)
    low, high = like(minval, noise), like(1.0 if maxval is None else maxval, noise)
    return low + (high - low) * noise


RANDOM_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "K.random_normal": _normal,
    "tf.random.normal": _normal,
    "K.random_uniform": _uniform,
    "tf.random.uniform": _uniform,
}


@register
class Expression(keras.layers.Layer):
    """The mathematics of a Lambda layer or of a TensorFlow op, held as data.

    It calls only the functions of a fixed table, so it loads in safe mode.

    Args:
        steps: JSON: `{"steps": [[name, args, kwargs], ...], "result": value}`. In a
            value, `{"step": n}` is an earlier result. The step `input` yields the
            layer's inputs.
        source: The same as Python, for people to read. It is never run.
        masks_from: For an expression that returns its inputs as they are, whose mask each output
            keeps: None for that of the only input, or a place in a list of inputs.
        keep_logits: For one that ends in a softmax or sigmoid, or hands one on, let a cross-entropy go back to
            its logits.
        known_sizes: The sizes of the result to build the next layers for, where they cannot be inferred.
    """

    def __init__(
        self,
        steps: str,
        source: str = "",
        masks_from: Sequence[int | None] = (),
        keep_logits: bool = False,
        known_sizes: Sequence[int | None] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.steps = steps
        self.source = source
        self.masks_from = tuple(masks_from)
        self.keep_logits = keep_logits
        self.known_sizes = tuple(known_sizes)
        self.fixed_noise = False
        names = {name for name, _, _ in json.loads(steps)["steps"]}
        if unknown := names - {"input", *OPERATIONS, *RANDOM_OPERATIONS}:
            raise ValueError(
                f"Expression {self.name!r} calls {sorted(unknown)}, which this modern_opt lacks. Upgrade it."
            )
        if names & RANDOM_OPERATIONS.keys():
            self.seed_generator = keras.random.SeedGenerator()

    def _draw(self, distribution: Callable[..., Tensor], shape: Any, dtype: Any) -> Tensor:
        if self.fixed_noise:
            return ops.full(as_shape(shape), FIXED_DRAW, dtype or self.compute_dtype)
        return distribution(as_shape(shape), dtype=dtype or self.compute_dtype, seed=self.seed_generator)

    def call(self, inputs: Any) -> Any:
        program = json.loads(self.steps)
        table = OPERATIONS | {name: functools.partial(f, self._draw) for name, f in RANDOM_OPERATIONS.items()}
        results: list[Any] = []
        for name, args, kwargs in program["steps"]:
            args, kwargs = _decode(args, results), {key: _decode(value, results) for key, value in kwargs.items()}
            try:
                results.append(inputs if name == "input" else table[name](*args, **kwargs))
            except (ArithmeticError, AttributeError, LookupError, TypeError) as error:  # The file chose the arguments.
                raise ValueError(f"{name} fails on its arguments: {error}") from error
        result = _decode(program["result"], results)
        return result if self.keep_logits else _as_output(result)

    def compute_output_spec(self, *args: object, **kwargs: object) -> object:
        spec = super().compute_output_spec(*args, **kwargs)
        if not isinstance(spec, keras.KerasTensor) or len(spec.shape) != len(self.known_sizes):
            return spec
        shape = [size if own is None else own for own, size in zip(spec.shape, self.known_sizes, strict=True)]
        return keras.KerasTensor(shape, spec.dtype)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> list[Tensor | None] | None:
        if not self.masks_from or previous_mask is None:
            return None
        if not isinstance(inputs, list | tuple):  # A number then picks a sample, which is a new tensor.
            return (
                None if any(place is not None for place in self.masks_from) else [previous_mask] * len(self.masks_from)
            )
        return keras.tree.flatten(
            [previous_mask if place is None else previous_mask[place] for place in self.masks_from]
        )

    def get_config(self) -> dict[str, Any]:
        masks = {"masks_from": self.masks_from} if self.masks_from else {}
        logits = {"keep_logits": True} if self.keep_logits else {}
        sizes = {"known_sizes": self.known_sizes} if self.known_sizes else {}
        return {**super().get_config(), "steps": self.steps, "source": self.source, **masks, **logits, **sizes}


def _decode(value: Any, results: list[Any]) -> Any:
    if isinstance(value, list):
        return [_decode(item, results) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "dict":
        return {key: _decode(item, results) for key, item in content.items()}
    return results[content] if kind == "step" else slice(*_decode(content, results)) if kind == "slice" else Ellipsis


def _as_output(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_output(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and any(
        isinstance(item, list | tuple) or len(getattr(item, "shape", ())) for item in value
    ):
        return [_as_output(item) for item in value]
    # A new tensor, so that neither a mask nor cached logits pass through an identity.
    return ops.copy(like(value, None))
