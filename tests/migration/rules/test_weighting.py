import pytest

from legacy_opt.files.findings import Findings
from legacy_opt.files.training.objectives import Objective
from migration.rules.losses import Ending
from migration.rules.recipe import COMPAT, Recipe
from migration.rules.weighting import weigh_loss
from tests.support.rules import literal, release

STOCK, OURS = Recipe("keras.losses", "Poisson"), Recipe(COMPAT, "PlainHinge")


def after(new, by, loss="poisson", rank=2, temporal=False, **options):
    findings = Findings()
    ending = Ending(None, rank=rank, temporal=temporal)
    recipe = weigh_loss(new, Objective(loss), ending, release(by), findings, **options)
    return literal(recipe), list(findings.rules), " ".join(findings.notes)


def test_mean_over_nonzero_weights():
    for new, temporal in ((OURS, False), (STOCK, True)):
        wrapped = (f"{COMPAT}.MeanOverNonzeroWeights", {"loss": literal(new)})
        for by in ("keras 2.2.5", "tf 1.10"):
            assert after(new, by, rank=3, temporal=temporal) == (wrapped, ["mean-over-nonzero-weights"], "")
    assert after(OURS, "keras 2.3.0") == (literal(OURS), [], "")


@pytest.mark.parametrize("options", [{}, {"temporal": True, "stock": True}])
def test_a_stock_loss_gets_a_note_on_zeros(options):
    recipe, rules, notes = after(STOCK, "keras 2.2.4", **options)
    assert (recipe, rules, "weight is zero" in notes) == (literal(STOCK), [], True)


def test_mean_by_weights():
    wanted = (("keras.losses.Poisson", {"reduction": "mean_with_sample_weight"}), ["mean-by-weights"], "")
    assert after(STOCK, "tf 1.11") == after(STOCK, "tf 1.13") == after(STOCK, "tf 1.12", "mse") == wanted
    assert after(STOCK, "tf 1.14") == after(STOCK, "tf 1.13", "mse") == (literal(STOCK), [], "")


@pytest.mark.parametrize(
    ("by", "rank", "is_noted"),
    [("tf 2.10", 2, False), ("tf 2.10", 3, True), ("tf 2.10", 4, False), ("tf 1.15", 4, True)],
)
def test_the_shape_of_weights_is_noted_where_one_for_each_sample_worked(by, rank, is_noted):
    assert ("(batch,)" in after(STOCK, by, rank=rank)[2]) is is_noted


def test_the_shape_of_weights_for_each_step_is_noted_beside_pixels():
    assert ["(batch, steps)" in after(STOCK, "tf 1.15", rank=rank, temporal=True)[2] for rank in (3, 4)] == [0, 1]


@pytest.mark.parametrize(("by", "count"), [("keras 2.3.1", 1), ("tf 2.1", 2), ("tf 2.2", 0)])
def test_a_classifier_is_told_where_class_weights_reached_its_validation(by, count):
    assert after(STOCK, by, "binary_crossentropy")[2].count("validation_") == count


def test_sum_over_samples():
    assert after(STOCK, "tf 1.12", rank=4)[0][0] == f"{COMPAT}.SumOverSamples"
    for by, loss, rank in (("tf 1.12", "poisson", 3), ("tf 1.13", "mse", 4), ("tf 1.14", "poisson", 4)):
        assert "sum-over-samples" not in after(STOCK, by, loss, rank)[1]
