import pytest

from legacy_opt.files.config.outputs import LastOperation
from legacy_opt.files.findings import Findings
from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.files.training.objectives import Objective
from migration.rules.losses import Ending, rewrite_loss
from migration.rules.plan import make_plan
from tests.support.bytecode import lambda_config
from tests.support.rules import literal, release, sequential, source_of, stored

COMPAT = "modern_opt.compat"
LINEAR, SOFTMAX, SIGMOID = Ending("linear", rank=2), Ending("softmax", rank=2), Ending("sigmoid", rank=2)


def after(loss, by, ending=LINEAR, supplied=NOTHING, **options):
    findings = Findings()
    recipe = rewrite_loss(Objective.parse(loss), ending, release(by), supplied, findings, **options)
    return *literal(recipe), *findings.rules


@pytest.mark.parametrize(
    ("loss", "by", "ending", "settings"),
    [
        ("categorical", "keras 2.2.4", SOFTMAX, {"kind": "categorical"}),
        ("categorical", "tf 1.13", SOFTMAX, {"kind": "categorical"}),
        ("sparse_categorical", "tf 1.13", SOFTMAX, {"kind": "sparse"}),
        ("binary", "keras 2.2.4", SIGMOID, {"kind": "binary"}),
        ("binary", "tf 2.3", SOFTMAX, {"kind": "binary_with_epsilon"}),
        ("binary", "tf 2.15", LINEAR, {"kind": "binary_with_epsilon"}),
        ("categorical", "tf 2.3", SIGMOID, {"kind": "categorical"}),
        ("categorical", "tf 2.3", Ending("softmax", rank=3), {"kind": "categorical"}),
        ("categorical", "tf 2.3", Ending("softmax"), {"kind": "categorical", "stock_on_matrices": True}),
    ],
)
def test_clipped_crossentropy(loss, by, ending, settings):
    wanted = (f"{COMPAT}.ClippedCrossentropy", settings | {"label_smoothing": 0.0}, "clipped-crossentropy")
    assert after(f"{loss}_crossentropy", by, ending) == wanted


@pytest.mark.parametrize(
    ("kind", "by", "ending"),
    [
        ("Categorical", "keras 2.3.0", SOFTMAX),
        ("Categorical", "tf 1.14", SOFTMAX),
        ("Categorical", "tf 2.3", LINEAR),
        ("Categorical", "tf 2.4", SIGMOID),
        ("Categorical", "tf 2.4", Ending("softmax", rank=3)),
        ("Binary", "tf 1.14", SIGMOID),
        ("Binary", "tf 2.4", SOFTMAX),
    ],
)
def test_a_crossentropy_that_keras_3_computes_alike_stays_stock(kind, by, ending):
    assert after(f"{kind.lower()}_crossentropy", by, ending) == (f"keras.losses.{kind}Crossentropy", {})


def test_logits_are_never_clipped():
    before = stored("BinaryCrossentropy", from_logits=True, reduction="auto")
    assert after(before, "tf 1.13") == ("keras.losses.BinaryCrossentropy", {"from_logits": True})


@pytest.mark.parametrize(("by", "is_open"), [("tf 2.0", True), ("tf 2.3", True), ("tf 2.4", False)])
def test_a_lambda_hides_the_rank_of_a_softmax(by, is_open):
    hiding = {"class_name": "Lambda", "config": lambda_config("lambda x: x * x")}
    model = sequential([3], hiding, stored("Dense", name="head", units=2, activation="softmax"))
    (loss,) = make_plan(source_of(model, by, loss="categorical_crossentropy")).training.losses
    assert loss.config == (
        {"kind": "categorical", "stock_on_matrices": True, "label_smoothing": 0.0} if is_open else {}
    )


@pytest.mark.parametrize(
    ("by", "axis", "rank", "counted"),
    [
        ("tf 2.2", -1, 3, 1),
        ("tf 2.2", -1, 2, None),
        ("tf 2.3", -1, 3, None),
        ("tf 2.13", 1, 3, -1),
        ("tf 2.14", 1, 3, None),
    ],
)
def test_smoothing_axis(by, axis, rank, counted):
    settings = {"from_logits": True, "label_smoothing": 0.1, "axis": axis}
    found = after(stored("CategoricalCrossentropy", **settings), by, Ending("linear", rank=rank))
    inner = "keras.losses.CategoricalCrossentropy", settings | {"label_smoothing": 0.0}
    smoothed = f"{COMPAT}.SmoothedLabels", {"loss": inner, "label_smoothing": 0.1, "axis": counted}, "smoothing-axis"
    assert found == (smoothed if counted else (inner[0], settings))


def test_summed_huber():
    summed, stock = stored("Huber", reduction="sum"), ("keras.losses.Huber", {"reduction": "sum"})
    assert after(summed, "tf 2.1") == (f"{COMPAT}.SumOverLastAxis", {"loss": stock}, "summed-huber")
    assert after(summed, "tf 2.2") == stock
    assert after(stored("Huber"), "tf 2.1") == ("keras.losses.Huber", {})


@pytest.mark.parametrize(
    ("loss", "by", "axis", "rules"),
    [
        (stored("CategoricalCrossentropy", from_logits=True), "tf 2.9", -1, ["output-as-logits"]),
        (stored("CategoricalCrossentropy", from_logits=True), "tf 2.10", 2, ["ignored-from-logits"]),
        ("binary_crossentropy", "tf 2.13", -1, ["clipped-crossentropy"]),
        ("binary_crossentropy", "tf 2.14", -1, []),
        ("categorical_crossentropy", "tf 2.1", -1, []),
        ("categorical_crossentropy", "tf 2.13", 1, ["clipped-crossentropy"]),
    ],
)
def test_after_a_softmax_layer_only_its_operation_showed_the_logits(loss, by, axis, rules):
    assert list(after(loss, by, Ending("softmax", rank=3, operation=LastOperation("softmax", axis)))[2:]) == rules


def test_plain_hinge():
    assert after("hinge", "keras 2.2.5") == (f"{COMPAT}.PlainHinge", {"squared": False}, "plain-hinge")
    assert after("squared_hinge", "tf 1.13") == (f"{COMPAT}.PlainHinge", {"squared": True}, "plain-hinge")
    assert after("hinge", "keras 2.3.0") == after("hinge", "tf 1.14") == ("keras.losses.Hinge", {})


def test_averaged_cosine():
    assert after("cosine", "keras 2.0.8") == (f"{COMPAT}.CosineProximity", {"averaged": True}, "averaged-cosine")
    assert after("cosine", "keras 2.0.9") == ("keras.losses.CosineSimilarity", {})


def test_positive_cosine():
    for by in ("tf 1.14", "tf 1.15"):
        assert after("cosine", by) == (f"{COMPAT}.CosineProximity", {"positive": True}, "positive-cosine")
    assert after("cosine", "tf 1.13") == after("cosine", "tf 2.0") == ("keras.losses.CosineSimilarity", {})


def test_mean_over_all_steps():
    masked, stock = Ending("linear", masked=True), ("keras.losses.MeanSquaredError", {})
    for by in ("keras 2.3.0", "tf 1.13", "tf 1.14", "tf 2.10"):
        assert after("mse", by, masked) == (f"{COMPAT}.MeanOverAllSteps", {"loss": stock}, "mean-over-all-steps")
        assert after("mse", by) == stock
    for by in ("keras 2.2.5", "tf 1.12", "tf 2.11"):
        assert after("mse", by, masked) == stock
    assert after("mae", "tf 1.13", masked) == ("keras.losses.MeanAbsoluteError", {})
    assert after(stored("Huber", reduction="sum"), "tf 2.10", masked) == ("keras.losses.Huber", {"reduction": "sum"})


def test_the_users_loss_wins_and_stock_takes_no_correction():
    hosted = ("migration.custom_code.hosted.OldLoss", {"saved": "hinge", "origin": release("keras 2.2.4").stamp()})
    assert after("hinge", "keras 2.2.4", supplied=Supplied(["hinge"])) == hosted
    assert after("hinge", "keras 2.2.4", stock=True) == ("keras.losses.Hinge", {})


def test_output_as_logits():
    before, stock = (
        stored("BinaryCrossentropy", from_logits=True),
        ("keras.losses.BinaryCrossentropy", {"from_logits": True}),
    )
    for ending in (SIGMOID, SOFTMAX, Ending(None, hides_activation=True)):
        assert after(before, "tf 2.3", ending) == (f"{COMPAT}.WithoutLogits", {"loss": stock}, "output-as-logits")
    assert after(before, "tf 2.3", LINEAR) == after(before, "tf 2.4", SOFTMAX) == stock


@pytest.mark.parametrize("stock", [False, True])
def test_ignored_from_logits(stock):
    wanted = ("keras.losses.BinaryCrossentropy", {"from_logits": False}, "ignored-from-logits")
    assert after(stored("BinaryCrossentropy", from_logits=True), "tf 2.4", SIGMOID, stock=stock) == wanted


def test_a_float64_model_has_a_float64_loss():
    double = Ending("linear", masked=True, dtype="float64")
    assert after("mse", "tf 2.10", double)[1] == {"loss": ("keras.losses.MeanSquaredError", {"dtype": "float64"})}


def test_ignored_class():
    loss, counting = (
        stored("SparseCategoricalCrossentropy", ignore_class=255),
        "keras.losses.SparseCategoricalCrossentropy",
    )
    ignoring = f"{COMPAT}.IgnoringClass", {"loss": (counting, {}), "ignore_class": 255}, "ignored-class"
    assert after(loss, "tf 2.15", Ending("softmax", rank=3)) == ignoring
    assert after(loss, "tf 2.15", Ending("linear", rank=3)) == (counting, {"ignore_class": 255})


def test_an_own_loss_gets_no_logits_from_behind_a_copy():
    hidden = Ending(None, hides_activation=True, behind_copy=True)
    assert after("own", "tf 1.15", hidden, Supplied(["own"]))[0] == f"{COMPAT}.WithoutLogits"


@pytest.mark.parametrize(("by", "count"), [("tf 2.1", 0), ("tf 2.2", 1)])
def test_an_own_loss_that_looked_through_a_copy_is_a_gap(by, count):
    findings, ending = Findings(), Ending("softmax", rank=2, shows_logits_at_times=True)
    rewrite_loss(Objective.parse("own"), ending, release(by), Supplied(["own"]), findings)
    assert len(findings.gaps) == count
