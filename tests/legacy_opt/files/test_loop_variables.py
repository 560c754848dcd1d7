"""Keras 2.0.8, 2.2.4 and tf.keras 1.15 computed with each value of the loop, and tf.keras 2.1 with the last."""

import pytest

from legacy_opt.files import loop_variables
from legacy_opt.files.config import tree
from legacy_opt.files.supplied import NOTHING, Supplied
from tests.support.bytecode import lambda_config
from tests.support.rules import release, source_of, stored

BY_ARGUMENT = "lambda x, i: x[:, i]"


def gaps(*configs, by=("keras 2.2.4",), supplied=NOTHING):
    layers = [stored("InputLayer", batch_input_shape=[None, 3]) | {"name": "x", "inbound_nodes": []}]
    for index, config in enumerate(configs):
        layers.append(stored("Lambda", **config) | {"name": f"part_{index}", "inbound_nodes": [[["x", 0, 0]]]})
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [[layer["name"], 0, 0] for layer in layers[1:]]}
    source = source_of(tree.parse(stored("Model", layers=layers, **ends)), by[0])
    return list(loop_variables.gaps(source, [*map(release, by)], supplied))


def test_repeats_on_one_tensor_are_a_gap_until_each_is_supplied():
    repeats = [lambda_config(BY_ARGUMENT, arguments={"i": 2})] * 3
    (gap,) = gaps(*repeats)
    assert gap.cause.startswith("3 Lambda layers, from 'part_0' to 'part_2'")
    assert "`def part_0(x)`" in gap.remedy
    assert gaps(*repeats, supplied=Supplied(["part_0", "part_1"])) == []
    assert gaps(*repeats, by=["tf 2.1"]) == []
    assert gaps(*repeats, by=["tf 2.0", "tf 1.15"])


def test_one_global_for_all_is_a_gap_too():
    assert gaps(*[lambda_config("lambda x: x[:, i]")] * 2, supplied=Supplied(constants={"i": 2}))


@pytest.mark.parametrize(
    "configs",
    [
        [lambda_config(BY_ARGUMENT, arguments={"i": index}) for index in range(2)],
        [lambda_config("lambda x: x[:, 0]")] * 2,
        [lambda_config("lambda x, s: x + s * K.random_normal(K.shape(x))", arguments={"s": 2})] * 2,
    ],
    ids=["own values", "no variable", "random"],
)
def test_other_repeats_are_none(configs):
    assert gaps(*configs) == []
