import pytest

from legacy_opt.files.findings import Findings
from legacy_opt.files.training.optimizer_spec import describe_optimizer
from legacy_opt.files.training.optimizers import Generation
from migration.rules.clipping import clipping
from tests.support.rules import release, stored


def after(generation, by, *, name="SGD", given=False, has_tables=False, **limits):
    spec, findings = describe_optimizer(stored(name, **limits), generation), Findings()
    spec.replaces_stored = given
    return clipping(spec, release(by), findings, has_tables=has_tables), *findings.rules


def test_global_clipnorm():
    assert after(Generation.GET_UPDATES, "keras 2.3.1", clipnorm=2) == ({"global_clipnorm": 2.0}, "global-clipnorm")
    assert after(Generation.GET_UPDATES, "tf 1.13", clipnorm=2) == ({"clipnorm": 2.0},)
    assert after(Generation.GET_UPDATES, "keras 2.3.1", name="AdaBound", clipnorm=2) == ({"clipnorm": 2.0},)


def test_ignored_clipping():
    for by in ("tf 2.0", "tf 2.1"):
        assert after(Generation.V2, by, clipnorm=2) == ({}, "ignored-clipping")
        assert after(Generation.V2, by) == ({},)
    for by in ("tf 1.15", "tf 2.2"):
        assert after(Generation.V2, by, clipnorm=2) == ({"clipnorm": 2.0},)
    assert after(Generation.V2, "tf 2.1", given=True, clipnorm=2) == ({"clipnorm": 2.0},)


@pytest.mark.parametrize(
    ("generation", "by", "order"),
    [
        (Generation.GET_UPDATES, "tf 1.13", "clipnorm sum_rows global_clipnorm clipvalue"),
        (Generation.V2, "tf 2.3", "clipnorm global_clipnorm clipvalue sum_rows"),
        (Generation.V2, "tf 2.4", "clipvalue clipnorm global_clipnorm sum_rows"),
    ],
)
def test_two_kinds_of_clipping(generation, by, order):
    wanted = {"clipnorm": 2.0, "clipvalue": 1.0, "clip_order": order.split()}
    assert after(generation, by, clipnorm=2, clipvalue=1) == (wanted, "two-kinds-of-clipping")


def test_keras_211_applied_only_the_first_kind():
    assert after(Generation.KERAS_211, "tf 2.11", clipnorm=2, clipvalue=1) == ({"clipnorm": 2.0},)


@pytest.mark.parametrize(
    ("by", "limit", "order"),
    [
        ("tf 1.13", "clipvalue", "clipnorm sum_rows global_clipnorm clipvalue"),
        ("keras 2.2.4", "clipvalue", "clipnorm global_clipnorm_of_sums clipvalue sum_rows"),
        ("tf 1.12", "clipnorm", "sum_rows clipnorm global_clipnorm clipvalue"),
    ],
)
def test_with_a_table_one_kind_needs_an_order_too(by, limit, order):
    wanted = {limit: 1.0, "clip_order": order.split()}
    assert after(Generation.GET_UPDATES, by, has_tables=True, **{limit: 1}) == (wanted,)


@pytest.mark.parametrize(("by", "is_reported"), [("tf 1.15", True), ("tf 2.1", False), ("tf 2.4", True)])
@pytest.mark.parametrize("limit", ["clipnorm", "clipvalue"])
def test_a_limit_of_zero_is_reported_where_it_stopped_training(by, limit, is_reported):
    spec, findings = describe_optimizer(stored("SGD", **{limit: 0}), Generation.V2), Findings()
    assert clipping(spec, release(by), findings, has_tables=False) == {}
    assert [f"`{limit}` of SGD is 0" in gap.cause for gap in findings.gaps] == [True] * is_reported


@pytest.mark.parametrize(
    ("generation", "name", "is_reported"),
    [(Generation.V2, "SGD", True), (Generation.V2, "AdamWeightDecay", False), (Generation.KERAS_211, "SGD", False)],
)
def test_a_global_norm_of_zero_is_reported_where_it_was_a_limit(generation, name, is_reported):
    spec, findings = describe_optimizer(stored(name, global_clipnorm=0), generation), Findings()
    assert clipping(spec, release("tf 2.10"), findings, has_tables=False) == {}
    assert [f"`global_clipnorm` of {name} is 0" in gap.cause for gap in findings.gaps] == [True] * is_reported
