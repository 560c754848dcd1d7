import pytest

from legacy_opt.files.findings import Findings
from legacy_opt.files.supplied import NOTHING
from legacy_opt.files.training import settings
from legacy_opt.files.training.objectives import Objectives, is_available
from tests.support.rules import sequential, stored


@pytest.mark.parametrize(
    ("name", "saved", "gap", "is_kept"),
    [
        ("Precision", {}, "counts at 0.5", True),
        ("Precision", {"thresholds": None}, None, True),
        ("SpecificityAtSensitivity", {}, "is left out", False),
        ("MeanSquaredError", {}, None, True),
    ],
)
def test_a_metric_that_lost_its_arguments_is_reported(name, saved, gap, is_kept):
    metric = stored(name, name="it", dtype="float32", trainable=True, **saved)
    compiled = Objectives.parse({"loss": "mse", "metrics": [metric]}, sequential([2], stored("Dense", units=1)))
    assert [gap in problem.cause for problem in compiled.metric_gaps(NOTHING)] == [True] * bool(gap)
    assert is_available(compiled.metrics[0][0], NOTHING) == is_kept


@pytest.mark.parametrize(
    ("key", "recall", "gaps"), [("weighted_metrics", 1, 1), ("weighted_metrics", 0.9, 0), ("metrics", 1, 0)]
)
def test_a_target_of_one_is_reported_where_weights_round_the_counts(key, recall, gaps):
    metric = stored("PrecisionAtRecall", name="it", recall=recall)
    compiled = Objectives.parse({"loss": "mse", key: [metric]}, sequential([2], stored("Dense", units=1)))
    assert len(compiled.metric_gaps(NOTHING)) == gaps


def test_a_loss_under_a_name_that_no_output_has_is_reported():
    model = sequential([2], stored("Dense", name="head", units=1))
    assert "a loss for 'other'" in Objectives.parse({"loss": {"other": "mse"}}, model).loss_gap(model, NOTHING).cause
    assert not Objectives.parse({"loss": {"head": "mse", "other": "mse"}}, model).loss_gap(model, NOTHING)


@pytest.mark.parametrize(("weights", "gaps"), [([0.3, 2], 1), ([0.3], 0)])
def test_loss_weights_that_may_have_been_an_array_are_reported(weights, gaps):
    """tf.keras 2.4 and 2.10 multiplied the loss by 2.3 for an array, and by 0.3 for a list."""
    model, findings = sequential([2], stored("Dense", units=1)), Findings()
    assert settings.as_paired({"loss": "mse", "loss_weights": weights}, model, findings)["loss_weights"] == [0.3]
    assert len(findings.gaps) == gaps
