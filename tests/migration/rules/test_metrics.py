import pytest

from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.files.training.objectives import Objective
from migration.rules.metrics import rewrite_metric
from tests.support.rules import literal, release, stored


def after(metric, loss="mse", by="tf 2.15", supplied=NOTHING, prefix=""):
    return literal(rewrite_metric(Objective.parse(metric), Objective(loss), release(by), supplied, prefix))


@pytest.mark.parametrize(
    ("before", "name", "config"),
    [
        ("mae", "MeanAbsoluteError", {"name": "mae"}),
        ("logcosh", "LogCoshError", {"name": "logcosh"}),
        ("top_k_categorical_accuracy", "TopKCategoricalAccuracy", {"name": "top_k_categorical_accuracy"}),
        ("cosine", "MeanMetricWrapper", {"fn": "keras.losses.cosine_similarity", "name": "cosine"}),
        ("AUC", "AUC", {"name": "AUC"}),
        (stored("Recall", name="head_found", top_k=2), "Recall", {"name": "found", "top_k": 2}),
        (stored("MeanMetricWrapper", name="head_mse", fn="mean_squared_error"), "MeanSquaredError", {"name": "mse"}),
    ],
)
def test_a_metric_keeps_its_name(before, name, config):
    assert after(before, prefix="head_") == (f"keras.metrics.{name}", config)


@pytest.mark.parametrize(
    ("loss", "kind"),
    [("binary_crossentropy", "Binary"), ("SparseCategoricalCrossentropy", "SparseCategorical"), ("mse", "Categorical")],
)
@pytest.mark.parametrize(("metric", "measure"), [("acc", "Accuracy"), ("ce", "Crossentropy")])
def test_the_loss_and_the_width_choose_the_kind(metric, measure, loss, kind):
    assert after(metric, loss) == [(f"keras.metrics.{first}{measure}", {"name": metric}) for first in ("Binary", kind)]


@pytest.mark.parametrize(
    ("by", "name"), [("keras 2.2.5", "acc"), ("keras 2.3.0", "accuracy"), ("tf 1.15", "acc"), ("tf 2.0", "accuracy")]
)
def test_accuracy_is_logged_as_it_was(by, name):
    assert [config for _, config in after("accuracy", by=by)] == [{"name": name}] * 2


def test_the_users_metric_wins():
    wanted = ("migration.custom_code.hosted.OldMetric", {"saved": "mae", "name": "mae"})
    assert after("mae", supplied=Supplied(["mae"])) == wanted
