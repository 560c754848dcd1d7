"""Old code of every kind becomes native objects. The expected numbers are those of tf_keras on the old file."""

import json
import textwrap
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
from modern_opt.translated.operations import OPERATIONS
from tests.support.cases import Case, edited_h5

RANDOM = np.random.default_rng(0)
TOKENS = np.array([[3, 1, 2, 0, 0], [2, 2, 4, 1, 0], [4, 0, 0, 0, 0], [1, 3, 3, 2, 4]])
IMPORTS = "import tensorflow as tf\nfrom tensorflow import keras\nfrom tensorflow.keras import backend as K, layers\n"
LAYERS = """
class Block(layers.Layer):
    '''Has sublayers, statistics, dropout, noise, penalties, a constraint, and a mask that it changes.'''

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        limit = keras.constraints.MaxNorm(0.5)
        self.dense = layers.Dense(3, kernel_regularizer="l2", kernel_constraint=limit, name="inner")
        self.norm, self.drop = layers.BatchNormalization(momentum=0.5), layers.Dropout(RATE)

    def call(self, x, mask=None, training=None):
        for _ in range(2):
            x = tf.tanh(self.dense(x * tf.cast(mask, x.dtype)[..., None]))
        self.add_loss(0.1 * tf.reduce_mean(x**2))
        return self.drop(self.norm(tf.identity(x[:, 1:]), training=training), training=training)

    def compute_mask(self, inputs, mask=None):
        return mask[:, 1:]


class Cell(layers.Layer):
    state_size = 2

    def build(self, shape):
        self.kernel = self.add_weight("kernel", (shape[-1] + 2, 2))

    def call(self, x, states):
        h = tf.sin(tf.concat([x, states[0]], -1) @ self.kernel)
        return h, [h]


class Pair(layers.Layer):
    def call(self, inputs, extra=None, scale=1.0):
        return {"sum": scale * inputs[0] + extra, "product": inputs[0] * inputs[1]}


def bent(x):
    return x * K.sigmoid(2 * x)


def total(w):
    return 0.01 * K.sum(K.abs(K.sum(w, axis=K.ndim(w) - 1)))


def smoothed(y_true, y_pred):
    return K.categorical_crossentropy(0.9 * y_true + 0.05, y_pred)


def gap(y_true, y_pred):
    return K.max(K.abs(y_true - y_pred), -1)


class Largest(keras.metrics.Metric):
    def __init__(self, name="largest", **kwargs):
        super().__init__(name=name, **kwargs)
        self.value = self.add_weight("value", initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.value.assign(tf.maximum(self.value, tf.reduce_max(y_pred)))

    def result(self):
        return self.value


class Slowing(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return 0.1 / (1 + tf.cast(step, "float32"))

    def get_config(self):
        return {}


def build():
    tokens = keras.Input((None,), dtype="int32")
    h = Block(name="block")(layers.Embedding(5, 3, mask_zero=True)(tokens))
    h = layers.RNN(Cell())(h)
    both = Pair()([h, 2 * h], extra=h, scale=3.0)
    h = layers.Dense(3, bent, kernel_regularizer=total, activity_regularizer=total)(both["sum"] + both["product"])
    model = keras.Model(tokens, layers.Dense(2, "softmax")(h))
    model.compile(tf.keras.optimizers.SGD(Slowing(), 0.5), smoothed, [gap, Largest()])
    return model
"""
TARGETS = np.eye(2, dtype="float32")[[0, 1, 1, 0]]


def saved(folder, source, name="model.h5"):
    """The file of the model that `build()` in `source` makes, after one step, and that model."""
    code = folder / f"code_{folder.name}.py"
    code.write_text(IMPORTS + textwrap.dedent(source))
    tf_keras.utils.set_random_seed(0)
    old = legacy_opt.import_file(code, era="tf-2.10").build()
    if old.optimizer:
        old.train_on_batch(TOKENS, TARGETS)
    tf_keras.models.save_model(old, folder / name)
    return folder / name, code, old


def names_in(path):
    return set(json.dumps(json.loads(zipfile.Path(path, "config.json").read_text())).split('"'))


def assert_same_steps(new, old):
    for tokens in (TOKENS, TOKENS[:3, :4], TOKENS):
        wanted = old.train_on_batch(tokens, TARGETS[: len(tokens)], return_dict=True)
        new.reset_metrics()
        assert new.train_on_batch(tokens, TARGETS[: len(tokens)], return_dict=True) == pytest.approx(wanted, rel=1e-4)
        np.testing.assert_allclose(new.predict_on_batch(tokens), old.predict_on_batch(tokens), rtol=1e-4, atol=1e-6)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    source, code, old = saved(tmp_path_factory.mktemp("everything"), "RATE = 1e-9\n" + LAYERS)
    return migration.convert(source, code=code), old


def test_every_kind_of_object_trains_on_without_its_code(everything):
    report, old = everything
    assert report.status == "verified", report
    assert not any(name.startswith("migration") for name in names_in(report.output))
    assert report.open_with[-1].startswith("model = keras.saving.load_model(")
    new = keras.saving.load_model(report.output)
    assert "block/inner/kernel" in new.get_layer("block").weights[0].path
    assert_same_steps(new, old)


def test_a_layer_that_is_frozen_later_keeps_its_statistics(everything):
    model = keras.saving.load_model(everything[0].output)
    block = model.get_layer("block")
    for trainable in (False, True):
        block.trainable, before = trainable, block.get_weights()
        model(TOKENS, training=True)
        assert all(map(np.array_equal, before, block.get_weights())) != trainable


def test_another_rank_gets_a_clear_error(everything):
    with pytest.raises(ValueError, match=r"with the shapes \[\(None, None, 3\)\].*--hosted"):
        keras.saving.load_model(everything[0].output).get_layer("block")(np.ones((2, 3), "float32"))


NOISY = """
class Noisy(layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.noise = layers.GaussianNoise(3.0)

    def call(self, x, training=None):
        return K.in_train_phase(lambda: K.dropout(x, 0.25), x, training), self.noise(x, training=training)


def build():
    x = keras.Input((100,))
    return keras.Model(x, Noisy()(x))
"""


def test_noise_keeps_its_distribution_and_its_phase(tmp_path):
    source, code, _ = saved(tmp_path, NOISY)
    report = migration.convert(source, code=code)
    assert report.status == "verified", report
    keras.utils.set_random_seed(0)
    model, ones = keras.saving.load_model(report.output), np.ones((200, 100), "float32")
    dropped, noisy = map(keras.ops.convert_to_numpy, model(ones, training=True))
    np.testing.assert_allclose([np.mean(dropped == 0), dropped.mean(), noisy.std() / 3], [0.25, 1, 1], atol=0.02)
    assert not np.array_equal(noisy, keras.ops.convert_to_numpy(model(ones, training=True)[1]))
    assert all((y == 1).all() for y in model.predict_on_batch(ones))
    assert [layer.rate for layer in model.layers[1].dropouts] == [0.25]


INVERTING = """
class Inverting(layers.Layer):
    def call(self, x):
        return tf.linalg.inv(x + 9 * tf.eye(2))


class Doubling(layers.Layer):
    def call(self, x):
        return 2 * x


def build():
    return keras.Sequential([keras.Input((2, 2)), Inverting(name="inverse"), Doubling(name="double")])
"""


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="hosted code needs TensorFlow")
def test_what_cannot_be_translated_stays_hosted_and_the_report_names_its_line(tmp_path):
    source, code, _ = saved(tmp_path, INVERTING)
    report = migration.convert(source, code=code)
    assert report.status == "verified"
    assert f"uses the operation MatrixInverse, at {code.name}:7" in " ".join(report.notes)
    assert {rule.name: rule.where for rule in report.rules} == {"hosted-layer": ["inverse"], "translated": ["Doubling"]}
    asked = migration.convert(source, code=code, hosted=True, force=True)
    assert {rule.name: rule.where for rule in asked.rules} == {"hosted-layer": ["inverse", "double"]}
    assert migration.verify(source, asked.output, code=code).rules == asked.rules


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="hosted code needs TensorFlow")
@pytest.mark.parametrize("wrong", ["AddV2", "Neg"], ids=["differs", "does-not-run"])
def test_a_translation_that_fails_the_check_gives_way_to_the_code_itself(monkeypatch, out, wrong):
    monkeypatch.setitem(OPERATIONS, "Mul", OPERATIONS[wrong])
    case = Case("tf210-savedmodel-custom-layer")
    report = migration.convert(case.source, out, **case.arguments)
    assert report.status == "verified"
    assert "failed the check in that form" in report.notes[-1]
    case.assert_reproduced_by(migration.load_model(out, code=case.arguments["code"]))


OWN_OPTIMIZERS = """
class Stepping(tf.keras.optimizers.experimental.Optimizer):
    def __init__(self, learning_rate=0.1, name="Stepping", **kwargs):
        super().__init__(name, **kwargs)
        self._learning_rate = self._build_learning_rate(learning_rate)

    def build(self, var_list):
        super().build(var_list)
        if not getattr(self, "_built", False):
            self._built, self.sums = True, [self.add_variable_from_reference(var, "sum") for var in var_list]

    def update_step(self, gradient, variable):
        total = self.sums[self._index_dict[self._var_key(variable)]]
        variable.assign_sub(self.learning_rate * total.assign_add(gradient))

    def get_config(self):
        return {**super().get_config(), "learning_rate": self._serialize_hyperparameter(self._learning_rate)}


class Summing(tf.compat.v1.train.Optimizer):
    def __init__(self, learning_rate):
        super().__init__(False, "Summing")
        self._lr = learning_rate

    def _create_slots(self, var_list):
        for var in var_list:
            self._zeros_slot(var, "sum", self._name)

    def _resource_apply_dense(self, grad, var):
        return var.assign_sub(self._lr * self.get_slot(var, "sum").assign_add(grad))


def build():
    model = keras.Sequential([keras.Input((5,)), layers.Dense(2, "tanh")])
    model.compile(Stepping(), "mse")
    return model
"""


@pytest.mark.slow
@pytest.mark.parametrize("generation", ["Keras 2.11", "tf.train"])
def test_a_subclass_of_any_generation_of_optimizers_goes_on_with_its_state(tmp_path, generation):
    source, code, old = saved(tmp_path, OWN_OPTIMIZERS)
    told = {}
    if generation == "tf.train":  # It has the same rule, so it gets the other's state.
        optimizer = legacy_opt.import_file(code, era="tf-2.10").Summing(0.1)
        optimizer.apply_gradients([(0 * weight, weight) for weight in old.weights])
        for weight, total in zip(old.weights, old.optimizer.sums, strict=True):
            optimizer.get_slot(weight, "sum").assign(total)
        told["weights"] = tf.train.Checkpoint(net=tf_keras.Sequential(old.layers), optimizer=optimizer).write(
            tmp_path / "c"
        )
        told["optimizer"] = {"class_name": "Summing", "config": {"learning_rate": 0.1}}
    report = migration.convert(source, code=code, **told)
    assert report.status == "verified", report
    new = keras.saving.load_model(report.output)
    for _ in range(3):
        new.reset_metrics()
        assert new.train_on_batch(TOKENS, TARGETS) == pytest.approx(old.train_on_batch(TOKENS, TARGETS), rel=1e-5)


def test_a_regularizer_that_a_rule_wraps_is_translated_too(tmp_path, out):
    def regularize(config):
        config["config"]["layers"][-1]["config"]["activity_regularizer"] = "total"

    (tmp_path / "mine.py").write_text("from keras import backend as K\ndef total(y):\n    return 0.1 * K.sum(y * y)\n")
    report = migration.convert(edited_h5("k224-adam", tmp_path, regularize), out, code=tmp_path / "mine.py")
    assert report.status == "verified", report
    assert "modern_opt.translated>TranslatedRegularizer" in names_in(out)


ONE_HOT_IF = """
def either(y_true, y_pred):
    if {}:
        y_true = tf.one_hot(tf.cast(tf.reshape(y_true, [-1]), "int32"), 2)
    return K.mean(K.square(y_true - y_pred), -1)


def build():
    model = keras.Sequential([layers.Dense(2, input_shape=(5,))])
    model.compile(keras.optimizers.SGD(0.01), either)
    return model
"""


def test_a_loss_may_ask_whether_its_targets_are_class_numbers(tmp_path):
    source, code, old = saved(tmp_path, ONE_HOT_IF.format("y_true.shape[-1] == 1"))
    new, wanted = migration.load_model(source, code=code), old.test_on_batch(TOKENS, TARGETS)
    assert new.test_on_batch(TOKENS, TARGETS.argmax(-1)) == pytest.approx(wanted, rel=1e-5)


def test_a_loss_that_asks_for_their_type_is_reported(tmp_path):
    source, code, _ = saved(tmp_path, ONE_HOT_IF.format("y_true.dtype.is_integer"))
    with pytest.warns(legacy_opt.IncompleteWarning, match="either treats targets of a whole-number type"):
        migration.load_model(source, code=code)


def test_a_masked_loss_of_class_numbers_is_checked(tmp_path):
    source = """
    def masked(labels, logits):
        values = keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="none")(labels, logits)
        counts = tf.cast(labels != 0, values.dtype)
        return tf.reduce_sum(values * counts) / tf.reduce_sum(counts)

    def make():
        model = keras.Sequential([layers.Embedding(5, 3, mask_zero=True), layers.Dense(5)])
        model.compile(keras.optimizers.SGD(0.1), masked)
        return model
    """
    code = tmp_path / "tagger.py"
    code.write_text(IMPORTS + textwrap.dedent(source))
    tf_keras.models.save_model(legacy_opt.import_file(code, era="tf-2.10").make(), tmp_path / "old.h5")
    report = migration.convert(tmp_path / "old.h5", code=code)
    assert report.status == "verified", report
    assert any("sample weights" in check.name for check in report.checks)


@pytest.mark.parametrize("name", ["tf28-own-softmax-as-logits", "tf213-own-loss-on-a-mask"])
def test_what_a_translation_would_change_is_right_without_the_check(name):
    case = Case(name)
    case.assert_reproduced_by(migration.load_model(case.source, code=case.arguments["code"]))


def test_a_loss_that_squeezes_its_targets_trains_with_an_open_batch(tmp_path):
    source = """
    def squeezing(y_true, y_pred):
        return tf.square(tf.squeeze(y_true) - tf.squeeze(y_pred))

    def build():
        model = keras.Sequential([layers.Dense(2, input_shape=(5,))])
        model.compile(keras.optimizers.SGD(0.01), squeezing)
        return model
    """
    source, code, old = saved(tmp_path, source)
    new, tokens, targets = migration.load_model(source, code=code), TOKENS[[0, 1, 2, 3, 0]], TARGETS[[0, 1, 2, 3, 0]]
    wanted, got = (model.fit(tokens, targets, 3, verbose=0, shuffle=False).history["loss"] for model in (old, new))
    assert got == pytest.approx(wanted, rel=1e-5)
