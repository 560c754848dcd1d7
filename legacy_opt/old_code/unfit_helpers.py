"""Helpers that have the name of one of Keras's objects, and that no model can have used in its place.

Many a script has a `sigmoid` or an `mse` for arrays, and many a GAN a `linear(x, size)`.
"""

import dis
from types import FunctionType, ModuleType

import tensorflow as tf

from legacy_opt.files.config import catalog
from legacy_opt.loading.habits import names_used_by, takes
from legacy_opt.loading.user_code import UserCode

_FOR_ARRAYS = ("numpy", "math", "scipy", "sklearn", "builtins")
_OF_ONE_TENSOR = {*catalog.ACTIVATIONS, *catalog.REGULARIZERS, *catalog.CONSTRAINTS}
_OF_TWO_TENSORS = {*catalog.LOSSES, *catalog.METRICS}


def set_aside(code: UserCode) -> None:
    """A function with the name of an activation stays, since it may be a loss."""
    code.no_parts = {name for name in code.helpers & _OF_ONE_TENSOR if _is_unfit(code.objects[name], 1)}
    for name in [name for name in code.helpers & _OF_TWO_TENSORS if _is_unfit(code.objects[name], 2)]:
        del code.objects[name]
        code.helpers.remove(name)


def _is_unfit(helper: object, count: int) -> bool:
    if _is_for_arrays(helper):
        return True
    if isinstance(helper, type):
        return not hasattr(helper, "get_config")
    if not isinstance(helper, FunctionType):
        return False
    return not takes(helper, count) or (_names_only_array_libraries(helper) and not _takes_tensors(helper, count))


def _is_for_arrays(value: object) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(home or type(value).__module__).partition(".")[0] in _FOR_ARRAYS


def _names_only_array_libraries(function: FunctionType) -> bool:
    """One that asks for `.numpy()` was written for the tensors of an eager model."""
    loaded = {step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL"}
    used = [function.__globals__[name] for name in loaded & function.__globals__.keys()]
    return all(map(_is_for_arrays, used)) and "numpy" not in names_used_by(function)


def _takes_tensors(function: FunctionType, count: int) -> bool:
    with tf.Graph().as_default():
        try:
            function(*[tf.compat.v1.placeholder(tf.float32) for _ in range(count)])
        except (AttributeError, NotImplementedError):  # A method of arrays, or NumPy's refusal of a symbolic tensor.
            return False
        except Exception:  # It may need sizes. In the model, it runs or gives its own error.
            return True
    return True
