import tensorflow as tf

from legacy_opt.graph.branches import Branches


def test_an_operation_on_values_from_outside_a_loop_lies_inside_it():
    """Its way into the loop is made after the operation itself."""
    had_functions = tf.compat.v1.control_flow_v2_enabled()
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            outside = tf.constant(2.0)
            total = tf.compat.v1.while_loop(lambda x: x < 9, lambda x: x + tf.square(outside, "inside"), [0.0])
            after = tf.negative(total)
    finally:
        if had_functions:
            tf.compat.v1.enable_control_flow_v2()
    branches = Branches(graph.get_operations())
    assert branches.is_in_a_loop(graph.get_operation_by_name("while/inside"))
    assert not branches.is_in_a_loop(after.op)
