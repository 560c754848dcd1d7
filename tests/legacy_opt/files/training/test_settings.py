"""The optimizer that a user supplies."""

import pytest

import migration
from tests.support.cases import Case, edited_h5
from tests.support.refusals import assert_refused


@pytest.mark.parametrize(
    ("optimizer", "cause"),
    [
        ("{lr: 1", "valid JSON"),
        ('{"config": {}}', "class name"),
        ('{"class_name": "Adam", "config": {"lr": "fast"}}', "must be a number"),
        ("Adam", "slot 'momentum'"),
    ],
)
def test_a_wrong_optimizer(out, optimizer, cause):
    source = Case("tf210-lars") if optimizer != "Adam" else Case("tf21-adam-ckpt-lr-changed")
    optimizer, cause = ("Adagrad", "slot") if optimizer == "Adam" else (optimizer, cause)
    assert_refused(source.source, out, cause, **source.arguments | {"optimizer": optimizer})


def test_the_exclusions_that_early_addons_left_out_of_lamb_are_asked_for(tmp_path):
    def as_in_addons_0_15(training):
        config = training["optimizer_config"]["config"]
        del config["exclude_from_weight_decay"], config["exclude_from_layer_adaptation"]
        config["weight_decay_rate"] = config.pop("weight_decay")

    path = edited_h5("tf210-tfa-lamb", tmp_path, as_in_addons_0_15, "training_config")
    (gap,) = migration.inspect(path).gaps
    assert "did not save which weights LAMB excludes" in gap
    completed = gap[gap.index("{") :].replace("[]", '["bias"]')
    assert migration.inspect(path, optimizer=completed).gaps == []
    Case("tf210-tfa-lamb").assert_reproduced_by(migration.load_model(path, optimizer=completed))
