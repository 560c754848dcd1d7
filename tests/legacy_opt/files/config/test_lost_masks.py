import pytest

from legacy_opt.files.config import lost_masks, tree
from legacy_opt.files.findings import Findings
from tests.support.rules import release, sequential, stored

MASKING = stored("Masking", name="mask")
LINEAR = stored("Activation", name="linear", activation="linear")


def nested(*layers):
    return stored("Sequential", name="inner", layers=list(layers))


def marked(model, by):
    """The layers at which the mask ends, and the causes of the gaps."""
    findings = Findings()
    lost_masks.mark(model, release(by), findings)
    return [layer.name for layer in model.walk() if layer.ends_masks], [gap.cause for gap in findings.gaps]


@pytest.mark.parametrize(
    ("by", "layers", "wanted"),
    [
        ("tf 1.13", [MASKING, LINEAR], ["linear"]),
        ("tf 1.13", [LINEAR, MASKING], []),
        ("tf 1.14", [MASKING, LINEAR], []),
        ("tf 1.13", [nested(MASKING, LINEAR)], ["inner"]),
        ("tf 1.10", [nested(MASKING, LINEAR)], []),
    ],
)
def test_a_mask_ends_only_in_the_outermost_model(by, layers, wanted):
    assert marked(sequential([3, 2], *layers), by) == (wanted, [])


def test_a_sequential_without_an_input_is_left_open():
    ending, (cause,) = marked(tree.parse(nested(MASKING, LINEAR)), "tf 1.13")
    assert not ending
    assert "without an input shape" in cause


def test_other_users_of_the_input_are_left_open():
    layers = [
        stored("InputLayer", batch_input_shape=[None, 3, 2]) | {"name": "x", "inbound_nodes": []},
        MASKING | {"name": "mask", "inbound_nodes": [[["x", 0, 0]]]},
        LINEAR | {"name": "linear", "inbound_nodes": [[["mask", 0, 0]]]},
    ]
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [["linear", 0, 0], ["mask", 0, 0]]}
    ending, (cause,) = marked(tree.parse(stored("Model", layers=layers, **ends)), "tf 1.13")
    assert ending == ["linear"]
    assert "order of those calls" in cause
