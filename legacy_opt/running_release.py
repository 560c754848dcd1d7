"""The release that old code now runs as."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

import tensorflow as tf

from legacy_opt import tf_private
from legacy_opt.files.changes import MASKED_LOSS_COUNTS_ALL_STEPS, TF2_FUNCTIONS, Change
from legacy_opt.files.origin import Origin

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_origin: ContextVar[Origin | None] = ContextVar("origin", default=None)


@contextmanager
def running_as(origin: Origin) -> Iterator[None]:
    """Inside, the user's code gets the functions of `origin`, whichever era it was imported in."""
    token = _origin.set(origin)
    try:
        with tf_private.comparing_tensors(by_value=origin.has(TF2_FUNCTIONS)):
            yield
    finally:
        _origin.reset(token)


def running() -> Origin | None:
    return _origin.get()


def bound_to(origin: Origin, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with running_as(origin):
            return function(*args, **kwargs)

    return call


def by_default_as(origin: Origin, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Like `bound_to`, unless a file's release is running."""

    @tf_private.without_autograph
    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with running_as(_origin.get() or origin):
            return function(*args, **kwargs)

    return call


def by_release(
    change: Change,
    with_it: Callable[..., tf.Tensor],
    without_it: Callable[..., tf.Tensor],
    has_it_otherwise: Callable[[], bool] = lambda: True,
) -> Callable[..., tf.Tensor]:
    """One function for both sides of `change`. `has_it_otherwise` decides where no file names a release."""

    @tf_private.without_autograph
    def call(*args: object, **kwargs: object) -> tf.Tensor:
        origin = _origin.get()
        has_it = has_it_otherwise() if origin is None else origin.has(change)
        return (with_it if has_it else without_it)(*args, **kwargs)

    return call


def masks_as_in(origin: Origin, y_pred: tf.Tensor) -> AbstractContextManager[None]:
    """For a call of a loss object, which did not read the mask itself while the model passed that as weights."""
    hides = tf_private.has_mask(y_pred) and origin.has(MASKED_LOSS_COUNTS_ALL_STEPS)
    return tf_private.hiding_mask(y_pred) if hides else nullcontext()
