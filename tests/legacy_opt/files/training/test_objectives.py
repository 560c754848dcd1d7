import pytest

from legacy_opt.files.supplied import NOTHING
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
