import numpy as np
import pytest
import tf_keras

import legacy_opt
from legacy_opt.loading import batch_normalization
from tests.support.rules import release

X = np.array([[1.0], [3.0], [5.0], [7.0]], "float32")  # The mean is 4, and the variance 5.
CORRECTED = 5 * 4 / (4 - 1.001)


@pytest.mark.parametrize(
    ("by", "trainable", "done", "wanted"),
    [
        ("keras 2.0.8", True, 0, [0.4, 0.9 + 0.5]),
        ("keras 2.0.8", False, 0, [0.4, 0.9 + 0.5]),
        ("keras 2.2.4", False, 0, [0, 1]),
        ("keras 2.2.4", True, 0, [4, CORRECTED]),
        ("keras 2.2.4", True, 1, [4 / 1.9, 1 + (CORRECTED - 1) / 1.9]),
        ("keras 2.3.1", True, 0, [0.4, 0.9 + CORRECTED / 10]),
        ("tf 2.4", True, 0, [0.4, 0.9 + 0.5]),
    ],
)
def test_the_moving_statistics_after_one_batch(by, trainable, done, wanted):
    layer = batch_normalization.class_for(release(by))(momentum=0.9, trainable=trainable, input_shape=(1,))
    model = tf_keras.Sequential([layer])
    batch_normalization.count_from(model, done)
    model(X, training=False)
    np.testing.assert_allclose(model(X, training=True), (X - 4) / 5.001**0.5, rtol=1e-5)
    np.testing.assert_allclose(np.ravel(layer.get_weights()[2:]), wanted, rtol=1e-5)


def test_a_write_in_the_forward_pass_runs_once_in_a_step():
    with legacy_opt.graph_mode():
        layer = batch_normalization.class_for(release("keras 2.0.8"))(momentum=0.9, trainable=False, input_shape=(1,))
        model = tf_keras.Sequential([layer, tf_keras.layers.Dense(1)])
        model.compile(legacy_opt.SGD(), "mse")
        model.train_on_batch(X, X)
        np.testing.assert_allclose(layer.get_weights()[2], [0.4], rtol=1e-5)


def test_statistics_that_are_nan_do_not_reach_the_gradient():
    with legacy_opt.graph_mode():
        layer = batch_normalization.class_for(release("keras 2.2.4"))(input_shape=(1,))
        model = tf_keras.Sequential([layer])
        layer.set_weights([np.array([value]) for value in (1, 0, np.nan, np.nan)])
        model.compile(legacy_opt.SGD(0.1), "mse")
        model.train_on_batch(X, np.zeros_like(X))
        np.testing.assert_allclose(layer.get_weights()[0], [1 - 0.1 * 2 * 5 / 5.001], rtol=1e-5)
