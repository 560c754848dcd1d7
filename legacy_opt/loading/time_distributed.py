"""TimeDistributed as earlier releases ran it."""

import functools
from contextlib import nullcontext

import tensorflow as tf
import tf_keras
from tf_keras import layers

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.loading.batch_normalization import Phase


class TimeDistributed(layers.TimeDistributed):
    """It keeps masks from its layer, and takes none from it."""

    def call(self, inputs: tf.Tensor, training: Phase = None) -> tf.Tensor:
        return super().call(inputs, training)

    def compute_mask(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor | None:
        return mask


class _TakingMasks(layers.TimeDistributed):
    origin: Origin

    def call(self, inputs: tf.Tensor, training: Phase = None, mask: tf.Tensor | None = None) -> tf.Tensor:
        # On a fixed batch, tf_keras loops over the steps of a custom layer, and skips the masked ones.
        is_of_steps = mask is not None and mask.shape.rank == 2
        ran_all_steps = is_of_steps and inputs.shape[0] and _differs_on_fixed_batches(self.origin)
        return super().call(inputs, training, None if ran_all_steps else mask)

    def compute_mask(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor | None:
        """tf_keras runs a wrapped model again for this, and so moves its statistics twice in each step."""
        origin = self.origin
        # Standalone Keras remembered the result of the first run, but only for a call without a mask.
        ran_once = origin.has(changes.DISTRIBUTED_MODELS_UPDATE_ONCE) and (mask is None or not origin.standalone)
        was_skipped = inputs.shape[0] and _differs_on_fixed_batches(origin)
        if was_skipped and not (self.layer.supports_masking or isinstance(self.layer, tf_keras.Model)):
            return mask  # Such a layer would reject it, but was never asked.
        with tf_private.inferring() if ran_once or was_skipped else nullcontext():
            return super().compute_mask(inputs, mask)


def _differs_on_fixed_batches(origin: Origin) -> bool:
    return origin.has(changes.FIXED_BATCHES_RUN_BY_STEPS) or origin.has(changes.FIXED_BATCHES_KEEP_OUTER_MASKS)


@functools.cache
def class_for(origin: Origin) -> type | None:
    """For the releases that took masks, unless they ran it as tf_keras does."""
    is_changed = _differs_on_fixed_batches(origin) or origin.has(changes.DISTRIBUTED_MODELS_UPDATE_ONCE)
    if not (is_changed and origin.has(changes.TIME_DISTRIBUTED_TAKES_MASK)):
        return None
    return type("TimeDistributed", (_TakingMasks,), {"origin": origin, "__module__": __name__})
