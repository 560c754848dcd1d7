"""Evaluates a recovered expression with the old stack's own `K` and `tf`.

The names are those of our allow-list. Where it tells two meanings of one function apart, the old stack decides.
"""

import functools
import math
import operator
import re
from types import ModuleType
from typing import TYPE_CHECKING, Callable, Dict, Iterator, List, Optional

import numpy as np

if TYPE_CHECKING:
    from .request import Json

Function = Callable[..., "Json"]

_OPERATORS = "add sub mul truediv floordiv mod pow matmul lt le eq ne gt ge neg invert".split()
_PYTHON: Dict[str, Function] = {
    **{name: getattr(operator, name) for name in _OPERATORS},
    "abs": abs,
    "float": float,
    "int": int,
    "len": len,
    "max": max,
    "min": min,
    "sum": sum,
    "list": list,
    "tuple": list,
    "and": operator.and_,
    "or": operator.or_,  # An expression has no tuples.
    "getitem": lambda x, index: x[tuple(index) if isinstance(index, list) else index],
}
_SPELLINGS = {
    "K.identity": "K.identity tf.identity",  # Only the private module of tf.keras had these.
    "K.logsumexp": "K.logsumexp tf.reduce_logsumexp",
    "K.theano.max": "K.max",
    "K.theano.min": "K.min",
    "K.v1.batch_dot": "K.batch_dot",
    "K.v1.switch": "K.switch",
    "K.v2.resize_images": "K.resize_images",
    "tf.v1.image.per_image_standardization": "tf.image.per_image_standardization",
    "tf.v1.image.resize_images": "tf.compat.v1.image.resize_images tf.image.resize_images",
    "tf.v1.where": "tf.compat.v1.where tf.where",
    "tf.image.resize": "tf.compat.v2.image.resize tf.image.resize",
    "tf.where": "tf.compat.v2.where tf.where",
    "tf.divide_no_nan": "tf.math.divide_no_nan tf.div_no_nan",
    "tf.matrix_transpose": "tf.linalg.matrix_transpose tf.matrix_transpose",
    "tf.nn.depth_to_space": "tf.nn.depth_to_space tf.depth_to_space",
    "tf.nn.space_to_depth": "tf.nn.space_to_depth tf.space_to_depth",
    "tf.nn.silu": "tf.nn.silu tf.nn.swish",
    # On Theano, these can only have been activations.
    "tf.nn.selu": "tf.nn.selu activations.selu",
    "tf.identity": "tf.identity activations.linear",
}
"""Where to look for a function, in order, if not under its own name."""
_EARLIER_KEYWORDS = {"keepdims": "keep_dims", "axis": "dim"}
_RANDOM = re.compile(r"(K\.random_|tf\.random\.)(normal|uniform)")


class Evaluator:
    """`tf` is None on Theano. Each random draw takes the value `draw`, as on the converted side."""

    def __init__(self, keras: ModuleType, tf: Optional[ModuleType], draw: float) -> None:
        self.K, self.tf, self.draw = keras.backend, tf, draw
        self.roots = {"K": keras.backend, "tf": tf, "np": np, "math": math, "activations": keras.activations}

    def _places(self, name: str) -> Iterator[object]:
        for place in _SPELLINGS.get(name, name + " " + name.replace("tf.", "tf.math.", 1)).split():
            root, *path = place.split(".")
            yield functools.reduce(lambda module, part: getattr(module, part, None), path, self.roots[root])

    def function_named(self, name: str) -> Function:
        special: Dict[str, Function] = {**_PYTHON, "div": self._divide, "K.int_shape": self._shape}
        if name in special:
            return special[name]
        if _RANDOM.fullmatch(name):
            return functools.partial(self._fixed, name.endswith("normal"))
        for found in self._places(name):
            if callable(found):
                return functools.partial(_call, found)
        raise ValueError(f"A Lambda layer calls {name}, which this stack does not have.")

    def _divide(self, x: "Json", y: "Json") -> "Json":
        """As Python 2 did."""
        whole = [isinstance(value, int) or "int" in str(getattr(value, "dtype", "")) for value in (x, y)]
        return x // y if all(whole) else x / y

    def _shape(self, x: "Json") -> "Json":
        """Theano knows only the sizes that Keras noted, and `x.shape` was a tensor there."""
        if self.tf is None and not hasattr(x, "_keras_shape"):
            return x.shape
        return list(x.shape if isinstance(x, np.ndarray) else self.K.int_shape(x))

    def _fixed(self, is_normal: bool, shape: "Json", *args: "Json", **kwargs: "Json") -> "Json":
        keys = ("mean", "stddev") if is_normal else ("minval", "maxval")
        given = {**dict(zip(keys, args)), **kwargs}
        low = given.get(keys[0], given.get("low", 0.0))
        high = given.get(keys[1], given.get("std", given.get("high")))
        high = 1.0 if high is None else high
        draws = self.K.random_uniform(tuple(shape) if isinstance(shape, list) else shape) * 0 + self.draw
        return low + (high if is_normal else high - low) * draws

    def evaluate(self, program: "Json", inputs: object) -> "Json":
        results: List[object] = []

        def decode(value: "Json") -> "Json":
            if isinstance(value, list):
                return [decode(item) for item in value]
            if not isinstance(value, dict):
                return value
            if "step" in value:
                return results[value["step"]]
            if "slice" in value:
                return slice(*decode(value["slice"]))
            return {key: decode(item) for key, item in value["dict"].items()} if "dict" in value else Ellipsis

        for name, args, kwargs in program["steps"]:
            result = inputs if name == "input" else self.function_named(name)(*decode(args), **decode({"dict": kwargs}))
            if isinstance(result, np.generic):
                result = result.item()
            # Python's whole numbers would grow without bound, in a file that squares one again and again.
            results.append(float(result) if isinstance(result, int) and abs(result) > 2**63 else result)
        return decode(program["result"])

    def layer_function(self, program: "Json") -> Function:
        def function(x: object) -> object:
            return self.evaluate(program, x)

        function.__annotations__ = {}  # Keras 1 asks `inspect.getargspec`, which refuses them.
        if self.tf and not self.tf.__version__.startswith(("0.", "1.")):
            return self.tf.autograph.experimental.do_not_convert(function)
        return function

    def shape_function(self, program: "Json") -> Function:
        return lambda shapes: _as_tuples(self.evaluate(program, _as_lists(shapes)))

    def measured_shape(self, function: Function) -> Function:
        """A function that gives the output shape of `function`. A size is open if it follows an open one."""

        def sizes(shapes: "Json", unknown: int) -> "Json":
            def ones(shape: "Json") -> object:
                return self.K.variable(np.ones([unknown if size is None else size for size in shape]))

            found = function([ones(shape) for shape in shapes] if isinstance(shapes, list) else ones(shapes))
            return [self.K.eval(y).shape for y in found] if isinstance(found, list) else self.K.eval(found).shape

        def common(first: "Json", second: "Json") -> object:
            if isinstance(first, int):
                return first if first == second else None
            return type(first)(map(common, first, second))

        return lambda shapes: common(sizes(shapes, 4), sizes(shapes, 8))


def _call(function: Function, *args: object, **kwargs: object) -> object:
    """An expression has today's keywords, of which early releases knew some by another name."""
    try:
        return function(*args, **kwargs)
    except TypeError as error:
        key = next((key for key in _EARLIER_KEYWORDS if f"unexpected keyword argument '{key}'" in str(error)), None)
        if key is None:
            raise
        kwargs[_EARLIER_KEYWORDS[key]] = kwargs.pop(key)
        return _call(function, *args, **kwargs)


def _as_lists(shapes: "Json") -> object:
    if hasattr(shapes, "as_list"):
        return shapes.as_list()
    return [_as_lists(item) for item in shapes] if isinstance(shapes, (list, tuple)) else shapes


def _as_tuples(shapes: "Json") -> object:
    """Keras takes a tuple for one shape, and a list for several."""
    return [tuple(shape) for shape in shapes] if shapes and isinstance(shapes[0], list) else tuple(shapes)
