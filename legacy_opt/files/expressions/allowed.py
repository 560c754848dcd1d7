"""The allow-list: functions of pure mathematics that an expression may call."""

import math
import re
from typing import Any

from legacy_opt.files.expressions.nodes import Node, UntranslatableError


def _under(prefix: str, names: str) -> set[str]:
    return {f"{prefix}{name}" for name in names.split()}


_TRANSFORMS = "fft fft2d ifft ifft2d irfft rfft stft"
RANDOM = frozenset(_under("K.", "random_normal random_uniform") | _under("tf.random.", "normal uniform"))
ON_NUMBERS = frozenset(
    _under("", "abs float int len list max min sum tuple")
    | _under("np.", "array asarray cos exp float32 log log10 log2 power prod reshape sin sqrt")
    | _under("math.", "ceil exp floor log pow sqrt")
)
FUNCTIONS = frozenset(
    RANDOM
    | ON_NUMBERS
    | _under("K.", """
        abs all any argmax argmin batch_dot batch_flatten cast cast_to_floatx clip concatenate constant cos cumsum
        dot dtype elu equal exp expand_dims flatten gather greater greater_equal hard_sigmoid identity int_shape
        l2_normalize less less_equal log logsumexp max maximum mean min minimum ndim not_equal one_hot ones_like
        permute_dimensions pool2d pow prod relu repeat repeat_elements reshape resize_images reverse round shape sigmoid
        sign sin softmax softplus softsign spatial_2d_padding sqrt square squeeze stack std stop_gradient sum
        switch tanh temporal_padding tile transpose var zeros_like
    """)
    | _under("tf.", """
        abs acos add add_n argmax argmin asin atan atan2 broadcast_to cast ceil clip_by_value concat constant
        convert_to_tensor cos cosh cumsum divide divide_no_nan einsum equal erf exp expand_dims expm1 fill floor
        floordiv floormod gather greater greater_equal identity less less_equal log log1p logical_and logical_not
        logical_or matmul matrix_transpose maximum minimum multiply negative norm not_equal one_hot ones ones_like
        pad pow range reciprocal reduce_all reduce_any reduce_logsumexp reduce_max reduce_mean reduce_min
        reduce_prod reduce_std reduce_sum reduce_variance repeat reshape reverse roll round rsqrt shape sigmoid sign
        sin sinh size slice split sqrt square squared_difference squeeze stack stop_gradient subtract tan tanh
        tensordot tile transpose truediv unstack where zeros zeros_like
    """)
    | _under("tf.nn.", """
        avg_pool max_pool bias_add depth_to_space elu gelu l2_normalize leaky_relu local_response_normalization
        log_softmax relu relu6 selu silu softmax softplus softsign space_to_depth
    """)
    | _under("tf.image.", "extract_patches per_image_standardization resize rgb_to_grayscale grayscale_to_rgb")
    | _under("tf.", "angle complex conj imag real")
    | _under("tf.signal.", _TRANSFORMS)
    | _under("tf.v1.", "image.per_image_standardization image.resize_images where")
    | _under("K.", "theano.max theano.min v1.batch_dot v1.switch v2.resize_images")
)  # fmt: skip

_ROOTS = (
    (
        r"(tf|tensorflow)\.(python\.)?keras\.backend|keras\.backend(\.tensorflow_backend)?|backend|KB|kb|Kb|k|bk|KTF",
        "K",
    ),
    (r"K\.tf|tensorflow|ktf|math_ops|array_ops|gen_math_ops", "tf"),
    (r"nn|nn_ops", "tf.nn"),
    (r"numpy", "np"),
    (r"(tf\.)?keras\.activations|activations", "K"),
)

_CONSTANTS: dict[str, Any] = {
    **{f"{module}.{name}": getattr(math, name) for module in ("np", "math") for name in ("pi", "e", "inf")},
    **{f"{module}.newaxis": None for module in ("np", "tf")},
    **{f"tf.{name}": name for name in "bool complex64 float16 float32 float64 int32 int64 uint8".split()},
    **{f"tf.image.ResizeMethod.{name}": method for name, method in
       (("BILINEAR", "bilinear"), ("NEAREST_NEIGHBOR", "nearest"), ("BICUBIC", "bicubic"), ("AREA", "area"))},
    "True": True, "False": False, "None": None, "Ellipsis": Ellipsis,
}  # fmt: skip
_CONSTANT_CALLS = {"K.epsilon": 1e-7, "K.floatx": "float32"}
DATA_FORMAT = "K.image_data_format"
"""Its value is in no file. `history.settle` puts one in its place."""
_WINDOWS = ("tf.nn.avg_pool", "tf.nn.max_pool", "tf.image.extract_patches")
_WINDOW_ARGUMENTS = {"ksizes": "sizes", "value": "input"}
_SYNONYMS = {
    "tf.extract_image_patches": "tf.image.extract_patches",
    "tf.image.extract_image_patches": "tf.image.extract_patches",
    "tf.nn.max_pool2d": "tf.nn.max_pool", "tf.nn.avg_pool2d": "tf.nn.avg_pool",
    "tf.realdiv": "tf.truediv", "tf.mod": "tf.floormod", "tf.div_no_nan": "tf.divide_no_nan",
    "tf.__operators__.add": "tf.add", "tf.__operators__.eq": "tf.equal", "tf.__operators__.ne": "tf.not_equal",
    "tf.nn.sigmoid": "tf.sigmoid", "tf.nn.tanh": "tf.tanh", "tf.nn.swish": "tf.nn.silu", "K.swish": "tf.nn.silu",
    "K.selu": "tf.nn.selu", "K.gelu": "tf.nn.gelu", "K.linear": "tf.identity", "tf.floor_div": "tf.floordiv",
    "tf.nn.lrn": "tf.nn.local_response_normalization", "tf.random_normal": "tf.random.normal",
    "tf.random_uniform": "tf.random.uniform", "tf.image.resize_images": "tf.v1.image.resize_images",
    **{f"tf.{name}": f"tf.nn.{name}" for name in
       ("depth_to_space", "space_to_depth", "l2_normalize", "softmax", "log_softmax", "softplus", "softsign")},
    **{f"tf.{home}{name}": f"tf.signal.{name}" for name in _TRANSFORMS.split()
       for home in ("", "spectral.", "contrib.signal.")},
}  # fmt: skip
_CHANGED_IN_TF2 = {"tf.image.resize": "tf.v1.image.resize_images", "tf.where": "tf.v1.where"}
_OLD_ARGUMENTS = {
    "keep_dims": "keepdims",
    "reduction_indices": "axis",
    "dim": "axis",
    "dimension": "axis",
    "squeeze_dims": "axis",
}
_V1_RESIZES = {"tf.image.resize_bilinear": "bilinear", "tf.image.resize_nearest_neighbor": "nearest"}
_V1_METHODS = ("bilinear", "nearest", "bicubic", "area")


def rooted(name: str) -> str:
    """`name` under the usual short name of its module."""
    for pattern, root in _ROOTS:
        name = re.sub(rf"^({pattern})(?=\.|$)", root, name)
    return name


def constant(name: str) -> tuple[bool, Any]:
    return name in _CONSTANTS, _CONSTANTS.get(name)


def has(name: str) -> bool:
    return _SYNONYMS.get(name, name) in FUNCTIONS


def call(name: str, args: list[Any], kwargs: dict[str, Any], *, tf1: bool) -> Any:
    """The node for a call of the function that the old code knew as `name`."""
    if name in _CONSTANT_CALLS:
        return _CONSTANT_CALLS[name]
    if name == DATA_FORMAT:
        return Node(name, [])
    op = re.sub(r"^tf\.(compat\.v[12]\.)?((math|linalg|dtypes)\.)?", "tf.", name)
    if name.endswith("linalg.transpose"):
        op = "tf.matrix_transpose"
    if (tf1 and ".compat.v2." not in name) or ".compat.v1." in name:
        op = _CHANGED_IN_TF2.get(op, op)
    kwargs = {_OLD_ARGUMENTS.get(key, key): value for key, value in kwargs.items() if key != "name"}
    if op == "tf.div":  # It divides as Python 2 did.
        return Node("div", [*args[:2], *(kwargs[key] for key in ("x", "y") if key in kwargs)])
    if op in _V1_RESIZES and kwargs.pop("half_pixel_centers", False):  # That is TensorFlow 2's way.
        kwargs.pop("align_corners", None)
        return Node("tf.image.resize", args[:2], kwargs | {"method": _V1_RESIZES[op]})
    if op in _V1_RESIZES:
        op, args = "tf.image.resize_images", [*args[:2], *([_V1_RESIZES[op], *args[2:]] if args[2:] else [])]
        kwargs |= {} if args[2:] else {"method": _V1_RESIZES[re.sub(r"compat\.v1\.", "", name)]}
    if op in ("tf.to_float", "tf.to_int32"):
        op, args = "tf.cast", [*args[:1], "float32" if op == "tf.to_float" else "int32"]
    op = _SYNONYMS.get(op, op)
    if op in _WINDOWS:
        kwargs = {_WINDOW_ARGUMENTS.get(key, key): value for key, value in kwargs.items()}
        if kwargs.get("data_format") in (None, "NHWC"):
            kwargs.pop("data_format", None)
    if op not in FUNCTIONS:
        raise UntranslatableError(f"calls `{name}`, which is not among the allowed functions")
    if op == "tf.v1.image.resize_images" and type(kwargs.get("method")) is int:
        kwargs["method"] = _V1_METHODS[kwargs["method"]]
    if op == "tf.gather":
        kwargs.pop("validate_indices", None)
    return Node(op, args, kwargs)
