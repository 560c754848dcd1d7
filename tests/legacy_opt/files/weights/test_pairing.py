import pytest

from legacy_opt.files.weights.pairing import places


def entries(names):
    return tuple((f"{name}:0", (2,)) for name in names.split())


@pytest.mark.parametrize(
    ("stored", "variables", "wanted"),
    [
        ("l/dense_1/w l/dense/w", "l/dense/w l/dense_1/w", (1, 0)),
        ("l/dense_10/w l/dense_9/w", "outer/l_3/dense_4/w outer/l_3/dense_5/w", (1, 0)),
        ("decoder/q/w encoder/q/w", "m/encoder/q/w m/decoder/q/w", (1, 0)),
        ("l/mean l/scale", "l/scale l/mean", (1, 0)),
        ("l/dense_2/w l/dense_1/w", "l/dense/w l/dense_1/w", (1, 0)),
        ("l/dense_5/w l/dense_2/w", "l/dense/w l/dense_2/w", (0, 1)),
        ("l/w_1 l/w", "l/w l/w", (0, 1)),
        ("l/old l/names", "l/new l/ones", (0, 1)),
        ("l/a l/b", "l/b", (0, 1)),
    ],
)
def test_names_decide_where_they_can_and_else_the_order(stored, variables, wanted):
    assert places(entries(stored), entries(variables)) == wanted
