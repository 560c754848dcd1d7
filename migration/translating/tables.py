"""Finds the weights of custom layers that are read by rows. They get sparse gradients, as an Embedding's table does."""

import tensorflow as tf

from legacy_opt import tf_private
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.loading.load import Loaded
from migration.translating.tracing import running_users_code


def mark(loaded: Loaded) -> bool:
    """Returns whether there were any that their names did not give away."""
    unknown = {
        id(variable.handle): weight
        for weight, variable in loaded.variables.items()
        if weight.learnable is None and variable.shape.rank > 1 and not weight.is_table
    }
    if not unknown:
        return False
    model = loaded.model
    run = tf.function(tf_private.without_autograph(lambda inputs: model(inputs, training=False)))
    try:
        with running_users_code():
            graph = run.get_concrete_function(tf.nest.map_structure(lambda x: x.type_spec, model.input)).graph
    except UntranslatableError:  # The code then stays hosted, and the check shows if a table was missed.
        return False
    found = [
        unknown[id(handle)]
        for handle, inside in graph.captures
        if id(handle) in unknown and any(op.type == "ResourceGather" for op in inside.consumers())
    ]
    for weight in found:
        weight.is_read_by_rows = True
    return bool(found)
