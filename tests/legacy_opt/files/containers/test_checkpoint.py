"""Every array of a `tf.train.Checkpoint` is used or reported, and no choice between objects is made blindly."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
from tests.support.remedies import offered, refusal_of

TRAINING = {"optimizer": "Adam", "loss": "mse"}


def network(units=2, name="head"):
    return tf_keras.Sequential([tf_keras.layers.Dense(units, input_shape=(3,), name=name)])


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


def test_two_models_that_both_fit_are_refused_and_each_choice_works(tmp_path, out, model):
    models = {"online": model, "target": network()}
    weights = written(tmp_path, **models, opt=stepped(model))
    error = refusal_of(tmp_path / "model.json", out, weights=weights)
    assert offered("--select", error.remedy) == ["online,opt", "target"]
    for select, wanted in zip(offered("--select", error.remedy), models.values(), strict=True):
        loaded = migration.load_model(tmp_path / "model.json", weights=weights, select=select, **TRAINING)
        np.testing.assert_array_equal(loaded.get_weights()[0], wanted.get_weights()[0])
        assert int(loaded.optimizer.iterations) == (wanted is model)
    with pytest.raises(legacy_opt.MigrationError, match="2 models"):
        legacy_opt.load_model(tmp_path / "model.json", weights=weights)


@pytest.mark.parametrize(("name", "other", "is_found"), [("head", "tail", True), ("dense", "dense_1", False)])
def test_only_names_that_someone_chose_tell_twins_apart(tmp_path, name, other, is_found):
    (tmp_path / "model.json").write_text((model := network(name=name)).to_json())
    weights = written(tmp_path, a=network(name=other), b=model)
    if is_found:
        assert offered("--select", *migration.inspect(tmp_path / "model.json", weights=weights).gaps) == ["b"]
    else:
        assert "2 models" in refusal_of(tmp_path / "model.json", weights=weights).cause


def test_the_one_model_that_fits_is_taken_and_the_other_is_reported(tmp_path, out, model):
    weights = written(tmp_path, a=network(5), b=model)
    report = migration.convert(tmp_path / "model.json", out, weights=weights)
    assert report.status == "partial"
    assert "left behind: 'a' (2)" in report.problems[0]
    np.testing.assert_array_equal(migration.load_model(out).get_weights()[0], model.get_weights()[0])
    (select,) = offered("--select", report.problems[0])
    report = migration.verify(tmp_path / "model.json", out, weights=weights, select=select)
    assert (report.status, "left behind: 'a' (2)" in report.notes[0]) == ("verified", True)


@pytest.mark.parametrize("cls", [tf_keras.optimizers.legacy.Adam, tf_keras.optimizers.Adam], ids=["V2", "2.11"])
def test_an_optimizer_is_found_by_its_slots_under_any_key(tmp_path, model, cls):
    other = network(2, "other")
    optimizer = stepped(model, cls)
    optimizer.iterations.assign(5)
    weights = written(tmp_path, a=model, b=other, optimizer=stepped(other, cls), z=optimizer, epoch=tf.Variable(7))
    found = migration.inspect(tmp_path / "model.json", weights=weights, **TRAINING)
    assert (found.steps, found.state_arrays) == (5, 4)
    assert found.objects == [
        "a: model, 8 parameters in 2 arrays",
        "b: model, 8 parameters in 2 arrays",
        "optimizer: optimizer of b",
        "z: optimizer of a",
        "epoch: counter, at 7",
    ]
    error = refusal_of(tmp_path / "model.json", weights=weights, select="a,optimizer")
    assert offered("--select", error.remedy) == ["a,z"]
    for select in ("c", "a,b", "epoch", "a,z,z"):
        assert "z: optimizer of a" in refusal_of(tmp_path / "model.json", weights=weights, select=select).remedy


def test_optimizers_without_slots_leave_a_choice(tmp_path, model):
    other, sgd = network(5), tf_keras.optimizers.legacy.SGD
    weights = written(tmp_path, a=model, b=other, first=stepped(model, sgd), second=stepped(other, sgd))
    error = refusal_of(tmp_path / "model.json", weights=weights, optimizer="SGD", loss="mse")
    assert offered("--select", error.remedy) == ["a,first", "a,second"]


def test_a_loose_array_is_a_gap_and_a_counter_a_note(tmp_path, model):
    objects = {"model": model, "optimizer": stepped(model), "epoch": tf.Variable(7)}
    report = migration.convert(tmp_path / "model.json", weights=written(tmp_path, **objects), **TRAINING)
    assert (report.status, report.problems) == ("verified", [])
    assert "'epoch', which is 7" in " ".join(report.notes)
    weights = written(tmp_path, log_alpha=tf.Variable(0.5), **objects)
    (gap,) = migration.inspect(tmp_path / "model.json", weights=weights, **TRAINING).gaps
    assert "'log_alpha' (1)" in gap


def test_the_optimizer_that_a_nested_model_once_had_is_named_as_such(tmp_path, out):
    base = network()
    base.compile(stepped(base), "mse")
    model = tf_keras.Sequential([base, tf_keras.layers.Dense(1)])
    model.compile(stepped(model), "mse")
    model.save(tmp_path / "saved")
    (problem,) = migration.convert(tmp_path / "saved", out, verify=False).problems
    assert "left behind: 'layer_with_weights-0/optimizer'" in problem
    (select,) = offered("--select", problem)
    assert migration.convert(tmp_path / "saved", out, select=select, force=True).status == "verified"


def test_an_archive_leaves_that_optimizer_behind_too(tmp_path, out):
    base = network()
    base.compile(stepped(base, tf_keras.optimizers.Adam), "mse")
    model = tf_keras.Sequential([base, tf_keras.layers.Dense(1)])
    model.compile(stepped(model, tf_keras.optimizers.Adam), "mse")
    model.save(tmp_path / "old.keras")
    (problem,) = migration.convert(tmp_path / "old.keras", out).problems
    assert "left behind: 'layers/sequential/optimizer'" in problem
