"""The user's losses and metrics, called as the release that wrote a file called them."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.origin import Origin
from legacy_opt.files.training import objectives
from legacy_opt.loading import habits
from legacy_opt.loading.user_code import UserCode, has_own_dunder_call
from legacy_opt.running_release import bound_to, masks_as_in, running_as

Objective = TypeVar("Objective")


def rebuild(saved: objectives.Objective, code: UserCode, origin: Origin) -> Any:
    """The user's own loss or metric, if their code has one by that name, and else its stored form."""
    stored = saved.to_config()
    return from_code(stored, code, origin) if code.supplied.has(saved.name) else stored


def from_code(stored: object, code: UserCode, origin: Origin | None) -> object:
    """Files from version 0.1 name no release."""
    found, name = code.rebuild(stored), catalog.object_name(stored)
    if inspect.isfunction(found) and (not habits.takes(found, 2) or habits.defines_its_namesake(found)):
        raise MigrationError(
            f"The file names the loss or metric {name!r}, but your `{name}` is no function of targets and outputs.",
            f"If it makes one, add `{name} = {name}(...)` to your code, with the arguments that the model had.",
        )
    return as_of(origin, found) if origin else found


def as_of(origin: Origin, objective: Objective) -> Objective:
    """The user's loss or metric, to run with the `K` and the built-in losses of `origin`."""
    if inspect.isfunction(objective):
        function = _squeezing(objective) if origin.has(changes.EAGER_EXECUTION) else objective
        return cast(Objective, bound_to(origin, function))
    if isinstance(objective, tf_keras.metrics.Metric):  # Each is made anew from its config.
        objective.update_state = tf_private.without_autograph(bound_to(origin, objective.update_state))
    if isinstance(objective, tf_keras.losses.Loss):
        objective = copy.copy(objective)
        objective.call = bound_to(origin, objective.call)
        if weighs_itself(objective, origin):
            objective.__class__ = _called_as_of(origin, type(objective))
    return objective


def _squeezing(function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    """Where the targets or the outputs had one more axis, of size 1, tf.keras dropped it for a loss function."""

    @tf_private.without_autograph
    @functools.wraps(function)
    def call(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        def fitted(x: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
            has_spare_axis = other.shape.rank is not None and x.shape.rank == other.shape.rank + 1 and x.shape[-1] == 1
            return tf.squeeze(x, -1) if has_spare_axis else x

        return tf_private.with_autograph(function)(fitted(y_true, y_pred), fitted(y_pred, y_true))

    return call


def weighs_itself(loss: object, origin: Origin | None) -> bool:
    """Whether it is a loss object whose own `__call__` took the sample weights and the mask, and reduced."""
    return bool(origin and not origin.has(changes.LOSS_OBJECTS_ARE_NOT_CALLED)) and has_own_dunder_call(type(loss))


def _called_as_of(origin: Origin, cls: type) -> type:
    @tf_private.without_autograph
    def call(self: object, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> tf.Tensor:
        with running_as(origin), masks_as_in(origin, y_pred):
            return tf_private.with_autograph(cls.__call__)(self, y_true, y_pred, sample_weight=sample_weight)

    return type(cls.__name__, (cls,), {"__call__": call, "__module__": cls.__module__})
