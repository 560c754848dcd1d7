import math

import pytest
import tensorflow as tf
import tf_keras

from legacy_opt.loading.losses import corrected
from tests.support.rules import release

CLIPPED = -math.log(1e-7)


@pytest.mark.parametrize(
    ("by", "shape", "wanted"),
    [("tf 1.13", (1, 2), CLIPPED), ("tf 2.3", (1, 2), 30), ("tf 2.3", (1, 1, 2), CLIPPED), ("tf 2.4", (1, 1, 2), 30)],
)
def test_a_saturated_softmax_is_clipped_where_its_release_did(by, shape, wanted):
    loss = corrected("categorical_crossentropy", release(by), masked=False)
    step = tf.function(lambda t, x: loss(t, tf_keras.activations.softmax(x)), autograph=False)
    assert float(step(tf.reshape([0.0, 1.0], shape), tf.reshape([30.0, 0.0], shape))) == pytest.approx(wanted)


def test_a_mask_with_more_axes_than_the_loss_is_broadcast():
    """As after a pooling that passes on the mask of the nodes of a graph."""
    y = tf.constant([[1.0], [3.0]])
    y._keras_mask = tf.constant([[[1.0], [1.0]], [[1.0], [0.0]]])
    loss = corrected("mae", release("tf 2.10"), masked=True)
    assert float(loss(0 * y, y, y._keras_mask)) == pytest.approx(2 * 3 / 4)
