import json

import pytest

import legacy_opt
import migration
import modern_opt
from tests.support.cases import Case

PAPER_CAUSES = {
    "AdaBound": "never used its second moment",
    "LARSOptimizer": "keeps raw gradients",
    "LearningRateMultiplier": "advances the step counter",
    "AdamW": None,
    "NormalizedOptimizer": None,
    "ClippedOptimizer": None,
}


@pytest.mark.parametrize("name", PAPER_CAUSES)
def test_exact_is_equal_and_paper_names_its_one_cause(name):
    assert migration.compare(name, steps=8).equal
    result, cause = migration.compare(name, against="paper", steps=8), PAPER_CAUSES[name]
    assert result.equal == (cause is None)
    assert [cause in found for found in result.causes] == [True] * (cause is not None)


def test_a_quirk_is_named_only_where_it_acts():
    config = {"class_name": "AdamW", "config": {"decay": 0.5, "decay_var_list": {"head/kernel:0": [0, 1]}}}
    result = migration.compare(config, against="paper", steps=4)
    assert (result.first_step, result.first_variable) == (2, "head/kernel")
    assert "ignoring `decay`" in result.causes[0]


def test_a_checkpoint_against_stock_names_both_changes_and_is_drawn(tmp_path):
    result = migration.compare(Case("k231-rmsprop-decay").source, against="stock", steps=4, plot=tmp_path / "plot.svg")
    assert ["`decay`" in result.causes[0], "epsilon" in result.causes[1]] == [True, True]
    assert "<svg" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(("momentum", "equal"), [(0.9, True), (0.8, False)])
def test_two_objects(momentum, equal):
    assert migration.compare(legacy_opt.SGD(0.1, 0.9), modern_opt.SGD(0.1, momentum), steps=3).equal == equal


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    "LazyAdam Yogi NovoGrad COCOB ConditionalGradient ProximalAdagrad SWA MultiOptimizer AdamWeightDecay".split()
    + [
        json.dumps({"class_name": f"tf.train.{name}Optimizer", "config": {"learning_rate": 0.1}})
        for name in ("Momentum", "RMSProp", "Adagrad", "Ftrl")
    ],
)
def test_the_optimizers_of_the_ecosystem_are_compared(name):
    assert migration.compare(name, steps=3).equal
