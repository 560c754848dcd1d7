import pytest

from legacy_opt.files.config.never_saved import assumed_not_to_invert, unknown_interpolation, unknown_inversion
from tests.support.rules import release, sequential, stored


@pytest.mark.parametrize(("by", "gaps"), [("tf 1.12", 0), ("tf 1.13", 1), ("tf 1.14", 1), ("keras 2.2.2", 0)])
def test_an_interpolation_that_was_never_saved_is_a_gap(by, gaps):
    assert len(unknown_interpolation(sequential((2, 2, 1), stored("UpSampling2D")), release(by))) == gaps
    told = stored("UpSampling2D", interpolation="bilinear")
    assert not unknown_interpolation(sequential((2, 2, 1), told), release(by))


@pytest.mark.parametrize(("by", "gaps"), [("tf 2.9", 0), ("tf 2.10", 1), ("tf 2.12", 1)])
def test_a_normalization_of_results_may_have_inverted(by, gaps):
    dense, normalization = stored("Dense", units=2), stored("Normalization")
    assert len(unknown_inversion(sequential((2,), dense, normalization), release(by))) == gaps
    assert not unknown_inversion(sequential((2,), normalization, dense), release(by))
    assert len(assumed_not_to_invert(sequential((2,), normalization, dense), release(by))) == gaps
    assert not assumed_not_to_invert(sequential((2,), dense, normalization), release(by))
