import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

from modern_opt import compat

pytestmark = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="Other backends take the stock loop.")
KINDS = [("LSTM", {}), ("GRU", {"reset_after": True}), ("GRU", {"reset_after": False})]
MASK = np.array([[1, 1, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0], [0, 0, 0, 0]], bool)


def results(layer, mask):
    """The outputs, the states, and a gradient for each input and weight."""
    random = np.random.RandomState(0)
    layer.build((None, None, 3))
    layer.set_weights([random.randn(*weight.shape) for weight in layer.weights])
    x = tf.constant(random.randn(4, 4, 3), "float32")
    states = [tf.constant(random.randn(4, 2), "float32") for _ in keras.tree.flatten(layer.state_size)]
    with tf.GradientTape() as tape:
        tape.watch([x, states])
        outputs = layer(x, initial_state=states, mask=None if mask is None else tf.constant(mask))
        total = sum(tf.reduce_sum(output * random.randn(*output.shape)) for output in outputs)
    return [*outputs, *tape.gradient(total, [x, *states, *(weight.value for weight in layer.weights)])]


@pytest.mark.parametrize(("kind", "settings"), KINDS)
@pytest.mark.parametrize("mask", [None, MASK], ids=["unmasked", "masked"])
def test_the_loop_equals_the_stock_one(kind, settings, mask):
    options = ("go_backwards", "return_sequences", "zero_output_for_mask")
    for values in itertools.product((False, True), repeat=len(options)):
        config = settings | dict(zip(options, values, strict=True)) | {"return_state": True, "use_bias": any(values)}
        ours, stock = getattr(compat, f"Masked{kind}")(2, **config), getattr(keras.layers, kind)(2, **config)
        for found, wanted in zip(results(ours, mask), results(stock, mask), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5, err_msg=str(config))


@pytest.mark.parametrize("noise", ["dropout", "recurrent_dropout"])
def test_dropout_applies_in_training(noise):
    layer, x = compat.MaskedLSTM(8, seed=0, **{noise: 0.5}), np.ones((2, 3, 8), "float32")
    assert np.abs(layer(x, training=True) - layer(x, training=False)).max() > 1e-3


@pytest.mark.parametrize(("kind", "settings"), KINDS)
def test_it_trains_under_xla_and_mixed_precision_on_any_length(kind, settings):
    layer = getattr(compat, f"Masked{kind}")(2, dtype="mixed_bfloat16", **settings)
    model = keras.Sequential([keras.Input((None,)), keras.layers.Embedding(3, 2, mask_zero=True), layer])
    model.compile(keras.optimizers.SGD(0.5), "mse", jit_compile=True)
    losses = [model.train_on_batch(np.array([[1, 2, 0]]), np.ones((1, 2))) for _ in range(3)]
    assert losses[2] < losses[0]
