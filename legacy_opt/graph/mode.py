from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import tensorflow as tf

from legacy_opt import tf_private


def graph_mode() -> AbstractContextManager[tf.compat.v1.Session]:
    """Run the body in a new TF1 graph, and yield its session.

    Models and optimizers made inside live in that session and end with it.
    Eager execution stays on for the rest of the process.
    """
    return _session(tf.compat.v1.ConfigProto(allow_soft_placement=True))


def graph_for_a_few_runs() -> AbstractContextManager[tf.compat.v1.Session]:
    """`graph_mode` without the optimization of the graph, which takes far longer than a few steps."""
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.place_pruned_graph = True
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return _session(config)


@contextmanager
def functions_for_a_few_runs() -> Iterator[None]:
    """The same for `tf.function`s."""
    before = tf.config.optimizer.get_experimental_options()["disable_meta_optimizer"]
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": before})


@contextmanager
def _session(config: tf.compat.v1.ConfigProto) -> Iterator[tf.compat.v1.Session]:
    try:
        with (
            tf.Graph().as_default(),
            tf.compat.v1.Session(config=config) as session,
            tf_private.differentiable_loops(),
            tf_private.with_old_training_attributes(),
        ):
            yield session
    finally:
        if tf.executing_eagerly():
            tf_private.restore_eager_classes()


@contextmanager
def in_this_graph(variables: Sequence[tf.Variable]) -> Iterator[None]:
    """Let the default TF1 graph read eager `variables`, which it cannot capture.

    Code holds them in its closures, where they cannot be replaced. So each takes on the state of a copy in the graph.
    """
    with tf_private.outside_graph_mode():
        values = [variable.numpy() for variable in variables]
    states = [variable.__dict__ for variable in variables]
    try:
        for variable, value in zip(variables, values, strict=True):
            copy = tf.Variable(value, trainable=variable.trainable)
            tf.compat.v1.get_default_session().run(copy.initializer)
            variable.__dict__ = copy.__dict__
        yield
    finally:
        for variable, state in zip(variables, states, strict=True):
            variable.__dict__ = state
