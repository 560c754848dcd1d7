import pytest

from legacy_opt.files import frozen_statistics
from tests.support.rules import sequential, source_of, stored

HEAD = stored("Dense", name="head", units=1)


def normalizing(**settings):
    return stored("BatchNormalization", name="norm", axis=-1, **settings)


@pytest.mark.parametrize(
    ("of_model", "of_layer", "wanted"), [(False, True, ["base/norm"]), (False, False, []), (True, True, [])]
)
def test_only_the_flag_of_a_model_counts(of_model, of_layer, wanted):
    base = stored("Sequential", name="base", layers=[normalizing(trainable=of_layer)], trainable=of_model)
    source = source_of(sequential([2], base, HEAD), "tf 1.13", loss="mse")
    assert list(map(str, frozen_statistics.in_frozen_models(source))) == wanted


@pytest.mark.parametrize(
    ("by", "trainable", "count"), [("tf 1.15", False, 1), ("tf 1.15", True, 0), ("tf 2.0", False, 0)]
)
def test_frozen_renormalization_in_a_graph_is_reported(by, trainable, count):
    source = source_of(sequential([2], normalizing(renorm=True, trainable=trainable), HEAD), by, loss="mse")
    assert len(list(frozen_statistics.gaps(source))) == count
