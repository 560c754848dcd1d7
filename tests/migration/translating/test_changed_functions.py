"""`K` and `tf` in the user's code are those of the file's release. The expected numbers are plain arithmetic."""

import keras
import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.writing import written

STANDALONE = "import keras\nimport tensorflow as tf\nfrom keras import backend as K\n"
TF_KERAS = "import tensorflow as tf\nfrom tensorflow import keras\nK = keras.backend\n"
RELEASES = {
    "keras==1.2.2": "1.2.2",
    "keras==2.0.6": "2.0.6",
    "keras==2.0.8": "2.0.8",
    "keras==2.2.4": "2.2.4",
    "tensorflow==1.15": "2.2.4-tf",
    "tensorflow==2.4": "2.4.0",
}
X = np.array([[0.5, 0.25]], "float32")
STEPS = "K.rnn(lambda x, s: (x, [x + 1]), p[..., None], [p[:, :1]], mask=p > 0.3)[1][:, 1]"
DROPOUT = "K.cast(K.equal(tf.nn.dropout(p, 1 - 1e-6), 0), 'float32')"
CTC = "K.ctc_batch_cost(t, K.one_hot([[1]], 2), K.constant([[1]]), K.constant([[1]]))"


def passing_on(release):
    config = {"name": "same", "activation": "linear", "batch_input_shape": [None, 2]}
    return {"class_name": "Activation", "config": config | ({"input_dtype": "float32"} if "=1.2" in release else {})}


@pytest.mark.parametrize(
    ("release", "formula", "wanted"),
    [
        ("keras==2.0.6", "K.binary_crossentropy(p, t)[:, 0]", np.log(2)),
        ("keras==2.0.6", "K.binary_crossentropy(target=t, output=p)[:, 0]", np.log(2)),
        ("keras==2.0.8", "K.binary_crossentropy(t, p)[:, 0]", np.log(2)),
        ("keras==2.0.6", "K.categorical_crossentropy(p, t + 1)", np.log(3 / 2 * 3)),
        ("keras==1.2.2", "tf.nn.sigmoid_cross_entropy_with_logits(p, t)[:, 0]", np.log1p(np.exp(0.5))),
        ("keras==1.2.2", "tf.nn.weighted_cross_entropy_with_logits(t, t + 1, 3.0)", 3 * np.log(2)),
        ("keras==2.0.8", "K.batch_normalization(p, t, t, t, t + 1, 4.0)[:, 0]", 0.25),
        ("keras==2.0.8", CTC, -np.log(1e-8)),
        ("keras==2.2.4", CTC, -np.log(1e-7)),
        ("keras==2.2.4", STEPS, 1.5),  # The state.
        ("tensorflow==1.15", STEPS, 0.5),  # The last output.
        ("keras==2.2.4", "keras.losses.get('hinge')(t, p)", 1),
        ("keras==2.2.4", "keras.metrics.get('binary_accuracy')(t + 2, 4 * p)", 0.5),
        ("keras==2.2.4", "p * K.cast(t != 0, 'float32')", 0.375),
        ("tensorflow==2.4", "p * K.cast(t != 0, 'float32')", 0),
        ("tensorflow==1.15", DROPOUT, 0),
        ("tensorflow==2.4", DROPOUT, 1),
        ("tensorflow==1.15", "tf.reduce_sum(p, reduction_indices=1)", 0.75),
        ("tensorflow==1.15", "tf.nn.pool(p[..., None], [2], 'MAX', data_format='NWC')", 0.5),  # Ported since.
        ("tensorflow==2.4", "tf.image.resize(p[..., None, None], (1, 1), tf.image.ResizeMethod.BILINEAR)", 0.375),
    ],
)
@pytest.mark.parametrize("imports", [STANDALONE, TF_KERAS], ids=["keras", "tf.keras"])
def test_the_file_decides_whatever_the_code_looks_like(release, formula, wanted, imports, tmp_path):
    if formula == CTC and keras.backend.backend() != "tensorflow":
        pytest.skip("It stays hosted.")
    code = f"{imports}def own(t, p):\n    return {formula} + 0 * K.sum(p)\n"
    source, code = written(tmp_path, RELEASES[release], [passing_on(release)], "own", code)
    for load in (legacy_opt.load_model, migration.load_model):
        model = load(source, code=code, saved_by=release)
        assert float(model.test_on_batch(X, 0 * X)) == pytest.approx(wanted, rel=1e-5, abs=1e-6)


def test_tensors_compare_by_value_again_afterwards(tmp_path):
    import tensorflow as tf

    source, code = written(tmp_path, "2.2.4", [passing_on("")], "own", f"{STANDALONE}def own(t, p):\n    return p")
    legacy_opt.load_model(source, code=code).test_on_batch(X, X)
    assert (tf.constant([0, 1]) != 0).numpy().tolist() == [False, True]


LAYER = """
class Own(keras.layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight(name="kernel", shape={shape})

    def call(self, x):
        return K.max(x * K.sum(self.kernel), -1, keepdims=True)
"""


def from_theano(folder, shape):
    layer = {"class_name": "Own", "config": {"name": "own", "batch_input_shape": [None, 2]}}
    code = STANDALONE + LAYER.format(shape=shape)
    return written(folder, "2.2.4", [layer], "mae", code, [np.ones(shape)], backend="theano")


def test_on_theano_each_tie_gets_the_gradient(tmp_path):
    source, code = from_theano(tmp_path, (1, 1))
    for load in (legacy_opt.load_model, migration.load_model):
        model = load(source, code=code)
        model.train_on_batch(np.ones((1, 2)), np.zeros((1, 1)))
        assert model.get_weights()[0].item() == pytest.approx(1 - 0.1 * 2)


@pytest.mark.parametrize(("shape", "count"), [((1, 1), 0), ((2, 1, 1), 1)])
def test_what_may_be_a_kernel_of_theano_is_reported(shape, count, tmp_path):
    source, code = from_theano(tmp_path, shape)
    report = migration.convert(source, code=code, verify=False)
    assert sum("Theano flipped a kernel" in problem for problem in report.problems) == count
