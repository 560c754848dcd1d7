import numpy as np
import pytest
import tensorflow as tf

import legacy_opt
from legacy_opt.loading import layers
from legacy_opt.loading.user_code import UserCode
from tests.support.rules import release, sequential, stored


def outputs_in_training(layer, weights):
    with legacy_opt.graph_mode() as session:
        model = layers.build(sequential([4, 1], layer), release("keras 2.2.4"), UserCode())
        model.set_weights(weights)
        return session.run(model(tf.ones((200, 4, 1)), training=True))[..., 0]


def test_a_sequence_keeps_one_mask():
    rnn = stored("SimpleRNN", name="rnn", units=1, activation="linear", use_bias=False, return_sequences=True)
    rnn["config"] |= {"dropout": 0.5, "recurrent_dropout": 0.0}
    found = outputs_in_training(rnn, [np.ones((1, 1)), np.zeros((1, 1))])
    assert {tuple(row) for row in found} == {(0, 0, 0, 0), (2, 2, 2, 2)}


@pytest.mark.parametrize(("implementation", "wanted"), [(1, {0.875}), (2, {0.5, 1.5})])
def test_the_fused_gru_drops_the_state_that_it_carries_over(implementation, wanted):
    """With gates of 1/2 and a candidate of 1, each step is h/2 + 1/2. The mask doubles that h, or drops it."""
    gru = stored("GRU", name="rnn", units=1, activation="linear", use_bias=False, return_sequences=True)
    gru["config"] |= {"dropout": 0.0, "recurrent_dropout": 0.5, "implementation": implementation, "reset_after": False}
    assert set(outputs_in_training(gru, [np.array([[0.0, 0.0, 1.0]]), np.zeros((1, 3))])[:, 2]) == wanted
