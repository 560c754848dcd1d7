"""Keras 2.2.4 and tf.keras 1.15 to 2.10 gave a Lambda its list of one tensor, and saved a call on the tensor."""

import pytest

from legacy_opt.files import single_lists
from legacy_opt.files.config import tree
from legacy_opt.files.supplied import NOTHING, Supplied
from tests.support.bytecode import lambda_config
from tests.support.rules import source_of, stored


def gaps(function, *, batch=None, tensors=1, supplied=NOTHING):
    entry = stored("InputLayer", batch_input_shape=[batch, 3]) | {"name": "x", "inbound_nodes": []}
    own = stored("Lambda", **lambda_config(function)) | {"name": "own", "inbound_nodes": [[["x", 0, 0]] * tensors]}
    model = stored("Model", layers=[entry, own], input_layers=[["x", 0, 0]], output_layers=[["own", 0, 0]])
    return list(single_lists.gaps(source_of(tree.parse(model)), supplied))


@pytest.mark.parametrize("function", ["lambda x: x[0] * 2", "lambda x: K.concatenate(x)", "lambda x: tf.add_n(x)"])
def test_a_function_of_a_list_on_one_tensor_is_a_gap_until_it_is_supplied(function):
    (gap,) = gaps(function)
    assert "`def own(x)`" in gap.remedy
    assert not gaps(function, supplied=Supplied(["own"]))
    assert not gaps(function, tensors=2)


def test_a_function_of_a_tensor_is_none():
    assert not gaps("lambda x: x[:, 0]")
    assert not gaps("lambda x: x - x[0]")
    assert not gaps("lambda x: x[0]", batch=1)
