import pytest

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import inputs, tree
from legacy_opt.files.findings import Findings
from tests.support.rules import stored


def explicit_shape(**settings):
    model = tree.parse(stored("Sequential", name="model", layers=[stored("LSTM", name="rnn", units=3, **settings)]))
    inputs.make_explicit(model, {"rnn": {"kernel": (2, 12)}}, Findings())
    return model.input_shape


def test_a_missing_input_shape_follows_from_the_first_weights():
    assert explicit_shape() == (None, None, 2)


def test_a_stateful_rnn_without_its_batch_size_is_refused_with_a_way_forward():
    with pytest.raises(MigrationError, match="needs the batch size") as refusal:
        explicit_shape(stateful=True)
    assert "batch_input_shape" in refusal.value.remedy
