"""Initializers that give other values at each call. Old scripts often gave one object to all their layers."""

import functools
from typing import TypeVar

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.old_code.imitation.layers import StandsFor

Found = TypeVar("Found")


@functools.cache
def _drawing_anew(today: type) -> type:
    def call(self: tf_keras.initializers.Initializer, *args: object, **kwargs: object) -> tf.Tensor:
        if getattr(self, "seed", 0) is None:
            tf_private.draw_anew_at_each_call(self)
        return today.__call__(self, *args, **kwargs)

    return StandsFor(today.__name__, (today,), {"stands_for": today, "__call__": call, "__module__": today.__module__})


def old_initializer(found: Found, origin: Origin) -> Found | type:
    """Anything but the class of a random initializer is returned as it is."""
    stock = tf_keras.initializers
    random = stock.RandomNormal, stock.RandomUniform, stock.TruncatedNormal, stock.VarianceScaling, stock.Orthogonal
    if isinstance(found, type) and issubclass(found, random) and not origin.has(changes.INITIALIZERS_REPEAT_THEMSELVES):
        return _drawing_anew(found)
    return found
