"""What the user's code sets or reads of Keras's global settings."""

import numpy as np
import pytest
import tensorflow as tf

import legacy_opt
import migration
from legacy_opt.loading.host_settings import undoing_changes
from tests.support.writing import written

IMPORTS = "import numpy as np\nimport keras\nfrom keras import backend as K\n"
SUMMING = """
class Own(keras.layers.Layer):
    def call(self, x):
        return K.sum(x, 1 if K.image_data_format() == "channels_first" else 3, keepdims=True)

    def compute_output_shape(self, shape):
        return shape[0], 1, *shape[2:]
"""
X = np.ones((1, 2, 1, 3), "float32")


@pytest.fixture(autouse=True)
def _settings_stay():
    with undoing_changes():
        yield


def file_with(folder, code, data_format="channels_last", before="UpSampling2D", **settings):
    settings = settings or {"size": [1, 1], "data_format": data_format}
    first = {"class_name": before, "config": {"name": "first", "batch_input_shape": [None, 2, 1, 3], **settings}}
    return written(folder, "2.2.4", [first, {"class_name": "Own", "config": {"name": "own"}}], "mse", IMPORTS + code)


def problems(folder, *args, **options):
    path, code = file_with(folder, *args, **options)
    return " ".join(migration.convert(path, folder / "new.keras", code=[code], verify=False).problems)


@pytest.mark.parametrize(("data_format", "is_reported"), [("channels_first", True), ("channels_last", False)])
def test_code_that_reads_the_data_format(tmp_path, data_format, is_reported):
    assert ("set_image_data_format('channels_first')" in problems(tmp_path, SUMMING, data_format)) == is_reported


def test_code_runs_under_the_data_format_that_it_sets(tmp_path, out):
    path, code = file_with(tmp_path, "K.set_image_data_format('channels_first')" + SUMMING, "channels_first")
    assert migration.convert(path, out, code=[code]).status == "verified"
    for model in (migration.load_model(out), legacy_opt.load_model(path, code=[code])):
        np.testing.assert_array_equal(model.predict_on_batch(X), [[[[2, 2, 2]]]])


@pytest.mark.parametrize(
    ("line", "cause"), [("K.set_epsilon(0.1)", "epsilon to 0.1"), ("K.set_epsilon(1e-7)", None), ("", None)]
)
def test_another_epsilon(tmp_path, line, cause):
    found = problems(tmp_path, line + SUMMING)
    assert cause in found if cause else "epsilon" not in found


def test_a_fixed_phase(tmp_path):
    code = "if keras is None: K.set_learning_phase(0)" + SUMMING  # The call itself would outlast the test.
    assert "set_learning_phase" in problems(tmp_path, code, before="Dropout", rate=0.5)


WITH_A_SUBLAYER = """
from tensorflow.keras import backend as K, layers

class Own(layers.Layer):
    def __init__(self):
        super().__init__()
        self.inner = layers.Rescaling(1.0)

    def call(self, x):
        return K.cast(self.inner(K.cast(x, "float64") + 2.0**-10 + 2.0**-30), K.floatx())
"""


@pytest.mark.parametrize(
    ("dtype", "expected"), [("float32", 1 + 2**-10), ("float64", 1 + 2**-10 + 2**-30), ("mixed_bfloat16", 1)]
)
def test_sublayers_have_the_global_precision(tmp_path, out, dtype, expected):
    inputs = {"name": "x", "batch_input_shape": [None, 1], "dtype": "float32"}
    layers = [{"class_name": "InputLayer", "config": inputs}]
    layers += [{"class_name": "Own", "config": {"name": "own", "dtype": dtype}}]
    path, code = written(tmp_path, "2.6.0", layers, "mse", WITH_A_SUBLAYER)
    migration.convert(path, out, code=[code], verify=False)
    for model in (migration.load_model(out, code=[code]), legacy_opt.load_model(path, code=[code])):
        assert model.predict_on_batch(np.ones((1, 1), "float32")).item() == expected


@pytest.mark.parametrize("switch", ["disable_eager_execution", "disable_v2_behavior"])
def test_code_that_leaves_eager_execution_converts(tmp_path, out, switch):
    path, code = file_with(tmp_path, f"import tensorflow as tf; tf.compat.v1.{switch}()" + SUMMING)
    migration.convert(path, out, code=[code], verify=False)
    np.testing.assert_array_equal(migration.load_model(out, code=[code]).predict_on_batch(X), [[[[3]], [[3]]]])
    assert tf.executing_eagerly()
