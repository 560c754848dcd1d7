import numpy as np
import pytest

from modern_opt.translated.objectives import MeanOfOldValues


@pytest.mark.parametrize(
    ("batches", "wanted"),
    [
        ([([[1.0]], None), ([[0.0, 0.0, 0.0]], None)], 1 / 4),
        ([([[1.0]], [2.0]), ([[0.0, 0.0, 0.0]], [1.0])], 2 / 5),
        ([([[1.0, 1.0]], [[1.0, 0.0]]), ([[0.0, 0.0, 0.0]], [[1.0, 1.0, 1.0]])], 1 / 4),
        ([(1.0, [[1.0, 0.0]]), (0.0, [[1.0, 1.0, 1.0]])], 1 / 4),
        ([(1.0, None), (0.0, None)], 1 / 2),
    ],
)
def test_an_old_metric_function_counts_each_step_of_batches_of_several_lengths(batches, wanted):
    metric = MeanOfOldValues()
    for values, weights in batches:
        metric.add(np.float32(values), weights and np.float32(weights))
    assert float(metric.result()) == pytest.approx(wanted)
