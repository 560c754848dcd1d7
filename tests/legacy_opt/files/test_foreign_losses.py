import pytest

from legacy_opt.files import foreign_losses
from legacy_opt.files.training.objectives import Objectives
from tests.support.rules import sequential, source_of, stored


@pytest.mark.parametrize(
    ("by", "reduction", "units", "count"),
    [
        ("keras 2.3.1", "auto", 2, 1),
        ("keras 2.3.1", "auto", 1, 0),
        ("keras 2.3.1", "sum_over_batch_size", 2, 0),
        ("tf 2.1", "auto", 2, 0),
    ],
)
def test_standalone_keras_chose_no_accuracy_by_a_loss_of_tf_keras(by, reduction, units, count):
    source = source_of(sequential([3], stored("Dense", name="head", units=units)), by)
    compiled = {"loss": stored("BinaryCrossentropy", reduction=reduction), "metrics": ["accuracy"]}
    source.objectives = Objectives.parse(compiled, source.model)
    assert len(list(foreign_losses.gaps(source))) == count
