"""The check must be able to fail."""

import json

import keras
import numpy as np
import pytest

import migration
from migration.building import model as building
from migration.writing import keras3_file
from tests.support.cases import Case, edited_h5

CASE = Case("k224-adam")


def swap(a, b):
    first, second = a.numpy().copy(), b.numpy().copy()
    a.assign(second)
    b.assign(first)


def slot(model, layer, kind):
    return next(v for v in model.optimizer.variables if v.name.endswith(f"{layer}_kernel_{kind}"))


CORRUPTIONS = {
    "weights swapped": (lambda m: swap(m.layers[0].kernel, m.layers[1].kernel), "weights differ"),
    "slot zeroed": (lambda m: slot(m, "second", "momentum").assign(np.zeros((4, 4))), "second/kernel"),
    "slots of two layers swapped": (
        lambda m: swap(slot(m, "first", "velocity"), slot(m, "second", "velocity")),
        "first/kernel",
    ),
    "two kinds of slot swapped": (
        lambda m: swap(slot(m, "head", "momentum"), slot(m, "head", "velocity")),
        "head/kernel",
    ),
    "counter reset": (lambda m: m.optimizer.iterations.assign(0), "step counter"),
    "rate": (lambda m: m.optimizer.learning_rate.assign(m.optimizer.learning_rate * 1.01), "updates"),
    "epsilon": (lambda m: setattr(m.optimizer, "epsilon", m.optimizer.epsilon * 1.1), "updates"),
    "clipping": (lambda m: setattr(m.optimizer, "clipnorm", 5.0), "updates"),
    "activation": (
        lambda m: setattr(m.layers[1], "activation", keras.activations.relu),
        "first layer that differs is 'second'",
    ),
    "loss": (lambda m: m.compile(m.optimizer, "mae"), "losses"),
}


def convert_corrupted(source, out, corrupt, monkeypatch, **options):
    def build(*args, original=building.build, **kwargs):
        built = original(*args, **kwargs)
        corrupt(built)
        return built

    monkeypatch.setattr(building, "build", build)
    return migration.convert(source, out, **options)


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_a_corrupted_conversion_differs_and_is_not_written(name, out, monkeypatch):
    corrupt, named = CORRUPTIONS[name]
    report = convert_corrupted(CASE.source, out, corrupt, monkeypatch)
    assert (report.status, report.output, list(out.parent.iterdir())) == ("differs", None, [])
    assert named in " ".join(report.problems)


def test_even_a_tiny_epsilon_is_checked(out, monkeypatch):
    report = convert_corrupted(
        Case("k208-adam").source, out, lambda model: setattr(model.optimizer, "epsilon", 1e-7), monkeypatch
    )
    assert report.status == "differs"


def test_a_changed_dropout_rate_differs(tmp_path, out, monkeypatch):
    source = edited_h5(
        "k224-adam",
        tmp_path,
        lambda c: c["config"]["layers"].append({"class_name": "Dropout", "config": {"name": "drop", "rate": 0.5}}),
    )
    assert (
        convert_corrupted(source, out, lambda model: setattr(model.layers[-1], "rate", 0.4), monkeypatch).status
        == "differs"
    )


def test_verify_tells_the_right_file_from_another(out):
    assert migration.convert(CASE.source, out, verify=False).status == "unchecked"
    assert migration.verify(CASE.source, out, steps=5).status == "verified"
    assert migration.verify(Case("k224-sgd").source, out).status == "differs"
    with pytest.raises(migration.MigrationError, match="not a Keras 3 file"):
        migration.verify(CASE.source, CASE.source)


@pytest.mark.parametrize(("shift", "status"), [(0.0, "verified"), (1e-3, "differs")])
def test_predictions_recorded_on_the_old_stack_are_checked(tmp_path, out, shift, status):
    np.savez(tmp_path / "data.npz", x0=CASE.batch("x"), t0=CASE.batch("t"), y0=CASE.data["y0"] + shift)
    assert migration.convert(CASE.source, out, data=tmp_path / "data.npz").status == status


def test_stock_reports_its_drift(out):
    report = migration.convert(Case("k224-nadam").source, out, stock=True)
    assert report.status == "partial"
    assert any("Measured drift" in problem for problem in report.problems)
    assert "modern_opt" not in keras3_file.config_text(out)


def test_stock_never_changes_predictions(out):
    with pytest.raises(migration.MigrationError, match="CornerUpSampling2D"):
        migration.convert(Case("k224-upsampling-bilinear").source, out, stock=True)
    case = Case("k224-lstm-functional")
    report = migration.convert(case.source, out, stock=True)
    assert report.status == "verified", report
    assert "modern_opt" not in keras3_file.config_text(out)
    assert case.close(migration.load_model(out).predict_on_batch(case.batch("x")), case.data["y0"])


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda c: c["optimizer_config"].update(class_name="Yogi"), "Yogi"),
        (lambda c: c["optimizer_config"]["config"].update(warmup=3), "warmup"),
        (lambda c: c.update(loss="dice_loss"), "dice_loss"),
        (lambda c: c.update(metrics=["f1"]), "f1"),
    ],
)
def test_unknown_training_objects_do_not_cost_the_model(tmp_path, out, edit, named):
    report = migration.convert(edited_h5("k224-adam", tmp_path, edit, "training_config"), out)
    assert report.status == "partial"
    assert named in report.problems[0]
    assert "--code" in report.problems[0]
    assert CASE.close(keras.saving.load_model(out).predict_on_batch(CASE.batch("x")), CASE.data["y0"])


def test_the_report_is_json(out):
    report = migration.convert(CASE.source, out)
    assert migration.Report.from_dict(json.loads(json.dumps(report.to_dict(), allow_nan=False))) == report
