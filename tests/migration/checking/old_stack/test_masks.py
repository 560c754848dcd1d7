from types import SimpleNamespace

import numpy as np
import tensorflow as tf
import tf_keras

import legacy_opt
from migration.checking.old_stack.probe.running import Probe


def test_in_a_graph_the_mask_is_that_which_the_output_carries():
    with legacy_opt.graph_mode():
        model = tf_keras.Sequential([tf_keras.layers.Embedding(3, 2, mask_zero=True, input_length=2)])
        model.compute_mask = None
        probe = SimpleNamespace(model=model, tf=tf, keras=tf_keras, request={"standalone": False}, like_inputs=list)
        (mask,) = Probe.masks(probe, [np.array([[1, 0]])])
    assert mask.tolist() == [[True, False]]
