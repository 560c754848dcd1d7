"""The optimizer that a user supplies."""

import pytest

from tests.support.cases import Case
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
