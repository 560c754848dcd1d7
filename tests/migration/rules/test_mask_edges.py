import pytest

from migration.rules.plan import make_plan
from tests.support.bytecode import lambda_config
from tests.support.rules import sequential, source_of, stored


def after_masking(layer, by):
    """The recipes that follow a Masking layer, and the rules."""
    plan = make_plan(source_of(sequential((4, 2), stored("Masking", name="mask"), layer), by))
    return [step.layer for step in plan.model.steps[1:]], list(plan.findings.rules)


@pytest.mark.parametrize(
    ("kind", "by", "drops"),
    [
        ("ReLU", "keras 2.2.4", False),
        ("ReLU", "tf 2.4", True),
        ("ReLU", "tf 2.5", False),
        ("Layer", "tf 1.15", True),
        ("Layer", "tf 2.0", False),
        ("Identity", "tf 2.15", True),
    ],
)
def test_dropped_mask(kind, by, drops):
    recipes, rules = after_masking(stored(kind, name="it"), by)
    assert [recipe.name for recipe in recipes[:-1]] == (["Expression"] if drops else [])
    assert ("dropped-mask" in rules) == drops


@pytest.mark.parametrize(
    ("source", "by", "places"),
    [
        ("x", "tf 2.0", [None]),
        ("K.cast(x, 'float32')", "tf 2.0", [None]),
        ("[x[1], x[0]]", "tf 2.0", [1, 0]),
        ("K.cast(x, 'float16')", "tf 2.0", None),
        ("[x, x * x]", "tf 2.0", None),
        ("x", "tf 1.15", None),
    ],
)
def test_kept_mask(source, by, places):
    (recipe,), rules = after_masking(stored("Lambda", **lambda_config(f"lambda x: {source}")), by)
    assert (recipe.config.get("masks_from"), "kept-mask" in rules) == (places, bool(places))


def test_lost_mask():
    source = source_of(sequential((4, 2), stored("Masking", name="mask"), stored("Masking", name="it")), "tf 1.13")
    source.model.layers[2].ends_masks = True
    plan = make_plan(source)
    assert [step.layer.name for step in plan.model.steps] == ["Masking", "Masking", "Expression"]
    assert "lost-mask" in plan.findings.rules
