import pytest

from tests.support.rules import after

COMPAT = "modern_opt.compat"


def test_lower_bins():
    before = {"bin_boundaries": [-1.0, 0.0, 1.0]}
    _, config, rule = after("Discretization", before, "tf 2.5")
    assert (config["bin_boundaries"], rule) == ([-1 + 2**-24, 2**-126, 1 + 2**-23], "lower-bins")
    assert after("Discretization", before, "tf 2.6")[1]["bin_boundaries"] == [-1.0, 0.0, 1.0]


def test_mean_first():
    inverting, stock = {"invert": True}, "keras.layers.Normalization"
    assert after("Normalization", inverting, "tf 2.10") == (f"{COMPAT}.MeanFirstInversion", inverting, "mean-first")
    assert after("Normalization", inverting, "tf 2.11") == (stock, inverting)
    assert after("Normalization", {}, "tf 2.10") == (stock, {})


@pytest.mark.parametrize(
    ("by", "resize_first", "each_image"),
    [("tf 2.6", True, False), ("tf 2.7", False, False), ("tf 2.10", False, True), ("tf 2.12", False, False)],
)
def test_resizing_crop(by, resize_first, each_image):
    wanted = {"resize_first": resize_first, "each_image": each_image}
    assert after("RandomCrop", {}, by) == (f"{COMPAT}.RandomCrop", wanted, "resizing-crop")


@pytest.mark.parametrize(
    ("by", "clip", "each_image"), [("tf 2.8", False, False), ("tf 2.9", True, True), ("tf 2.12", True, False)]
)
def test_two_sided_contrast(by, clip, each_image):
    wanted = {"clip": clip, "each_image": each_image}
    assert after("RandomContrast", {}, by) == (f"{COMPAT}.RandomContrast", wanted, "two-sided-contrast")
