"""A name that Keras took only later is the user's own."""

import pytest

import legacy_opt
import migration
from legacy_opt.files import later_names
from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.files.training.objectives import Objectives
from tests.support.cases import Case
from tests.support.rules import release, sequential, source_of, stored


def gaps(*by, activation="relu", loss="mse", supplied=NOTHING):
    model = sequential([3], stored("Dense", name="head", units=2, activation=activation))
    return list(later_names.stand_ins(source_of(model, by[0], loss=loss), list(map(release, by)), supplied))


@pytest.mark.parametrize(("name", "before", "since"), [("gelu", "tf 2.3", "tf 2.4"), ("swish", "tf 2.1", "tf 2.2")])
def test_an_activation_from_before_keras_had_it(name, before, since):
    for by in (before, "keras 2.3.1"):
        (gap,) = gaps(by, activation=name)
        assert (f"no activation as {name!r}" in gap.cause, gap.needs, gap.training_only) == (True, ("--code",), False)
    assert gaps(since, activation=name) == []
    assert gaps(before, activation=name, supplied=Supplied({name})) == []


def test_a_loss_matters_only_to_training():
    (gap,) = gaps("keras 2.2.4", loss="huber_loss")
    assert gap.training_only
    assert gaps("keras 2.3.1", loss="huber_loss") == []


@pytest.mark.parametrize(("function", "count"), [("mae", 1), ("accuracy", 1), ("mean_absolute_error", 0)])
def test_a_wrapped_metric_with_a_short_name(function, count):
    source = source_of(sequential([3], stored("Dense", name="head", units=2)), "tf 2.4", loss="mse")
    metrics = ["mse", stored("MeanMetricWrapper", name="mae", fn=function)]
    source.objectives = Objectives.parse({"loss": "mse", "metrics": metrics}, source.model)
    assert len(list(later_names.stand_ins(source, [source.origin], NOTHING))) == count


@pytest.mark.parametrize(("by", "count"), [("tf 2.4", 1), ("tf 2.1", 0)])
def test_a_name_that_both_had_gets_a_note(by, count):
    source = source_of(sequential([3], stored("Dense", name="head", units=2, activation="swish")), by)
    assert len(list(later_names.shadowed(source, [source.origin], Supplied({"swish"})))) == count


def test_an_own_activation_is_partial_until_its_code_comes():
    case = Case("k224-own-activation-with-a-later-name")
    with pytest.warns(legacy_opt.IncompleteWarning, match="'gelu'"):
        stand_in = legacy_opt.load_model(case.source)
    with pytest.raises(AssertionError, match="predictions"):
        case.assert_reproduced_by(stand_in)
    assert migration.inspect(case.source).status == "partial"
    case.assert_reproduced_by(migration.load_model(case.source, code=case.told["code"]))


def test_an_own_layer_is_refused_until_its_code_comes():
    case = Case("k224-own-layer-with-a-later-name")
    with pytest.raises(migration.MigrationError, match="the Keras that saved the file had none"):
        migration.load_model(case.source)
    case.assert_reproduced_by(migration.load_model(case.source, code=case.told["code"]))


def test_a_class_that_legacy_opt_wrote_when_it_saved_again_is_not_the_users(tmp_path):
    with legacy_opt.graph_mode():
        legacy_opt.load_model(Case("k122-convolutions").source).save(tmp_path / "again.h5")
    assert migration.inspect(tmp_path / "again.h5").gaps == []
