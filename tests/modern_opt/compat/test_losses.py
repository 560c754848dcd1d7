import math

import keras
import numpy as np
import pytest

from modern_opt.compat import ClippedCrossentropy


@pytest.mark.parametrize(
    ("stock_on_matrices", "shape", "wanted"),
    [(True, (1, 2), 30.0), (True, (1, 1, 2), -math.log(1e-7)), (False, (1, 2), -math.log(1e-7))],
)
def test_only_a_softmax_on_two_axes_gave_its_logits(stock_on_matrices, shape, wanted):
    saturated = keras.activations.softmax(keras.ops.convert_to_tensor(np.reshape([30.0, 0.0], shape), "float32"))
    loss = ClippedCrossentropy(kind="categorical", stock_on_matrices=stock_on_matrices)
    restored = ClippedCrossentropy.from_config(loss.get_config())
    assert float(restored(np.reshape([0.0, 1.0], shape), saturated)) == pytest.approx(wanted)
