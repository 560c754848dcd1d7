import numpy as np
import pytest
import tf_keras

from legacy_opt.loading import time_distributed
from tests.support.rules import release


class PlusOne(tf_keras.layers.Layer):
    def call(self, x):
        return x + 1


@pytest.mark.parametrize(("by", "padded"), [("keras 2.2.4", 1), ("tf 2.1", 1), ("tf 2.2", 3)])
def test_on_a_fixed_batch_a_custom_layer_ran_on_masked_steps_too(by, padded):
    wrapper = time_distributed.class_for(release(by))(PlusOne())
    model = tf_keras.Sequential([tf_keras.Input((2, 1), 1), tf_keras.layers.Masking(), wrapper])
    assert model(np.array([[[2.0], [0.0]]])).numpy().ravel().tolist() == [3, padded]
