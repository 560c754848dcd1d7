from types import SimpleNamespace

import tensorflow as tf

from migration.checking.old_stack.probe.race import compiling_without_race


class Swapping:
    """Nothing orders its two writes, so each may see the other's result."""

    def get_updates(self, loss, params):
        first, second = params
        return [first.assign(tf.identity(second)), second.assign(tf.identity(first))]


class Model(SimpleNamespace):
    def compile(self, optimizer):
        self.optimizer = optimizer


def test_each_write_waits_for_the_loss_and_for_every_new_value():
    model = Model()
    with compiling_without_race(Model, tf):
        model.compile(Swapping())
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        params = [tf.Variable(1.0), tf.Variable(2.0)]
        session.run(tf.compat.v1.global_variables_initializer())
        loss, known = params[0] * 3, len(graph.get_operations())
        updates = model.optimizer.get_updates(loss=loss, params=params)
        writes = [op for op in graph.get_operations()[known:] if op.type == "AssignVariableOp"]
        first = {loss.op, *(op.inputs[1].op for op in writes)}
        assert [first <= {*op.control_inputs, op.inputs[1].op} for op in writes] == [True, True]
        assert session.run([loss, *updates]) == [3, 2, 1]


def test_an_optimizer_that_applies_gradients_is_left_alone():
    model, optimizer = Model(), SimpleNamespace(apply_gradients=None, get_updates=abs)
    with compiling_without_race(Model, tf):
        model.compile(optimizer)
    assert optimizer.get_updates is abs
