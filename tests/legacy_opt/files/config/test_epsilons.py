import pytest

from legacy_opt.files.config import epsilons
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from tests.support.rules import release, sequential, stored


@pytest.mark.parametrize(
    ("shape", "origin", "wanted"),
    [
        ((3, 3, 2), release("keras 2.2.0"), 1e-8),
        ((3, 3, 2), release("keras 2.3.1"), 1.001e-5),
        ((3, 3, 2), Origin("2.3.1", None, runs_on=(2, 1)), 1e-8),
        ((3, 3, 2), release("tf 2.11"), 1.001e-5),
        ((3, 3, 2), release("tf 2.12"), 1e-8),
        ((3, 2), release("tf 2.11"), 1e-8),
    ],
)
def test_raised_epsilon(shape, origin, wanted):
    model = sequential(shape, stored("BatchNormalization", name="norm", epsilon=1e-8))
    epsilons.raise_to_the_floor(model, origin, Findings())
    assert model.layers[1].settings["epsilon"] == wanted
