import pytest

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import theano_windows
from legacy_opt.files.origin import Origin
from tests.support.rules import sequential, stored


def padding_before(name, backend="theano", **settings):
    model = sequential([4, 4, 1], stored(name, **{"padding": "same"} | settings))
    theano_windows.mark(model, Origin("2.2.4", None, backend))
    return model.layers[-1].settings.get("padding_before")


def test_only_windows_that_lay_elsewhere_are_marked():
    assert padding_before("Conv2D", filters=1, kernel_size=[3, 4]) == [1, 2]
    assert padding_before("Conv2D", "tensorflow", filters=1, kernel_size=[3, 4]) is None
    assert padding_before("Conv2D", filters=1, kernel_size=[3, 5]) is None
    assert padding_before("Conv2D", filters=1, kernel_size=1, strides=2) is None
    assert padding_before("MaxPooling2D", pool_size=[3, 5], strides=1) == [1, 3]
    assert padding_before("MaxPooling2D", pool_size=3, strides=1) is None
    assert padding_before("MaxPooling2D", pool_size=3) == [1, 1]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("ConvLSTM2D", {"kernel_size": 2, "padding": "valid"}), ("Conv2DTranspose", {"kernel_size": 3, "strides": 2})],
)
def test_what_no_padding_in_front_can_stand_for_is_refused(name, settings):
    with pytest.raises(MigrationError, match="Theano placed differently"):
        padding_before(name, filters=1, **settings)


def test_a_separable_convolution_that_was_too_long_is_refused():
    assert padding_before("SeparableConv2D", filters=1, kernel_size=3, strides=2) == [1, 1]
    with pytest.raises(MigrationError, match="one position too many"):
        padding_before("SeparableConv2D", filters=1, kernel_size=2)
