"""Faults that predictions, plain losses and the first few updates would all miss."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import migration
from migration.checking.harder_cases import fully_padded, half_right
from migration.checking.inputs import Demands, target_for
from migration.writing import keras3_file
from tests.migration.checking.test_verification import convert_corrupted
from tests.support.cases import Case, edited_h5

MASKED = Case("tf210-masked-mse")


def failed(report):
    assert report.status == "differs", report
    return [check.name for check in report.checks if not check.passed]


@pytest.fixture
def converted_with(out, monkeypatch):
    """Corrupt the model as the check reloads it, for a fault that no config could hold."""

    def convert(source, corrupt, **options):
        def load(path, original=keras3_file.load):
            model = original(path)
            corrupt(model)
            return model

        monkeypatch.setattr(keras3_file, "load", load)
        return migration.convert(source, out, **options)

    return convert


def with_metrics(folder, *metrics, key="metrics"):
    return edited_h5("tf210-sgd", folder, lambda config: config.update({key: [list(metrics)]}), "training_config")


def recompiled(**arguments):
    return lambda model: model.compile(model.optimizer, model.loss, **arguments)


def test_another_metric_under_the_old_name_differs(tmp_path, out, monkeypatch):
    corrupt = recompiled(metrics=[keras.metrics.MeanSquaredError(name="mae")])
    report = convert_corrupted(with_metrics(tmp_path, "mae"), out, corrupt, monkeypatch)
    assert failed(report)[0] == "metrics"
    assert "'mae'" in report.problems[0]


def test_a_metric_that_lost_its_name_is_not_verified(tmp_path, out, monkeypatch):
    corrupt = recompiled(metrics=[keras.metrics.MeanAbsoluteError(name="error")])
    report = convert_corrupted(with_metrics(tmp_path, "mae"), out, corrupt, monkeypatch)
    assert report.status == "partial"
    assert "The original logs 'mae', and the converted model does not" in report.problems[0]


def test_an_accuracy_that_is_always_zero_differs(out, monkeypatch):
    corrupt = recompiled(metrics=[keras.metrics.Accuracy(name="accuracy")])
    assert failed(convert_corrupted(Case("tf210-adam-resume").source, out, corrupt, monkeypatch))[0] == "metrics"


def test_a_prediction_that_rounds_across_a_threshold_is_no_difference(tmp_path, out, monkeypatch):
    case = Case("tf210-sgd")
    edge = float(case.data["y0"].flat[0])
    np.savez(tmp_path / "data.npz", x0=case.batch("x"), t0=np.ones_like(case.data["y0"]))
    metric = {"class_name": "BinaryAccuracy", "config": {"name": "right", "threshold": edge + 3e-7}}
    corrupt = recompiled(metrics=[keras.metrics.BinaryAccuracy("right", threshold=edge - 3e-7)])
    report = convert_corrupted(with_metrics(tmp_path, metric), out, corrupt, monkeypatch, data=tmp_path / "data.npz")
    assert report.status == "verified", report
    assert "metrics" in [check.name for check in report.checks]


def test_a_metric_that_rejects_the_data_costs_no_other_check(tmp_path, out):
    metric = {"class_name": "Precision", "config": {"name": "precision"}}  # The outputs are not probabilities.
    report = migration.convert(with_metrics(tmp_path, metric), out)
    assert report.status == "verified", report
    assert {"losses of 3 resumed steps", "results with sample weights"} <= {check.name for check in report.checks}


def test_a_loss_that_ignores_sample_weights_differs(converted_with):
    def corrupt(model):
        model.compute_loss = lambda x, y, y_pred, sample_weight, training, loss=model.compute_loss: loss(x, y, y_pred)

    assert failed(converted_with(Case("k224-sgd").source, corrupt)) == ["results with sample weights"]


def test_a_weighted_metric_that_became_a_plain_one_differs(tmp_path, out, monkeypatch):
    source = with_metrics(tmp_path, "mae", key="weighted_metrics")
    corrupt = recompiled(metrics=[keras.metrics.MeanAbsoluteError(name="mae")])
    assert failed(convert_corrupted(source, out, corrupt, monkeypatch)) == ["results with sample weights"]


def test_a_table_whose_gradient_became_dense_differs(converted_with):
    def corrupt(model):
        table = model.layers[0]
        table.call = lambda rows: tf.one_hot(tf.cast(rows, "int32"), table.input_dim) @ table.embeddings.value

    report = converted_with(Case("tf210-sgd-clipnorm-embedding").source, corrupt)
    assert "updates on identical gradients" in failed(report)
    assert "embedding/embeddings" in report.problems[0]


def test_a_lost_mask_differs_even_without_a_loss(converted_with):
    def corrupt(model):
        model.layers[1].mask_zero = False

    assert failed(converted_with(MASKED.source, corrupt, keep_optimizer=False)) == ["masks on the outputs"]


def test_a_fault_on_a_fully_padded_row_differs(converted_with):
    def corrupt(model):
        table = model.layers[1]
        has_words = lambda rows: tf.cast(tf.reduce_any(rows != 0, 1), "float32")[:, None, None]  # noqa: E731
        table.call = lambda rows, call=table.call: call(rows) / has_words(rows)

    assert failed(converted_with(MASKED.source, corrupt)) == ["predictions with a fully padded row"]


def test_each_input_is_padded_with_the_others_and_alone():
    x = [np.ones((4, 1)), np.ones((4, 1)), np.ones((4, 1))]
    padded = fully_padded(x, [Demands(padding=0), Demands(), Demands(padding=-1)])
    assert [array.ravel().tolist() for array in padded] == [[0, 0, 1, 1], [1, 1, 1, 1], [-1, 1, -1, 1]]


@pytest.mark.parametrize(
    ("targets", "predictions", "near"),
    [
        ([[0], [0]], [[0.1, 0.9], [0.1, 0.9]], [[1], [0]]),
        ([[1, 0], [1, 0]], [[0.1, 0.9], [0.1, 0.9]], [[0, 1], [1, 0]]),
        ([[0], [0]], [[0.9], [0.9]], [[1], [0]]),
    ],
)
def test_every_other_target_becomes_the_models_answer(targets, predictions, near):
    assert half_right(np.array(targets, "float32"), np.array(predictions)).tolist() == near


def test_right_answers_hold_no_negative_zero():
    near = half_right(np.full((2, 2), 0.5), np.array([[-0.1, 0.1], [0, 0]]))
    assert not np.signbit(near).any()


def test_every_other_class_is_an_unlikely_one():
    sure = np.tile([0.0, 0.5, 0.0, 0.5], (8, 1))
    labels = target_for("sparse_categorical_crossentropy", sure, np.random.default_rng(0))
    assert set(labels[::2, 0]) <= {0, 2}
