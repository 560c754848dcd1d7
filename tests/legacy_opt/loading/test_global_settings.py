"""What the user's code sets or reads of Keras's global settings, and what it draws at random."""

import numpy as np
import pytest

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


SCALING = """
{top}
class Own(keras.layers.Layer):
    def build(self, shape):
        {build}

    def call(self, x):
        return x * K.cast({factor}, "float32")
"""


@pytest.mark.parametrize(
    ("top", "build", "factor", "name"),
    [
        ("M = np.random.normal(size=3)", "pass", "M", "M"),
        ("np.random.seed(0); M = np.random.normal(size=3)", "pass", "M", None),
        ("DATA = np.random.normal(size=3); M = np.ones(3)", "pass", "M", None),
        ("", "drawn = np.random.rand(3); self.m = K.constant(drawn)", "self.m", "Own.m"),
        ("", "self.m = np.arange(3); np.random.shuffle(self.m)", "self.m", "Own.m"),
        ("", "self.m = K.random_normal_variable((3,), 0, 1)", "self.m", "Own.m"),
        ("", "self.m = np.random.RandomState(0).rand(3)", "self.m", None),
        ("", "self.start = np.random.rand(3)", "1.0", None),
    ],
)
def test_numbers_that_were_drawn_once(tmp_path, top, build, factor, name):
    found = problems(tmp_path, SCALING.format(top=top, build=build, factor=factor))
    assert f"draws `{name}` at random" in found if name else "at random" not in found


@pytest.mark.parametrize(
    ("version", "factor", "is_reported"),
    [("2.6.0", "self.w[:1]", True), ("2.2.4", "self.w[:1]", False), ("2.6.0", "K.ones_like(self.w)", False)],
)
def test_a_tensor_that_kept_the_first_values_of_a_weight(tmp_path, out, version, factor, is_reported):
    build = f"self.w = self.add_weight(name='w', shape=(3,), initializer='uniform'); self.m = {factor}"
    layer = {"class_name": "Own", "config": {"name": "own", "batch_input_shape": [None, 3]}}
    source = IMPORTS + SCALING.format(top="", build=build, factor="self.m * self.w")
    path, code = written(tmp_path, version, [layer], "mse", source, [np.ones(3)])
    found = migration.convert(path, out, code=[code], verify=False).problems
    assert any("computes `Own.m` from a weight" in problem for problem in found) == is_reported


def test_a_small_change_with_each_load_is_not_taken_for_rounding(tmp_path, out):
    top = "import itertools; LOADS = itertools.count()"
    path, code = file_with(tmp_path, SCALING.format(top=top, build="self.m = 1 + next(LOADS) / 999", factor="self.m"))
    assert any("change from run to run" in problem for problem in migration.convert(path, out, code=[code]).problems)
