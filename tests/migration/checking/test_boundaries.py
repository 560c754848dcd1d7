"""Faults that show only many steps after the checkpoint."""

import pytest

import migration
from migration.checking.boundaries import counts_around
from modern_opt.wrappers import LossScaleOptimizer
from tests.migration.checking.test_harder_cases import failed
from tests.migration.checking.test_verification import convert_corrupted
from tests.support.cases import Case, edited_h5

LATER = "updates at the optimizer's boundaries"

ACCUMULATING = """
import keras.backend as K
from keras.optimizers import Optimizer

class Accumulating(Optimizer):
    def __init__(self, period, **kwargs):
        super().__init__(**kwargs)
        self.period, self.iterations = period, K.variable(0, dtype="int64")

    def get_updates(self, loss, params):
        due = K.cast(K.equal((self.iterations + 1) % self.period, 0), K.floatx())
        sums = [K.zeros(K.int_shape(p)) for p in params]
        self.weights, self.updates = [self.iterations] + sums, [K.update_add(self.iterations, 1)]
        for p, g, total in zip(params, self.get_gradients(loss, params), sums):
            self.updates += [K.update(p, p - due * 0.01 * (total + g)), K.update(total, (1 - due) * (total + g))]
        return self.updates

    def get_config(self):
        return dict(super().get_config(), period=self.period)
"""


def with_settings(name, folder, **settings):
    return edited_h5(name, folder, lambda c: c["optimizer_config"]["config"].update(settings), "training_config")


def setting(name, value):
    return lambda model: setattr(model.optimizer, name, value)


def test_the_counts_lie_around_the_next_multiple_of_each_period():
    config = {"clipnorm": 5.0, "rate": 0.1, "sync_period": 6, "inner": {"boundaries": [100]}}
    assert counts_around([config], 11) == [11, 12, 13, 98, 99, 100, 101]


def test_the_end_of_a_warmup_is_a_boundary():
    assert counts_around([{"total_steps": 1000, "warmup_proportion": 0.1}], 5)[:4] == [98, 99, 100, 101]


def test_an_optimizer_without_periods_has_no_boundaries():
    assert counts_around([{"learning_rate": 1.0, "amsgrad": True}], 5) == []


LATE_FAULTS = {
    "synchronisation": ("tf210-tfa-lookahead", {"sync_period": 500}, setting("slow_step_size", 0.6)),
    "overwriting with the average": (
        "tf215-ema-embedding",
        {"ema_overwrite_frequency": 500},
        setting("ema_overwrite_frequency", None),
    ),
    "start of the average": ("tf210-tfa-moving-average", {"start_step": 500}, setting("average_decay", 0.7)),
    "growth of the loss scale": (
        "tf24-adam-loss-scale",
        {"dynamic_growth_steps": 500},
        setting("dynamic_growth_steps", 501),
    ),
}


@pytest.mark.parametrize("name", LATE_FAULTS)
def test_a_fault_at_a_boundary_differs(name, tmp_path, out, monkeypatch):
    case, settings, corrupt = LATE_FAULTS[name]
    assert failed(convert_corrupted(with_settings(case, tmp_path, **settings), out, corrupt, monkeypatch)) == [LATER]


@pytest.mark.slow
@pytest.mark.parametrize("name", LATE_FAULTS)
def test_without_that_fault_it_is_verified(name, tmp_path, out):
    case, settings, _ = LATE_FAULTS[name]
    assert migration.convert(with_settings(case, tmp_path, **settings), out).status == "verified"


def test_the_users_own_accumulation_is_followed_to_its_end(tmp_path, out):
    (tmp_path / "own.py").write_text(ACCUMULATING)
    case = Case("k224-yaml-weights")

    def every(period):
        optimizer = {"class_name": "Accumulating", "config": {"period": period}}
        return case.arguments | {"optimizer": optimizer, "loss": "mse", "code": [tmp_path / "own.py"]}

    assert migration.convert(case.source, out, **every(500)).status == "verified"
    assert failed(migration.verify(case.source, out, **every(501))) == [LATER]


def test_an_overflow_that_is_not_counted_differs(out, monkeypatch):
    monkeypatch.setattr(LossScaleOptimizer, "after_overflow", lambda self: None)
    assert failed(migration.convert(Case("tf24-adam-loss-scale").source, out)) == [LATER]


def test_a_wrong_average_differs_before_it_reaches_the_weights(out, monkeypatch):
    source = Case("tf210-tfa-moving-average").source
    report = convert_corrupted(source, out, setting("average_decay", 0.7), monkeypatch)
    assert "the averages" in report.problems[0]
