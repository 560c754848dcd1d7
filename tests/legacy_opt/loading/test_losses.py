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
