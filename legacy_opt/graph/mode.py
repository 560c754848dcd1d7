from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from legacy_opt import tf_private


@contextmanager
def graph_mode() -> Iterator[tf.compat.v1.Session]:
    """Run the body in a new TF1 graph, and yield its session.

    Models and optimizers made inside live in that session and end with it.
    Eager execution stays on for the rest of the process.
    """
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    try:
        with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session, tf_private.differentiable_loops():
            yield session
    finally:
        if tf.executing_eagerly():
            tf_private.restore_eager_classes()
