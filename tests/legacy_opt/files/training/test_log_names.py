import pytest

from legacy_opt.files.training.logs import LogNames
from tests.support.rules import release


@pytest.mark.parametrize(
    ("by", "wanted"),
    [
        ("keras 2.2.5", ["mean_absolute_error", "weighted_mean_absolute_error", "weighted_acc"]),
        ("tf 1.15", ["mean_absolute_error", "weighted_mean_absolute_error", "weighted_acc"]),
        ("keras 2.3.0", ["mae", "mae_1", "accuracy"]),
        ("tf 2.1", ["mae", "mae_1", "accuracy"]),
        ("tf 2.2", ["mae", "weighted_mae", "accuracy"]),
    ],
)
def test_each_era_names_metrics_in_its_own_way(by, wanted):
    names, given = LogNames(release(by)), [("mae", False), ("mae", True), ("accuracy", True)]
    assert [names.add(name, is_alias=True, weighted=weighted) for name, weighted in given] == wanted
