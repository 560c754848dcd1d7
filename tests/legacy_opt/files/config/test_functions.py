import json

import pytest

from legacy_opt.files.config import functions
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import NOTHING
from tests.support.bytecode import lambda_config
from tests.support.rules import release, sequential, stored


def steps_of(layer, origin):
    return json.loads(functions.recover_lambda(layer, origin, NOTHING).steps)["steps"]


def operations(source, origin, **config):
    layer = Layer("Lambda", lambda_config(source, **config))
    return [name for name, *_ in steps_of(layer, origin) if name != "input"]


@pytest.mark.parametrize(
    ("source", "origin", "wanted"),
    [
        ("K.batch_dot(x, x)", release("keras 2.2.4"), "K.v1.batch_dot"),
        ("K.batch_dot(x, x)", Origin("2.2.4", None, "theano"), "K.batch_dot"),
        ("K.batch_dot(x, x)", release("keras 2.2.5"), "K.batch_dot"),
        ("K.batch_dot(x, x)", release("tf 1.15"), "K.v1.batch_dot"),
        ("K.batch_dot(x, x)", release("tf 2.0"), "K.batch_dot"),
        ("K.switch(x, x, x)", release("tf 2.0"), "K.v1.switch"),
        ("K.switch(x, x, x)", release("tf 2.1"), "K.switch"),
        ("K.switch(x, x, x)", release("keras 2.3.1"), "K.v1.switch"),
        ("K.switch(x, x, x)", Origin("2.3.1", None, runs_on=(2, 0)), "K.switch"),
        ("K.resize_images(x, 2, 2, 'channels_last')", release("tf 1.14"), "K.resize_images"),
        ("K.resize_images(x, 2, 2, 'channels_last')", release("tf 1.15"), "K.v2.resize_images"),
        ("tf.div(x, 2)", release("tf 1.15"), "div"),
        ("tf.linalg.transpose(x)", release("tf 1.15"), "tf.matrix_transpose"),
        ("tf.compat.v2.where(x, x, x)", release("tf 1.15"), "tf.where"),
    ],
)
def test_a_function_is_what_its_release_made_of_it(source, origin, wanted):
    assert operations(f"lambda x: {source}", origin) == [wanted]


def test_a_list_that_is_used_as_an_array_was_one():
    found = operations("lambda x, a: x * (a / 2)", release("tf 2.4"), arguments={"a": [1, 2]})
    assert found == ["np.array", "truediv", "mul"]


def test_an_array_with_an_index_that_has_two_readings_is_refused():
    with pytest.raises(UntranslatableError, match="rows or one position"):
        operations("lambda x, a: x * a[[0, 1]]", release("tf 2.4"), arguments={"a": [[1, 2], [3, 4]]})


@pytest.mark.parametrize(
    ("formats", "wanted", "gaps"),
    [
        (["channels_first"], "channels_first", 0),
        (["channels_last"], "channels_last", 0),
        (["channels_first", "channels_last"], "channels_last", 1),
        ([], "channels_last", 1),
    ],
)
@pytest.mark.parametrize("given", ["", ", data_format=K.image_data_format()"])
def test_the_global_data_format_follows_from_the_other_layers(given, formats, wanted, gaps):
    padding = stored("Lambda", **lambda_config(f"lambda x: K.spatial_2d_padding(x{given})"))
    model = sequential((4, 4, 4), padding, *(stored("MaxPooling2D", name=each, data_format=each) for each in formats))
    findings = Findings()
    functions.infer_data_format(model, NOTHING, findings)
    assert steps_of(model.layers[1], release("keras 2.2.4"))[-1][2] == {"data_format": wanted}
    assert len(findings.gaps) == gaps
