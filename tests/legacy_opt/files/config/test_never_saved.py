import pytest

from legacy_opt.files.config.never_saved import unknown_interpolation
from tests.support.rules import release, sequential, stored


@pytest.mark.parametrize(("by", "gaps"), [("tf 1.12", 0), ("tf 1.13", 1), ("tf 1.14", 1), ("keras 2.2.2", 0)])
def test_an_interpolation_that_was_never_saved_is_a_gap(by, gaps):
    assert len(unknown_interpolation(sequential((2, 2, 1), stored("UpSampling2D")), release(by))) == gaps
    told = stored("UpSampling2D", interpolation="bilinear")
    assert not unknown_interpolation(sequential((2, 2, 1), told), release(by))
