import inspect
from types import SimpleNamespace

import pytest
import tensorflow as tf
import tf_keras

from legacy_opt.files.expressions import allowed, nodes
from migration.checking.old_stack.probe.expressions import Evaluator


def program(name, *args, **kwargs):
    return {"steps": [["input", [], {}], [name, [{"step": 0}, *args], kwargs]], "result": {"step": 1}}


def on_stack(backend, old_tf=None):
    return Evaluator(SimpleNamespace(backend=backend, activations=None), old_tf, 0.0)


def test_every_allowed_operation_has_a_function():
    evaluator = Evaluator(tf_keras, tf, 0.0)
    for name in {*allowed.FUNCTIONS, *nodes.INFIX, "neg", "invert", "getitem"}:
        assert callable(evaluator.function_named(name))


def test_the_old_stack_decides_what_a_changed_function_does():
    evaluator = on_stack(SimpleNamespace(batch_dot=lambda x: "its own"))
    assert evaluator.evaluate(program("K.v1.batch_dot"), 1) == "its own"
    with pytest.raises(ValueError, match=r"tf\.abs, which this stack does not have"):
        evaluator.evaluate(program("tf.abs"), 1)


def test_a_keyword_gets_its_earlier_name():
    early = SimpleNamespace(reduce_sum=lambda x, axis, keep_dims: (axis, keep_dims))
    assert on_stack(None, early).evaluate(program("tf.reduce_sum", axis=1, keepdims=True), 0) == (1, True)


def test_keras_1_can_inspect_a_layers_function():
    assert not inspect.getfullargspec(on_stack(None).layer_function(program("neg"))).annotations


def test_a_draw_is_fixed():
    steps = program("K.random_normal", mean=1.0, stddev=4.0)
    assert Evaluator(tf_keras, tf, 0.25).evaluate(steps, [2]).numpy().tolist() == [2, 2]


def test_a_measured_shape_is_open_where_the_inputs_is():
    shape = Evaluator(tf_keras, tf, 0.0).measured_shape(lambda x: tf.concat([x, x], -1))
    assert shape((None, None, 3)) == (None, None, 6)
