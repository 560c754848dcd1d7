import pytest

from migration.rules.recipe import COMPAT, ModelRecipe, Recipe, Step
from tests.support.rules import after, stored


def test_summed_activity():
    before, penalty = {"activity_regularizer": stored("L1", l1=0.5)}, ("keras.regularizers.L1", {"l1": 0.5})
    summed = {"activity_regularizer": (f"{COMPAT}.SumOverBatch", {"regularizer": penalty})}
    for by in ("keras 2.3.1", "tf 1.12"):
        assert after("Dense", before, by) == ("keras.layers.Dense", summed, "summed-activity")
    assert after("Dense", before, "tf 1.13") == ("keras.layers.Dense", {"activity_regularizer": penalty})
    both = ("keras.regularizers.L1L2", {"l1": 0.0, "l2": 0.5})
    assert after("ActivityRegularization", {"l2": 0.5}, "keras 2.3.1") == (
        "keras.layers.Activation",
        {"activation": "linear", "activity_regularizer": (f"{COMPAT}.SumOverBatch", {"regularizer": both})},
        "summed-activity",
    )


def test_cast_penalty():
    keys, penalty = ("kernel_regularizer", "activity_regularizer"), ("keras.regularizers.L1", {"l1": 0.5})
    before, cast = dict.fromkeys(keys, stored("L1", l1=0.5)), (f"{COMPAT}.CastPenalty", {"regularizer": penalty})

    def regularizers(dtype):
        config = after("Dense", before | {"dtype": dtype})[1]
        return [config[key] for key in keys]

    assert regularizers("float32") == [penalty, penalty]
    assert regularizers("float64") == [cast, cast]
    assert regularizers("mixed_float16") == [penalty, cast]


@pytest.mark.parametrize(
    ("inside", "by", "phase"),
    [
        ("ActivityRegularization", "tf 2.3", "same_phase"),
        ("ActivityRegularization", "tf 2.2", "inference"),
        ("ActivityRegularization", "tf 2.1", None),
        ("ActivityRegularization", "keras 2.2.4", None),
        ("Dense", "tf 2.3", None),
    ],
)
def test_second_run(inside, by, phase):
    step = Step(("inner", 0), Recipe("keras.layers", inside), [], {})
    _, config, *rules = after("TimeDistributed", {"layer": ModelRecipe("model", True, [], [], {}, steps=[step])}, by)
    assert (config.get("second_run"), "second-run" in rules) == (phase, bool(phase))
