"""Runs a recovered Lambda expression on the real functions of TensorFlow and Keras 2."""

import functools
import json
import math
import operator
from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import old_functions, tf_private
from legacy_opt.errors import first_line
from legacy_opt.files import limits
from legacy_opt.files.config.functions import arguments_of
from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.expressions import allowed
from legacy_opt.loading.declared_sizes import with_sizes

fixed_draw: ContextVar[float | None] = ContextVar("fixed_draw", default=None)
"""While set, layers that are built take this value for every standard random draw."""

_OPERATORS = "add sub mul truediv floordiv mod pow matmul lt le eq ne gt ge neg invert".split()


def _is_integer(value: Any) -> bool:
    return value.dtype.is_integer if tf.is_tensor(value) else isinstance(value, int)


def _bounded(name: str) -> Callable[[Any, Any], Any]:
    """Python would compute `9 ** 9 ** 9` or `[0] * 10 ** 12`, whatever it costs."""

    def apply(x: Any, y: Any) -> Any:
        if isinstance(x, int) and isinstance(y, int) and (abs(x) > 2**31 or abs(y) > (8 if name == "pow" else 2**31)):
            x = float(x)
        for items, other in ((x, y), (y, x)):
            if isinstance(items, list | tuple | str) and isinstance(other, int | list | tuple | str):
                limits.enforce(len(items) * (other if isinstance(other, int) else 2), 20_000, "items in a sequence")
        return getattr(operator, name)(x, y)

    return apply


def _pool2d(x: tf.Tensor, *args: object, **kwargs: object) -> tf.Tensor:
    """Its sizes must be tuples, and JSON has none."""

    def restored(value: object) -> object:
        return tuple(value) if isinstance(value, list) else value

    return tf_private.backend.pool2d(x, *map(restored, args), **{key: restored(kwargs[key]) for key in kwargs})


def _tile(x: tf.Tensor, n: int | list[int | tf.Tensor] | tf.Tensor) -> tf.Tensor:
    """Keras 2.3, and any on Theano, left the first axes alone if `n` was short."""
    times = [n] if isinstance(n, int) else n
    return tf.tile(x, [1] * (x.shape.rank - len(times)) + list(times) if isinstance(times, list | tuple) else times)


_SPECIAL: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in _OPERATORS},
    **{name: _bounded(name) for name in ("add", "mul", "pow")},
    **{function.__name__: function for function in (abs, float, int, len, list, max, min, sum, tuple)},
    "and": operator.and_,
    "or": operator.or_,
    "div": lambda x, y: x // y if _is_integer(x) and _is_integer(y) else x / y,
    "getitem": lambda x, index: x[tuple(index) if isinstance(index, list) else index],
    "K.int_shape": lambda x: x.shape.as_list(),
    "K.logsumexp": tf.reduce_logsumexp,
    "K.pool2d": _pool2d,
    "K.tile": _tile,
    "K.resize_images": old_functions.resize_by_factor,
    "K.v2.resize_images": tf_private.backend.resize_images,
    "K.v1.batch_dot": old_functions.batch_dot_by_matmul,
    "K.theano.max": old_functions.max_for_each_tie,
    "K.theano.min": old_functions.min_for_each_tie,
    "K.v1.switch": old_functions.switch_by_rows,
    "K.cast_to_floatx": lambda x: tf.cast(x, "float32"),
    "tf.matmul": tf.matmul,
    "tf.matrix_transpose": tf.linalg.matrix_transpose,
    "tf.v1.image.per_image_standardization": old_functions.standardize_in_own_dtype,
    "tf.v1.where": tf.compat.v1.where,
    "tf.v1.image.resize_images": tf.compat.v1.image.resize,
}


def function_named(name: str) -> Callable[..., Any]:
    if name in _SPECIAL:
        return _SPECIAL[name]
    if name not in allowed.FUNCTIONS:
        raise ValueError(f"{name} is not among the allowed functions.")
    root, *path = name.split(".")
    module = {"K": tf_private.backend, "np": np, "math": math, "tf": tf if hasattr(tf, path[0]) else tf.math}[root]
    return functools.reduce(getattr, path, module)


def _fixed(name: str, draw: float, shape: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
    keys = ("mean", "stddev") if name.endswith("normal") else ("minval", "maxval")
    given = dict(zip(keys, args, strict=False)) | kwargs
    low, high = given.get(keys[0], 0.0), given.get(keys[1], given.get("std"))
    high = 1.0 if high is None else high
    return low + (high if name.endswith("normal") else high - low) * tf.fill(shape, draw)


def evaluate(steps: str, inputs: Any, draw: float | None = None) -> Any:
    return tf.nest.map_structure(tf.convert_to_tensor, run_steps(steps, inputs, draw))


def run_steps(
    steps: str, inputs: Any, draw: float | None = None, find: Callable[[str], Callable[..., Any]] = function_named
) -> Any:
    program = json.loads(steps)
    results: list[Any] = []

    def decode(value: Any) -> Any:
        match value:
            case list():
                return [decode(item) for item in value]
            case {"step": index}:
                return results[index]
            case {"slice": parts}:
                return slice(*decode(parts))
            case {"dict": items}:
                return {key: decode(item) for key, item in items.items()}
            case {"ellipsis": _}:
                return Ellipsis
        return value

    for name, args, kwargs in program["steps"]:
        if name == "input":
            results.append(inputs)
            continue
        function = find(name) if draw is None or name not in allowed.RANDOM else functools.partial(_fixed, name, draw)
        try:
            result = function(*decode(args), **decode({"dict": kwargs}))
        except (ArithmeticError, AttributeError, LookupError, TypeError) as error:  # The file chose the arguments.
            raise ValueError(f"{name} fails on its arguments: {first_line(error)}") from error
        results.append(result.item() if isinstance(result, np.generic) else result)
    return decode(program["result"])


def _call_with(function: Callable[..., Any], inputs: Any, arguments: dict[str, object]) -> Any:
    """Most releases stored an array as a list. Where the function fails on lists of numbers, they were arrays."""
    numbers = {
        key: value
        for key, value in arguments.items()
        if isinstance(value, list) and all(isinstance(item, int | float) for item in tf.nest.flatten(value))
    }
    try:
        return function(inputs, **arguments)
    except (AttributeError, TypeError):
        if not numbers:
            raise
    return function(inputs, **arguments | {key: np.array(value) for key, value in numbers.items()})


def handing_on(places: Sequence[int | None]) -> Callable[..., object] | None:
    """The `mask=` of a Lambda whose outputs get the masks at these places. None stands for all that came."""

    def masks_of(inputs: object, masks: list[tf.Tensor | None] | None) -> object:
        found = [masks if place is None or masks is None else masks[place] for place in places]
        return found if len(found) > 1 else found[0]

    return masks_of if places else None


class Lambda(tf_keras.layers.Layer):
    """A Lambda layer whose function is an expression, or the user's own. It saves as it was saved.

    The user's function gets those of `mask` and `training` that are in `from_keras`.
    With `keeps_masks`, an input that the function returns as it is keeps its mask.
    With `keeps_logits`, `K.softmax` and `K.sigmoid` in an expression leave their logits on its result.
    `known_sizes` stand in for those of the result that TensorFlow cannot infer.
    """

    def __init__(
        self,
        saved: dict[str, Any],
        steps: str | None = None,
        function: Callable[..., Any] | None = None,
        *,
        mask_function: Callable[..., object] | None = None,
        from_keras: Collection[str] = (),
        keeps_masks: bool = False,
        keeps_logits: bool = True,
        known_sizes: Shape | None = None,
    ) -> None:
        super().__init__(
            **{key: saved[key] for key in ("name", "trainable", "dtype", "batch_input_shape") if key in saved}
        )
        self._saved, self._steps, self._function, self._draw = json.dumps(saved), steps, function, fixed_draw.get()
        self._keeps_masks, self._keeps_logits = keeps_masks, keeps_logits
        self._mask_function, self._from_keras = mask_function, frozenset(from_keras)
        self._returns_its_input, self._known_sizes = False, json.dumps(known_sizes)

    @tf_private.without_autograph
    def call(self, inputs: Any, mask: object = None, training: object = None) -> Any:
        if self._function:
            named = {key: value for key, value in (("mask", mask), ("training", training)) if key in self._from_keras}
            outputs = _call_with(self._function, inputs, arguments_of(json.loads(self._saved), np.array) | named)
        else:
            outputs = evaluate(self._steps or "", inputs, self._draw)
        outputs = with_sizes(outputs, json.loads(self._known_sizes))
        self._returns_its_input = self._keeps_masks and outputs is inputs
        given = {id(x) for x in tf.nest.flatten(inputs)}
        if self._keeps_masks and given.issuperset(map(id, tf.nest.flatten(outputs))):
            return outputs

        def finished(output: tf.Tensor) -> tf.Tensor:
            if not tf.is_tensor(output):
                return output
            if id(output) in given or tf_private.has_mask(output):
                return tf.identity(output)
            # No copy here: a cross-entropy looks at the last operation.
            return output if self._keeps_logits else tf_private.without_logits(output)

        return tf.nest.map_structure(finished, outputs)

    def compute_mask(self, inputs: Any, mask: Any = None) -> object:
        """While a model is being built, its tensors carry no masks, so `compile` would not see one that is kept."""
        if self._returns_its_input and mask is not None:
            return mask
        return self._mask_function(inputs, mask) if self._mask_function else None

    def get_config(self) -> dict[str, Any]:
        return dict(json.loads(self._saved))
