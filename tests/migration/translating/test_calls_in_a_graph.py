"""A custom layer is called as its release called it. The expected numbers are plain arithmetic."""

import keras
import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.cases import Case
from tests.support.writing import written

CODE = """
import keras
import tensorflow as tf
from keras import backend as K


class NonMasking(keras.layers.Layer):
    def compute_mask(self, x, mask=None):
        return None

    def call(self, x, mask=None):
        return x


class Keywords(NonMasking):
    def call(self, x, **kwargs):
        return x * (2 if kwargs.get("mask") is None else 3)


class AsksPython(keras.layers.Layer):
    def call(self, x, training=None):
        return x * (2 if training else 1)


class AsksK(keras.layers.Layer):
    def call(self, x, training=None):
        return K.in_train_phase(2 * x, x, training=training)


class ReadsThePhase(keras.layers.Layer):
    def call(self, x):
        return x * K.cast(K.learning_phase(), "float32")


class HidesItsPhase(keras.layers.Layer):
    def call(self, x):
        return K.in_train_phase(2 * x, x) + 0


class Averaging(keras.layers.Layer):
    def build(self, shape):
        self.mean = self.add_weight(name="mean", shape=(1,), trainable=False)

    def call(self, x):
        self.add_update(K.moving_average_update(self.mean, K.mean(x, (0, 1)), 0.5), x)
        return x + 0


class Doubling(keras.layers.Layer):
    def build(self, shape):
        self.scale = self.add_weight(name="scale", shape=(1,), initializer="ones")
        self.twice = tf.function(lambda: 2 * self.scale)()

    def call(self, x):
        return x * self.twice


class Penalizing(keras.layers.Layer):
    def call(self, x):
        self.add_loss(K.mean(x), inputs=x)
        return x + 0

    def compute_output_shape(self, shape):
        return shape


class Dropping(keras.layers.Layer):
    def call(self, x):
        return tf.nn.dropout(x, 0.1)


class Cell(keras.layers.Layer):
    state_size = 1

    def call(self, x, states):
        return 10 * x, [x]
"""
X = np.array([[[2], [0]]], "float32")
SHAPE = {"batch_input_shape": [None, 2, 1]}
MASKING = {"class_name": "Masking", "config": {"name": "masking", **SHAPE}}
DROPOUT = {"class_name": "Dropout", "config": {"name": "dropout", "rate": 0.5}}
HOSTED = [False, True] if keras.backend.backend() == "tensorflow" else [False]


def own(name, **settings):
    return {"class_name": name, "config": {"name": "own", **settings}}


def opened(source, **options):
    yield legacy_opt.load_model(source, **options)
    yield from (migration.load_model(source, hosted=hosted, **options) for hosted in HOSTED)


@pytest.mark.parametrize(
    ("version", "release", "name", "wanted"),
    [
        ("2.2.4", "keras==2.2.4", "NonMasking", 1 + 2),  # The masked step counts.
        ("2.4.0", "tensorflow==2.4", "NonMasking", 1),  # It keeps its mask, and counts as 0.
        ("2.2.4", "keras==2.2.4", "Keywords", 2),
        ("2.2.4-tf", "tensorflow==1.15", "Keywords", 3),
    ],
)
def test_masks(version, release, name, wanted, tmp_path):
    source, code = written(tmp_path, version, [MASKING, own(name)], "mae", CODE)
    targets = np.array([[[0], [4 * (name == "NonMasking")]]], "float32")
    for model in opened(source, code=code, saved_by=release):
        assert model.test_on_batch(X, targets) == pytest.approx(wanted)


def test_at_a_masked_step_an_own_cell_gives_its_state(tmp_path):
    rnn = {"class_name": "RNN", "config": {"name": "rnn", "cell": own("Cell")}}
    source, code = written(tmp_path, "2.2.4", [MASKING, rnn], "mae", CODE)
    for model in opened(source, code=code):
        assert model.predict_on_batch(X).item() == 2


@pytest.mark.parametrize(("name", "wanted"), [("AsksPython", 1), ("AsksK", 2)])
def test_only_k_knew_the_phase(name, wanted, tmp_path):
    source, code = written(tmp_path, "2.2.4", [own(name, **SHAPE)], "mae", CODE)
    for model in opened(source, code=code):
        assert np.mean(model(X, training=True)) == wanted


@pytest.mark.parametrize(("version", "release", "wanted"), [("2.2.4-tf", "2.1", 1), ("2.4.0", "2.4", 0)])
def test_the_first_eager_releases_still_set_the_phase(version, release, wanted, tmp_path):
    source, code = written(tmp_path, version, [own("ReadsThePhase", **SHAPE)], "mae", CODE)
    for model in opened(source, code=code, saved_by=f"tensorflow=={release}"):
        assert [np.mean(model(X, training=training)) for training in (True, False)] == [wanted, 0]


@pytest.mark.parametrize(("version", "after_predicting"), [("2.2.4", 0), ("2.4.0", 0.5)])
def test_in_a_graph_only_training_ran_updates(version, after_predicting, tmp_path):
    source, code = written(tmp_path, version, [own("Averaging", **SHAPE)], "mae", CODE, [[0]])
    for model in opened(source, code=code):
        model(X, training=False)
        assert model.get_weights()[0] == [after_predicting]
        model(X, training=True)
        assert model.get_weights()[0] == [(after_predicting + 1) / 2]


@pytest.mark.parametrize(
    ("layers", "gap"),
    [
        ([own("HidesItsPhase", **SHAPE)], "may never have turned on"),
        ([own("HidesItsPhase", **SHAPE), DROPOUT], None),
        ([own("AsksK", **SHAPE)], None),
        ([own("TimeDistributed", layer=own("Penalizing"), **SHAPE)], "dropped a loss"),
        ([own("Penalizing", **SHAPE)], None),
    ],
)
def test_what_standalone_keras_overlooked_is_reported(layers, gap, tmp_path):
    source, code = written(tmp_path, "2.2.4", layers, "mae", CODE)
    problems = migration.convert(source, code=code, verify=False).problems
    assert [gap in problem for problem in problems] == ([True] if gap else [])


@pytest.mark.parametrize(
    ("name", "fact"), [("NonMasking", "its very input"), ("Dropping", "the share to drop"), ("Keywords", None)]
)
def test_an_open_release_is_reported_where_the_code_depends_on_it(name, fact, tmp_path):
    source, code = written(tmp_path, "2.2.4-tf", [MASKING, own(name)], "mae", CODE)
    report = migration.convert(source, code=code, verify=False)
    facts = [text for text in ("its very input", "the share to drop") if any(text in p for p in report.problems)]
    assert facts == ([fact] if fact else [])


def test_tensors_from_build_follow_their_weights_in_eager_execution(out):
    case = Case("k224-tensors-from-build")
    code = case.arguments["code"]
    case.assert_reproduced_by(legacy_opt.load_model(case.source, code=code))
    migration.convert(case.source, out, code=code, hosted=True, verify=False)
    case.assert_reproduced_by(migration.load_model(out, code=code))


def test_a_tensor_from_a_traced_function_in_build_follows_its_weight(tmp_path):
    source, code = written(tmp_path, "2.2.4", [own("Doubling", **SHAPE)], "mae", CODE, [[5]])
    for model in opened(source, code=code):
        np.testing.assert_array_equal(model(X), 10 * X)
