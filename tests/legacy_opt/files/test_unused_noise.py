"""Which models hide their phase was read from `model.uses_learning_phase` on the real stacks."""

import pytest

from legacy_opt.files import changes, old_faults, unused_noise
from legacy_opt.files.supplied import NOTHING
from tests.support.bytecode import lambda_config
from tests.support.rules import sequential, source_of, stored

DROPOUT = stored("Dropout", name="drop", rate=0.5)
IDLE = stored("Dropout", name="idle", rate=0.0)
DENSE = stored("Dense", name="dense", units=2)
LINEAR = stored("Activation", name="linear", activation="linear")
NORMALIZING = stored("BatchNormalization", name="norm", axis=-1)
UNCHANGED = stored("Lambda", **lambda_config("lambda x: x"))
DOUBLED = stored("Lambda", **lambda_config("lambda x: x * 2"))


def each_step(layer):
    return stored("TimeDistributed", name="each", layer=layer)


def wrapped(*layers):
    first = stored("InputLayer", name="step", batch_input_shape=[None, 2])
    return each_step(stored("Sequential", name="inner", layers=[first, *layers]))


def without_input(*layers, **settings):
    return stored("Sequential", name="inner", layers=list(layers), **settings)


def stacked(*rates):
    cells = [stored("GRUCell", name=f"cell{index}", units=2, dropout=rate) for index, rate in enumerate(rates)]
    return stored("RNN", name="rnn", cell=stored("StackedRNNCells", name="cells", cells=cells))


def outcome(by, *layers, batch=None, loss="mse"):
    """Whether any layer is still random, the rules, and the faults that are left to report."""
    model = sequential([3, 2], *layers)
    model.layers[0].settings["batch_input_shape"][0] = batch
    source = source_of(model, by, loss=loss)
    unused_noise.switch_off(source, NOTHING)
    is_random = any(layer.settings.get("rate") or layer.settings.get("dropout") for layer in model.walk())
    return is_random, list(source.findings.rules), [fault.cause for fault in old_faults.find_faults(source, NOTHING)]


OFF, ON = (False, ["unused-noise"], []), (True, [], [])


@pytest.mark.parametrize(
    ("by", "layers", "wanted"),
    [
        ("keras 2.2.4", [wrapped(DROPOUT, DENSE)], OFF),
        ("tf 1.12", [wrapped(DROPOUT, DENSE)], OFF),
        ("tf 1.13", [wrapped(DROPOUT, DENSE)], ON),
        ("keras 2.2.4", [wrapped(DENSE, DROPOUT)], ON),
        ("keras 2.2.4", [wrapped(DROPOUT, LINEAR)], ON),
        ("keras 2.2.4", [wrapped(DROPOUT, UNCHANGED)], ON),
        ("keras 2.2.4", [wrapped(DROPOUT, DOUBLED)], OFF),
        ("keras 2.2.4", [wrapped(DROPOUT, stored("Sequential", name="last", layers=[LINEAR]))], ON),
        ("keras 2.2.4", [wrapped(DROPOUT, DENSE), DROPOUT], ON),
        ("keras 2.2.4", [wrapped(DROPOUT, DENSE), IDLE], OFF),
        ("tf 1.12", [wrapped(DROPOUT, DENSE), IDLE], ON),
        ("keras 2.2.4", [stacked(0.5, 0)], OFF),
        ("keras 2.2.4", [stacked(0.5, 0.5)], ON),
        ("keras 2.3.1", [stacked(0.5, 0)], ON),
        ("tf 1.12", [without_input(DROPOUT, DENSE, build_input_shape=[None, 3, 2])], OFF),
        ("tf 1.12", [without_input(DROPOUT, DENSE)], ON),
        ("keras 2.2.4", [without_input(DROPOUT, DENSE, build_input_shape=[None, 3, 2])], ON),
    ],
)
def test_unused_noise(by, layers, wanted):
    assert outcome(by, *layers) == wanted


def test_a_fixed_batch_hides_any_wrapped_layer():
    assert outcome("keras 2.2.4", each_step(DROPOUT)) == ON
    assert outcome("keras 2.2.4", each_step(DROPOUT), batch=4) == OFF


def test_a_model_without_an_optimizer_keeps_its_rates():
    assert outcome("keras 2.2.4", wrapped(DROPOUT, DENSE), loss=None) == ON


@pytest.mark.parametrize("more", [NORMALIZING, stored("Mine", name="mine")])
def test_statistics_and_own_code_are_reported_instead(more):
    is_random, rules, (fault,) = outcome("keras 2.2.4", wrapped(DROPOUT, more, DENSE))
    assert (is_random, rules) == (True, [])
    assert changes.WRAPPED_MODELS_HIDE_THE_PHASE.what in fault
