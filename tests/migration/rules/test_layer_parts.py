import pytest

from legacy_opt.files.supplied import Supplied
from migration.rules.recipe import Recipe
from tests.support.rules import after, refusal_of, rewritten, stored

HOSTED = "migration.custom_code.hosted"


@pytest.mark.parametrize(
    ("key", "before", "wanted"),
    [
        ("activation", "relu", "relu"),
        ("activation", "swish", "silu"),
        ("activation", "softmax_v2", "softmax"),
        ("activation", stored("LeakyReLU", name="a", alpha=0.1), ("keras.layers.LeakyReLU", {"negative_slope": 0.1})),
        ("activation", stored("ThresholdedReLU", theta=2.0), ("keras.layers.ReLU", {"threshold": 2.0})),
        ("activation", "snake", (f"{HOSTED}.OldActivation", {"saved": "snake"})),
        ("kernel_initializer", stored("HeNormal", seed=1), ("keras.initializers.HeNormal", {"seed": 1})),
        ("kernel_regularizer", stored("L2", l2=0.5), ("keras.regularizers.L2", {"l2": 0.5})),
        ("kernel_regularizer", None, None),
        ("bias_constraint", stored("NonNeg"), ("keras.constraints.NonNeg", {})),
        ("bias_constraint", stored("Mine"), (f"{HOSTED}.OldConstraint", {"saved": stored("Mine")})),
    ],
)
def test_parts(key, before, wanted):
    assert after("Dense", {key: before}) == ("keras.layers.Dense", {key: wanted})


def test_the_users_function_wins_over_a_built_in_one():
    _, config = after("Dense", {"activation": "gelu"}, supplied=Supplied(["gelu"]))
    assert config == {"activation": (f"{HOSTED}.OldActivation", {"saved": "gelu"})}


def test_an_unknown_initializer_is_dropped_with_a_note():
    recipe, findings = rewritten("Dense", {"kernel_initializer": stored("Mine")})
    assert recipe == ("keras.layers.Dense", {})
    assert "'Mine' became the default" in findings.notes[0]


def test_a_radial_constraint_is_refused():
    assert "RadialConstraint" in refusal_of("Conv2D", {"kernel_constraint": stored("RadialConstraint")})


def test_slopes_in_two_directions():
    half = Recipe("keras.layers", "GRU", {"activation": Recipe("keras.layers", "PReLU", {})})
    assert "PReLU" in refusal_of("Bidirectional", {"layer": half})
