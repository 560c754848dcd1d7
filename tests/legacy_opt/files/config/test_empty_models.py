"""On the real stacks, a mask went through an empty Sequential in Keras 2.2.4, and not in TensorFlow 1.13 and 1.15."""

import pytest

from legacy_opt.files.config import empty_models, tree
from legacy_opt.files.findings import Findings
from tests.support.rules import release, stored


@pytest.mark.parametrize(
    ("by", "masks", "count"), [("tf 1.15", True, 1), ("tf 1.15", False, 0), ("keras 2.2.4", True, 0)]
)
def test_a_mask_that_tf_keras_may_have_lost_is_a_gap(by, masks, count):
    table = stored("Embedding", name="table", input_dim=5, output_dim=2, mask_zero=masks, batch_input_shape=[None, 3])
    model = tree.parse(stored("Sequential", name="model", layers=[table, stored("Sequential", name="gap", layers=[])]))
    findings = Findings()
    empty_models.fill(model, release(by), findings)
    assert len(findings.gaps) == count
