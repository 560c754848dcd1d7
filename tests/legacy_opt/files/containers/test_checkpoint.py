"""Every array of a `tf.train.Checkpoint` is used or reported, and no choice between objects is made blindly."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
from tests.support.refusals import assert_refused

TRAINING = {"optimizer": "Adam", "loss": "mse"}


def network(units=2):
    return tf_keras.Sequential([tf_keras.layers.Dense(units, input_shape=(3,), name="head")])


@pytest.fixture
def model(tmp_path):
    made = network()
    (tmp_path / "model.json").write_text(made.to_json())
    return made


def stepped(model, cls=tf_keras.optimizers.legacy.Adam):
    optimizer = cls()
    optimizer.apply_gradients([(tf.ones_like(weight), weight) for weight in model.trainable_weights])
    return optimizer


def written(folder, **objects):
    return tf.train.Checkpoint(**objects).write(str(folder / "ckpt"))


def test_two_models_that_both_fit_are_refused_by_name(tmp_path, out, model):
    weights = written(tmp_path, online=model, target=network())
    assert_refused(tmp_path / "model.json", out, "2 models that fit .*'online', 'target'", weights=weights)
    with pytest.raises(legacy_opt.MigrationError, match="2 models"):
        legacy_opt.load_model(tmp_path / "model.json", weights=weights)


def test_the_one_model_that_fits_is_taken_and_the_other_is_reported(tmp_path, out, model):
    report = migration.convert(tmp_path / "model.json", out, weights=written(tmp_path, a=network(5), b=model))
    assert report.status == "partial"
    assert "left behind: 'a' (2)" in report.problems[0]
    np.testing.assert_array_equal(migration.load_model(out).get_weights()[0], model.get_weights()[0])


@pytest.mark.parametrize("cls", [tf_keras.optimizers.legacy.Adam, tf_keras.optimizers.Adam], ids=["V2", "2.11"])
@pytest.mark.parametrize("told", [{}, TRAINING], ids=["untold", "told"])
def test_an_optimizer_under_another_key_is_reported(tmp_path, out, model, cls, told):
    weights = written(tmp_path, model=model, opt=stepped(model, cls))
    report = migration.convert(tmp_path / "model.json", out, weights=weights, verify=False, **told)
    assert report.status == "partial"
    assert "left behind: 'opt'" in report.problems[0]
    with pytest.warns(legacy_opt.IncompleteWarning, match="'opt'"):
        legacy_opt.load_model(tmp_path / "model.json", weights=weights, **told)


def test_the_optimizer_of_another_model_is_not_taken_for_that_of_this_one(tmp_path, out, model):
    other = network(5)
    weights = written(tmp_path, a=model, b=other, optimizer=stepped(other, tf_keras.optimizers.Adam))
    assert_refused(tmp_path / "model.json", out, "do not fit Adam", weights=weights, **TRAINING)
    weights = written(tmp_path, a=model, b=other, optimizer=stepped(other))
    report = migration.convert(tmp_path / "model.json", out, weights=weights, verify=False, **TRAINING)
    assert report.status == "partial"
    assert "'optimizer'" in report.problems[0]
    assert int(migration.load_model(out).optimizer.iterations) == 0


def test_a_loose_array_is_a_gap_and_a_counter_a_note(tmp_path, model):
    objects = {"model": model, "optimizer": stepped(model), "epoch": tf.Variable(7)}
    report = migration.convert(tmp_path / "model.json", weights=written(tmp_path, **objects), **TRAINING)
    assert (report.status, report.problems) == ("verified", [])
    assert "'epoch', which is 7" in " ".join(report.notes)
    weights = written(tmp_path, log_alpha=tf.Variable(0.5), **objects)
    (gap,) = migration.inspect(tmp_path / "model.json", weights=weights, **TRAINING).gaps
    assert "'log_alpha' (1)" in gap
