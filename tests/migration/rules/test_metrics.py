import keras
import numpy as np
import pytest

from legacy_opt.files.findings import Findings
from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.files.training.objectives import Objective
from migration.rules.losses import Ending
from migration.rules.metrics import MetricRewriter
from modern_opt.compat import FormulaMean
from tests.support.rules import literal, release, stored

PROBABILITY, MASKED = Ending("sigmoid", is_probability=True), Ending("linear", masked=True, width=1)
MEAN = "modern_opt.compat.FormulaMean"


def rewriter(loss="mse", by="tf 2.15", ending=PROBABILITY, supplied=NOTHING, **options):
    return MetricRewriter(Objective(loss), ending, release(by), supplied, Findings(), **options)


def after(metric, *arguments, weighted=False, **options):
    return literal(rewriter(*arguments, **options).rewrite(Objective.parse(metric), weighted=weighted))


@pytest.mark.parametrize(
    ("before", "name", "config"),
    [
        ("mae", "MeanAbsoluteError", {"name": "mae"}),
        ("logcosh", "LogCoshError", {"name": "logcosh"}),
        ("top_k_categorical_accuracy", "TopKCategoricalAccuracy", {"name": "top_k_categorical_accuracy"}),
        ("AUC", "AUC", {"name": "auc"}),
        (stored("Recall", name="found", top_k=2), "Recall", {"name": "found", "top_k": 2}),
        (stored("MeanMetricWrapper", name="mse", fn="mean_squared_error"), "MeanSquaredError", {"name": "mse"}),
    ],
)
def test_a_metric_keeps_its_name(before, name, config):
    assert after(before) == (f"keras.metrics.{name}", config)


@pytest.mark.parametrize(
    ("loss", "kind"),
    [("binary_crossentropy", "Binary"), ("SparseCategoricalCrossentropy", "SparseCategorical"), ("mse", "Categorical")],
)
def test_the_loss_and_the_width_choose_the_kind(loss, kind):
    wanted = [(f"keras.metrics.{first}Accuracy", {"name": "acc"}) for first in ("Binary", kind)]
    assert after("acc", loss, "tf 2.1") == wanted
    assert [after("acc", loss, "tf 2.1", PROBABILITY._replace(width=width)) for width in (1, 3)] == wanted


def test_later_the_targets_choose_as_in_keras_3():
    assert after("accuracy", "binary_crossentropy", "tf 2.2") == "accuracy"
    assert after("ce", "binary_crossentropy")[1] == ("keras.metrics.CategoricalCrossentropy", {"name": "ce"})


@pytest.mark.parametrize(
    ("by", "name"), [("keras 2.2.5", "acc"), ("keras 2.3.0", "accuracy"), ("tf 1.15", "acc"), ("tf 2.0", "accuracy")]
)
def test_accuracy_is_logged_as_it_was(by, name):
    assert [config for _, config in after("accuracy", by=by)] == [{"name": name}] * 2


def test_the_cosine_metric_keeps_its_sign():
    as_loss = {"fn": "keras.losses.cosine_similarity", "name": "cosine_proximity"}
    assert (
        after("cosine", by="keras 2.2.5")
        == after("cosine", by="tf 1.13")
        == ("keras.metrics.MeanMetricWrapper", as_loss)
    )
    assert after("cosine", by="keras 2.3.0") == ("keras.metrics.CosineSimilarity", {"name": "cosine"})


def test_old_metric():
    rounded = {"fn": "modern_opt.compat.rounded_accuracy", "batch_divisor": None, "name": "acc"}
    assert after("acc", by="keras 2.3.1", ending=MASKED) == (MEAN, rounded)
    assert after("acc", by="tf 1.14", ending=MASKED) == ("keras.metrics.BinaryAccuracy", {"name": "acc"})
    recall = ("keras.metrics.Recall", {"name": "recall"})
    assert after(stored("Recall", name="recall"), ending=MASKED) == (
        "modern_opt.compat.MaskedMetric",
        {"metric": recall},
    )
    for by, divisor in (("keras 2.2.5", "nonzero_weights"), ("tf 1.12", "weights")):
        settings = {"fn": ("keras.losses.Poisson", {}), "batch_divisor": divisor, "name": "weighted_poisson"}
        assert after("poisson", by=by, weighted=True) == (MEAN, settings)
    for stock in (False, True):
        old = rewriter(by="keras 2.2.4", stock=stock)
        assert old.rewrite(Objective("hinge")).is_stock is stock
        assert (list(old.findings.rules), bool(old.findings.notes)) == ([] if stock else ["old-metric"], stock)


@pytest.mark.parametrize(
    ("by", "ending", "is_noted"),
    [("keras 2.2.4", MASKED, True), ("keras 2.2.4", PROBABILITY, False), ("tf 1.13", MASKED, False)],
)
def test_a_stock_metric_of_a_masked_output_notes_its_average(by, ending, is_noted):
    old = rewriter(by=by, ending=ending)
    old.rewrite(Objective("mae"))
    assert ["average" in note for note in old.findings.notes] == [True] * is_noted


def test_the_users_metric_wins():
    hosted, own = "migration.custom_code.hosted", Supplied(["mae"])
    saved = {"saved": "mae", "origin": release("keras 2.2.4").stamp()}
    later = {"saved": "mae", "origin": release("tf 2.15").stamp(), "name": "mae"}
    assert after("mae", supplied=own) == (f"{hosted}.OldMetric", later)
    by_batch = {"fn": (f"{hosted}.OldLoss", saved), "batch_divisor": "nonzero_weights", "name": "mae"}
    assert after("mae", by="keras 2.2.4", ending=MASKED, supplied=own) == (MEAN, by_batch)


@pytest.mark.parametrize(
    ("by", "ending", "is_summed"),
    [
        ("keras 2.3.1", {"rank": 4}, True),
        ("keras 2.3.1", {"rank": 3}, False),
        ("keras 2.3.1", {"rank": 3, "open_axes": [1]}, True),
        ("keras 2.3.1", {"rank": 4, "open_axes": [1], "temporal": True}, False),
        ("keras 2.3.1", {"rank": 5, "temporal": True}, True),
        ("keras 2.3.1", {"rank": None}, True),
        ("tf 1.15", {"rank": 4}, False),
    ],
)
def test_summed_metric(by, ending, is_summed):
    def name(**options):
        return after("mae", "mse", by, PROBABILITY._replace(**ending), **options)[0]

    assert name(weighted=True) == ("modern_opt.compat.SumOverSteps" if is_summed else name())
    assert name() == name(weighted=True, stock=True) == "keras.metrics.MeanAbsoluteError"


@pytest.mark.parametrize(
    ("by", "metric", "open_axes", "count"),
    [
        ("tf 2.4", "accuracy", [0, 1], 1),
        ("tf 2.4", "TopKCategoricalAccuracy", [0, 1], 1),
        ("tf 2.4", "SparseTopKCategoricalAccuracy", [0, 1], 1),
        ("tf 2.4", "mae", [0], 0),
        ("tf 2.4", "AUC", [1], 0),
        ("tf 1.12", "mae", [1], 0),
    ],
)
def test_batches_of_several_lengths_get_a_note(by, metric, open_axes, count):
    found = rewriter(by=by, ending=PROBABILITY._replace(rank=3, open_axes=open_axes))
    found.rewrite(Objective.parse(metric))
    assert sum("FormulaMean" in note for note in found.findings.notes) == count


@pytest.mark.parametrize("masked", [False, True])
def test_a_mask_may_have_kept_a_weighted_metric_a_mean(masked):
    found = rewriter(by="keras 2.3.1", ending=PROBABILITY._replace(rank=3, open_axes=[1], masked=masked), stock=True)
    found.rewrite(Objective.parse("mae"), weighted=True)
    assert any("FormulaMean" in note for note in found.findings.notes) is masked
    assert bool(found.findings.drifts) is not masked


def test_the_remedy_for_batches_of_several_lengths_counts_each_step():
    stock, remedy = keras.metrics.MeanAbsoluteError(), FormulaMean(keras.losses.mean_absolute_error)
    for metric in (stock, remedy):
        metric.update_state(np.zeros((1, 1, 1)), np.ones((1, 1, 1)))
        metric.update_state(np.zeros((1, 3, 1)), np.zeros((1, 3, 1)))
    assert (float(stock.result()), float(remedy.result())) == (1 / 2, 1 / 4)
