"""The `keras.backend` that old optimizers see.

It is one shared, writable module: third-party wrappers replace `K.update` for a
while, and expect the built-in optimizers to notice. It is a copy, so such writes
never reach tf_keras.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from legacy_opt import old_functions, running_release, tf_private
from legacy_opt.files import changes

_keras = tf_private.backend
K: Any = ModuleType("keras.backend", __doc__)
vars(K).update({name: value for name, value in vars(_keras).items() if not name.startswith("_")})


def _old_style(make: Callable[..., Any]) -> Callable[..., Any]:
    def make_variable(*args: Any, **kwargs: Any) -> Any:
        variable = make(*args, **kwargs)
        tf_private.allow_augmented_assignment(variable)
        return variable

    return make_variable


def _filled(value: float) -> Callable[..., Any]:
    def make(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
        shape = [shape] if isinstance(shape, int) else shape
        known = all(size is not None and not tf.is_symbolic_tensor(size) for size in _sizes(shape))
        if not known:
            return tf.fill(shape, tf.cast(value, dtype or K.floatx()))
        return K.variable(np.full([int(size) for size in shape], value, np.float32), dtype, name)

    return make


def _sizes(shape: Any) -> list[Any]:
    return [shape] if tf.is_symbolic_tensor(shape) else list(shape)


def _variable(value: Any, dtype: Any = None, name: str | None = None, constraint: Any = None) -> Any:
    dtype = tf.as_dtype(dtype or _keras.floatx())
    if isinstance(value, np.ndarray) and value.size > 1 and (value == value.flat[0]).all():
        with tf.init_scope():  # Keeps large slots out of the graph's constants.
            value = tf.fill(value.shape, tf.cast(value.flat[0], dtype))
    elif isinstance(value, tf.Variable) and not tf.compat.v1.executing_eagerly_outside_functions():
        value = _keras.get_value(value)  # Graph mode would otherwise take its initial value.
    return _keras.variable(value, dtype, name, constraint)


def _get_value(x: Any) -> Any:
    """An optimizer may read values while it builds its step, which outside graph mode happens in a function."""
    if tf.is_symbolic_tensor(x) and x.graph.building_function:
        return tf_private.evaluate_in_function(x)
    return _keras.get_value(x)


def _batch_get_value(tensors: Any) -> Any:
    if tf.compat.v1.executing_eagerly_outside_functions():
        return [_get_value(x) for x in tensors]
    return _keras.batch_get_value(tensors)


def _unchanged(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


def _slice(x: Any, start: Any, size: Any) -> Any:
    return tf.slice(x, start, size)


def _to_tensor(x: Any, dtype: Any) -> Any:
    return tf.convert_to_tensor(x, dtype=dtype)


_switch = running_release.by_release(
    changes.SWITCH_BROADCASTS,
    _keras.switch,
    old_functions.switch_by_rows,
    tf.compat.v1.executing_eagerly_outside_functions,
)
_batch_dot = running_release.by_release(
    changes.BATCH_DOT_CONTRACTS, _keras.batch_dot, old_functions.batch_dot_by_matmul
)
_resize_images = running_release.by_release(
    changes.HALF_PIXEL_UPSAMPLING, _keras.resize_images, old_functions.resize_by_factor
)


def _clear_session() -> None:
    if tf.compat.v1.get_default_session() is None:
        _keras.clear_session()
    else:  # The graph belongs to `graph_mode`; what old code wants is fresh layer names.
        _keras.reset_uids()


vars(K).update(
    variable=_old_style(_variable),
    get_value=_get_value,
    batch_get_value=_batch_get_value,
    eval=lambda x: _get_value(_keras.to_dense(x)),
    zeros=_filled(0.0),
    ones=_filled(1.0),
    symbolic=_unchanged,
    eager=_unchanged,
    slice=_slice,
    switch=_switch,
    batch_dot=_batch_dot,
    resize_images=_resize_images,
    _to_tensor=_to_tensor,
    clear_session=_clear_session,
    get_variable_shape=_keras.int_shape,
    is_tensor=tf.is_tensor,
    control_dependencies=tf.control_dependencies,
    logsumexp=tf.reduce_logsumexp,
    size=tf.size,
    image_dim_ordering=lambda: "th" if _keras.image_data_format() == "channels_first" else "tf",
    set_image_dim_ordering=lambda order: _keras.set_image_data_format(
        "channels_first" if order == "th" else "channels_last"
    ),
    normalize_data_format=lambda value: value or _keras.image_data_format(),
    tf=tf.compat.v1,
    tensorflow_backend=K,
    common=K,
)
