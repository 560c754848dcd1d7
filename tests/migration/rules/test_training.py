import pytest

from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.optimizer_spec import describe_optimizer
from migration.rules.plan import make_plan
from tests.support.rules import sequential, source_of, stored


def compiled(optimizer="SGD", **config):
    model = sequential([2], stored("Dense", name="a", units=2, **config), stored("Dense", name="b", units=2))
    return source_of(model, loss="mse", optimizer=optimizer)


@pytest.mark.parametrize(
    ("trainable", "factor", "rules"), [(False, 0.5, ["frozen-penalties"]), (False, 0.0, []), (True, 0.5, [])]
)
def test_frozen_penalties(trainable, factor, rules):
    source = compiled(trainable=trainable, kernel_regularizer=stored("L2", l2=factor))
    exact, stock = make_plan(source), make_plan(source, stock=True)
    assert (exact.training.counts_frozen_penalties, list(exact.findings.rules)) == (True, rules)
    assert (stock.training.counts_frozen_penalties, stock.findings.drifts) == (False, bool(rules))


@pytest.mark.parametrize(("name", "compiles_without_code"), [("Mine", False), ("Adam", True)])
def test_lifted_optimizer(name, compiles_without_code):
    plan = make_plan(compiled(name), Supplied([name], optimizers=[name.lower()]))
    assert (plan.lifts, list(plan.findings.rules)) == (True, ["lifted-optimizer"])
    plan = make_plan(compiled(name))
    assert (plan.lifts, plan.compiles, plan.findings.rules) == (False, compiles_without_code, {})


@pytest.mark.parametrize(("optimizer", "is_noted"), [(stored("SGD", lr=0.1), True), (stored("SGD", name="SGD"), False)])
def test_a_race_is_noted_where_there_was_one(optimizer, is_noted):
    source = compiled()
    source.optimizer = describe_optimizer(optimizer)
    assert any("old log may differ" in note for note in make_plan(source).findings.notes) is is_noted
