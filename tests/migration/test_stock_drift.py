"""What `--stock` changes on purpose is measured and reported, and never keeps the file from being written."""

import pytest

import migration
from tests.support.cases import Case


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("k231-logged-targets", "Measured drift of the metrics"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in (
                ("k231-logged-weighted-pixels", "'accuracy' is a mean"),
                ("tf215-logged-adjusted-r2", "Measured drift of the metrics"),
                ("tf215-logged-classes-and-losses", "Measured drift of the metrics"),
                ("tf24-frozen-conv-lstm", "trains on one side only"),
            )
        ),
    ],
)
def test_a_stock_class_that_differs_gives_partial(name, problem, out):
    case = Case(name)
    report = migration.convert(case.source, out, stock=True, saved_by=case.told["saved_by"])
    assert report.status == "partial", report
    assert problem in " ".join(report.problems)
    assert out.exists()


def test_a_stock_metric_that_agrees_stays_verified(out):
    report = migration.convert(Case("k224-logged-regression").source, out, stock=True)
    assert report.status == "verified", report
    assert "the metric 'acc' can differ" in " ".join(report.notes)
