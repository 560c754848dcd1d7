"""The name of a function of Keras or TensorFlow that was given to Lambda as it is, as in `Lambda(tf.abs)`.

Keras then stored the library's own code, or that of a decorator around it.
"""

import re
from collections.abc import Sequence

from legacy_opt.files.expressions import allowed
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.expressions.unmarshal import Code

KERAS_MODULE = re.compile(r"(tensorflow(_core)?\.python\.|tf_)?keras\.(src\.)?(backend|activations)")
_OF_KERAS = re.compile(r"(^|/)(tf_)?keras/(src/)?(backend/tensorflow_backend|backend|activations)\.py$")
_TENSORFLOW = r"(^|/)tensorflow(_core)?/python/"
_OF_TENSORFLOW = re.compile(_TENSORFLOW + r"ops/((gen_)?(array|math|nn)_ops|nn_impl|image_ops_impl)\.py$")
_DECORATORS = re.compile(_TENSORFLOW + r"util/(deprecation|dispatch|traceback_utils)\.py$")
WRAPPERS = ("wrapper", "new_func", "op_dispatch_handler", "error_handler", "symbolic_fn_wrapper")
"""The names of the functions that decorators return. Each stands for many."""


def _path(code: Code) -> str:
    return code.filename.replace("\\", "/")


def is_from_a_library(code: Code) -> bool:
    return any(files.search(_path(code)) for files in (_OF_KERAS, _OF_TENSORFLOW, _DECORATORS))


def public_name(code: Code, closure: Sequence[object], module: object) -> str:
    """The name by which old code would have called it. Raises `UntranslatableError`."""
    name = code.name
    if name in WRAPPERS:  # In a closure, a function was stored as its name.
        enclosed = dict(zip(code.freevars, closure, strict=False))
        name = str(next((enclosed[key] for key in ("target", "func", "fn") if key in enclosed), name))
    if name in WRAPPERS:
        raise UntranslatableError("is one of TensorFlow's or Keras's own, whose name was not saved")
    if _OF_KERAS.search(_path(code)) or KERAS_MODULE.fullmatch(str(module)):
        return f"K.{name}"
    if name == "resize_images_v2":  # It samples otherwise than `resize_images`.
        return "tf.compat.v2.image.resize"
    names = [prefix + re.sub(r"_v[12]$", "", name) for prefix in ("tf.", "tf.nn.", "tf.image.")]
    return next(filter(allowed.has, names), names[0])
