import pytest

from migration.rules.recipe import Recipe
from tests.support.rules import after, refusal_of


@pytest.mark.parametrize(
    ("kind", "before", "wanted"),
    [
        ("Addons>GELU", {"approximate": False}, ("keras.layers.Activation", {"activation": "gelu"})),
        ("Addons>EarlyGroupNormalization", {"groups": 2}, ("modern_opt.addons.EarlyGroupNormalization", {"groups": 2})),
        ("Addons>Maxout", {"num_units": 2}, ("modern_opt.addons.Maxout", {"num_units": 2})),
        ("StochasticDepth", {"drop_path_rate": 0.2}, ("modern_opt.applications.DropPath", {"rate": 0.2})),
        ("CustomScaleLayer", {"scale": 0.1}, ("modern_opt.applications.ScaledResidual", {"scale": 0.1})),
    ],
)
def test_ecosystem_layer(kind, before, wanted):
    assert after(kind, before) == (*wanted, "ecosystem-layer")


def test_weight_normalization_of_an_rnn_is_refused():
    assert "another layer" in refusal_of("Addons>WeightNormalization", {"layer": Recipe("keras.layers", "GRU", {})})
