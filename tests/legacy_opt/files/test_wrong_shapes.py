"""Keras 2.2.4 computed something else than the true shapes give in each case that has a gap."""

import pytest

from legacy_opt.files import wrong_shapes
from legacy_opt.files.config import declared_shapes, tree
from legacy_opt.files.training.objectives import Objectives
from tests.support.bytecode import lambda_config
from tests.support.rules import source_of, stored


def called(layer, *inputs):
    return layer | {"name": layer["config"]["name"], "inbound_nodes": [[[name, 0, 0] for name in inputs]]}


def causes(declared, true, *later, loss="mse"):
    entry = stored("InputLayer", batch_input_shape=[None, 1]) | {"name": "x", "inbound_nodes": []}
    layers = [entry, called(stored("Lambda", **lambda_config("lambda x: x", output_shape=declared)), "x"), *later]
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [[layers[-1]["name"], 0, 0]]}
    source = source_of(tree.parse(stored("Model", layers=layers, **ends)), "keras 2.2.4")
    source.objectives = Objectives.parse({"loss": loss, "metrics": ["accuracy"] * (loss != "own")}, source.model)
    declared_shapes.mark(source.model, with_weights=["dense"])
    return " ".join(gap.cause for gap in wrong_shapes.of_lambdas(source, {"custom": true}.get))


ADD, DENSE = called(stored("Add", name="add"), "x", "custom"), called(stored("Dense", name="dense", units=2), "custom")


@pytest.mark.parametrize(
    ("declared", "true", "later", "wanted"),
    [
        ([1], (None,), [], "shaped the targets"),
        ([1], (None,), [ADD], "the result of 'add'"),
        ([4], (None, 1, 4), [DENSE], "the result of 'dense'"),
        ([1], (None, 3), [], "kind of `accuracy`"),
    ],
)
def test_a_wrong_shape_that_mattered(declared, true, later, wanted):
    assert wanted in causes(declared, true, *later)


def test_a_true_or_harmless_shape_is_no_gap():
    assert not causes([1], (None, 1), ADD)
    assert not causes([5, 4], (None, 2, 4), DENSE)
    assert not causes([1], (None,), loss="own")
