import numpy as np
import tf_keras

import legacy_opt
from tests.support.cases import Case


def test_a_float64_model_gets_its_arrays_whole_outside_graph_mode():
    case = Case("k224-logged-float64")
    model, x = legacy_opt.load_model(case.source), np.full((1, 3), 1 + 1e-9)
    kernel, bias = model.get_weights()
    for found in (model.predict_on_batch(x), model.predict(x, verbose=0)):
        np.testing.assert_allclose(found, x @ kernel + bias, rtol=1e-13)
    assert tf_keras.backend.floatx() == "float32"
