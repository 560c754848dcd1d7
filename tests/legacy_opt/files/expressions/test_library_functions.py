"""The files, names and closures are those that the real stacks saved."""

import pytest

from legacy_opt.files.config import blockers, tree
from legacy_opt.files.expressions import lambdas
from legacy_opt.files.expressions.nodes import UntranslatableError
from tests.support.bytecode import lambda_config


def test_a_function_whose_name_was_not_saved_is_asked_for_by_its_layer():
    source, filename = "def error_handler(*args): pass", "/lib/tensorflow/python/util/traceback_utils.py"
    config = lambda_config(source, filename=filename)
    with pytest.raises(UntranslatableError, match="name was not saved") as raised:
        lambdas.recover(config, tf1=False)
    layer = tree.parse({"class_name": "Lambda", "config": config})
    assert "`def custom(x)`" in blockers.lambda_problem(layer, raised.value).cause


def test_a_function_outside_the_allow_list_is_named():
    config = lambda_config("def unique(x): pass", filename="C:\\lib\\tensorflow\\python\\ops\\array_ops.py")
    with pytest.raises(UntranslatableError, match=r"`tf\.unique`"):
        lambdas.recover(config, tf1=False)
