"""A helper in the user's script stays out of the model if it only shares a name with something in the file."""

import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.cases import Case
from tests.support.writing import written

IMPORTS = "import numpy as np\nimport keras\nfrom keras import backend as K\n"
X = np.array([[[1], [3]]], "float32")
SHAPE = {"name": "own", "batch_input_shape": [None, 2, 1]}
POOL = """
def mean(x):
    return K.mean(x, 1)

class Pool(keras.layers.Layer):
    def __init__(self, {}, **kwargs):
        super().__init__(**kwargs)
        self.how = how

    def call(self, x):
        return {}
"""


def both(folder, name, settings, code, arrays=(), loss="mse"):
    layer = {"class_name": name, "config": SHAPE | settings}
    path, code = written(folder, "2.2.4", [layer], loss, IMPORTS + code, arrays)
    return migration.load_model(path, code=[code]), legacy_opt.load_model(path, code=[code])


@pytest.mark.parametrize(
    ("argument", "result"),
    [
        ("how", "K.mean(x, 1) if self.how == 'mean' else K.max(x, 1)"),
        ("how", "K.max(x, 1) if self.how in ('max', 'top') else K.mean(x, 1)"),
        ("how='max'", "getattr(K, self.how)(x, 1)"),
        ("how=None", "self.how(x)"),
    ],
)
def test_a_setting_of_a_custom_layer_is_a_word_or_a_function_as_the_class_takes_it(tmp_path, argument, result):
    for model in both(tmp_path, "Pool", {"how": "mean"}, POOL.format(argument, result)):
        assert model.predict_on_batch(X) == 2


@pytest.mark.parametrize(
    "helper",
    [
        "def same(a, b): return a == b",
        "def uniform(n): return np.ones(n) / n",
        "def zeros(n): return np.zeros(n)",
        "def Conv1D(width): return keras.layers.Conv1D(width, 3)",
        "class Conv1D: pass",
        "def linear(x, size): return keras.layers.Dense(size)(x)",
        "def linear(x): return np.asarray(x) + 1",
        "def mse(a, b): return ((a - b) ** 2).mean()",
        "from math import pow as mse",
    ],
)
def test_a_helper_leaves_a_built_in_layer_and_its_loss_alone(tmp_path, helper):
    start = {"class_name": "VarianceScaling", "config": {"distribution": "uniform"}}
    settings = {"filters": 1, "kernel_size": [1], "padding": "same", "activation": "linear"}
    for model in both(tmp_path, "Conv1D", settings | {"kernel_initializer": start}, helper, [[[[2]]], [0]]):
        assert model.test_on_batch(X, X) == (1**2 + 3**2) / 2


@pytest.mark.parametrize(("registering", "wanted"), [("", 3), ("keras.utils.get_custom_objects()['relu'] = relu", 0)])
def test_a_sublayer_has_the_activation_of_keras_unless_the_code_registered_its_own(tmp_path, registering, wanted):
    code = f"""
def relu(x):
    return 0 * x
{registering}
class Holding(keras.layers.Layer):
    def build(self, shape):
        self.inner = keras.layers.Activation("relu")

    def call(self, x):
        return self.inner(x)
"""
    for model in both(tmp_path, "Holding", {}, code):
        assert model.predict_on_batch(X).max() == wanted


def test_a_helper_that_could_be_the_activation_is_named_where_it_fails(tmp_path):
    with pytest.raises(migration.MigrationError, match="Both Keras and your code have the activation 'relu'"):
        both(tmp_path, "Activation", {"activation": "relu"}, "def relu(x): return K.reshape(x, (7, 7, -2))")


def test_a_loss_gets_back_the_function_and_the_object_that_it_saved(tmp_path):
    code = """
def double(x):
    return 2 * x

class Around(keras.losses.Loss):
    def __init__(self, change, inner):
        super().__init__()
        self.change, self.inner = change, inner

    def call(self, t, y):
        return self.inner.call(t, self.change(y))
"""
    inner = {"class_name": "MeanAbsoluteError", "config": {"reduction": "auto"}, "__passive_serialization__": True}
    loss = {"class_name": "Around", "config": {"change": "double", "inner": inner}}
    path, code = written(tmp_path, "2.10.0", [{"class_name": "ReLU", "config": SHAPE}], loss, IMPORTS + code)
    assert migration.load_model(path, code=[code]).test_on_batch(X, X) == (1 + 3) / 2


def test_a_function_with_the_name_of_a_lambda_layer_that_needs_none(tmp_path, out):
    case = Case("k224-lambda-arithmetic")
    layer = next(layer for layer in legacy_opt.load_model(case.source).layers if "Lambda" in type(layer).__name__)
    (tmp_path / "own.py").write_text(f"def {layer.name}(x):\n    return x / 255\n")
    (problem,) = migration.convert(case.source, out, code=[tmp_path / "own.py"], verify=False).problems
    assert f"Your function `{layer.name}` runs in Lambda layer" in problem


FACTORY = """
def focal(gain=2, shift=0):
    def focal(t, y):
        return gain * K.abs(t - y) + shift
    return focal
"""


@pytest.mark.parametrize("code", [FACTORY, "def focal(gain): return lambda t, y: gain * K.abs(t - y)"])
def test_a_factory_is_not_taken_for_the_loss_that_it_made(tmp_path, out, code):
    path, own = written(tmp_path, "2.2.4", [{"class_name": "ReLU", "config": SHAPE}], "focal", IMPORTS + code)
    for load in (lambda: migration.convert(path, out, code=[own]), lambda: legacy_opt.load_model(path, code=[own])):
        with pytest.raises(migration.MigrationError, match=r"add `focal = focal\(...\)`"):
            load()
    own.write_text(IMPORTS + code + "\nfocal = focal(3)")
    assert migration.load_model(path, code=[own]).test_on_batch(X, 0 * X) == 3 * (1 + 3) / 2
    assert any("gain=3" in note for note in migration.convert(path, out, code=[own], verify=False).notes)
