import numpy as np
import pytest
import tf_keras

import legacy_opt
from legacy_opt.loading.old_model import adopt
from tests.support.cases import Case
from tests.support.rules import release


def test_weights_of_one_change_nothing_in_a_resumed_step():
    case, ends = Case("k224-rmsprop-decay"), []
    x, t = case.batch("x"), case.batch("t")
    for options in ({}, {"sample_weight": np.ones(len(x))}):
        with legacy_opt.graph_mode():
            model = legacy_opt.load_model(case.source, optimizer={"iterations": 5})
            model.fit(x, t, batch_size=len(x), shuffle=False, verbose=0, **options)
            ends.append(model.get_weights()[0])
    np.testing.assert_allclose(*ends, rtol=1e-6)


def test_an_evaluation_with_weights_does_not_hide_them_from_the_next_step():
    case = Case("k224-logged-masked-samples")
    x, t, twos = case.batch("x"), case.batch("t"), np.full(7, 2.0)
    with legacy_opt.graph_mode():
        model = legacy_opt.load_model(case.source)
        model.evaluate(x, t, sample_weight=twos, verbose=0)
        assert model.train_on_batch(x, t, sample_weight=twos)[0] == pytest.approx(2 * case.data["loss"], rel=1e-5)


def test_a_vector_of_weights_applies_to_the_samples_of_an_image_where_it_did():
    x = np.array([[[[4], [4]]], [[[0], [0]]]], "float32")
    for by, wanted in (("tf 2.6", 2), ("tf 2.7", 1)):
        model = adopt(tf_keras.Sequential([tf_keras.layers.Activation("linear", input_shape=(1, 2, 1))]), release(by))
        model.compile("sgd", "mae")
        assert model.test_on_batch(x, 0 * x, np.array([1.0, 0.0])) == wanted
