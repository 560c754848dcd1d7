import pytest

from legacy_opt.files.config.never_saved import (
    assumed_not_to_invert,
    assumed_to_normalize,
    fill_in,
    infer_scales,
    unknown_interpolation,
    unknown_inversion,
)
from legacy_opt.files.findings import Findings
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
    for before in (stored("Activation", activation="sigmoid"), stored("Normalization", name="first")):
        assert len(unknown_inversion(sequential((2,), before, normalization, dense), release(by))) == gaps
    assert len(assumed_not_to_invert(sequential((2,), normalization, dense), release(by))) == gaps
    assert not assumed_not_to_invert(sequential((2,), dense, normalization), release(by))


@pytest.mark.parametrize(("by", "mean", "notes"), [("tf 2.7", None, 1), ("tf 2.7", 1.0, 0), ("tf 2.8", None, 0)])
def test_statistics_that_loading_could_have_switched_off_get_a_note(by, mean, notes):
    assert len(assumed_to_normalize(sequential((2,), stored("Normalization", mean=mean)), release(by))) == notes


def filled_in(*layers):
    model, findings = sequential((2, 2, 2), *layers), Findings()
    fill_in(model, release("tf 2.15"), findings)
    return model.layers[-1].settings, len(findings.gaps), len(findings.notes)


@pytest.mark.parametrize(
    ("formats", "taken", "gaps"),
    [([], None, 0), (["channels_first"], "channels_first", 0), (["channels_first", "channels_last"], None, 1)],
)
def test_a_spatial_dropout_follows_the_other_layers(formats, taken, gaps):
    others = [stored("MaxPooling2D", name=found, data_format=found) for found in formats]
    assert filled_in(*others, stored("SpatialDropout2D")) == ({"data_format": taken} if taken else {}, gaps, 0)


@pytest.mark.parametrize(
    ("saved", "gaps", "notes"), [({}, 1, 0), ({"use_scale": False}, 0, 1), ({"causal": False}, 0, 0)]
)
def test_an_attention_without_its_causality_is_reported(saved, gaps, notes):
    assert filled_in(stored("Attention", **saved))[1:] == (gaps, notes)


@pytest.mark.parametrize(("data_format", "gaps"), [("channels_first", 1), ("channels_last", 0)])
def test_a_pooling_without_its_format_is_open_beside_channels_first(data_format, gaps):
    assert filled_in(stored("Conv1D", data_format=data_format), stored("MaxPooling1D"))[1] == gaps


@pytest.mark.parametrize(("with_weights", "scale"), [(["attention"], True), (["dense"], None)])
def test_a_weight_shows_the_scale_that_was_not_saved(with_weights, scale):
    model = sequential((2, 2), stored("Attention", name="attention"))
    infer_scales(model, with_weights)
    assert model.layers[-1].settings.get("use_scale") is scale
