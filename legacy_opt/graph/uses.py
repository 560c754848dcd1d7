"""Which operations of a graph read a variable, and which write it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import tensorflow as tf

from legacy_opt import tf_private

_REFERENCE_VARIABLES = ("Variable", "VariableV2")
_ROUTES = {"Enter", "Identity", "Switch", "RefEnter", "RefIdentity", "RefSwitch"}
"""A handle passes through these on its way into a TF1 branch or loop."""
_MAY_SHARE_MEMORY = _ROUTES | set(
    """
    AddN BroadcastTo Cast CheckNumerics ConcatV2 Exit ExpandDims IdentityN Merge NextIteration Pack Pad
    PlaceholderWithDefault Print Reshape Slice Split SplitV Squeeze StopGradient StridedSlice Tile Transpose Unpack
    """.split()
)
"""The result of these can be the very memory of their input. Of a reference variable, a write then changes it."""


@dataclass
class Accesses:
    """The operations that touch one variable, in the order they were made."""

    reads: list[tf.Operation] = field(default_factory=list)
    writes: list[tf.Operation] = field(default_factory=list)


def accesses(ops: Iterable[tf.Operation]) -> dict[tf.Operation, Accesses]:
    """Reads and writes by the operation that yields the variable. `ops` are in the order they were made."""
    found: dict[tf.Operation, Accesses] = defaultdict(Accesses)
    views: dict[tf.Operation, set[tf.Operation]] = {}
    for op in ops:
        if op.type not in _ROUTES:
            read, written = tf_private.resources_used(op)
            for handle in read:
                found[_source(handle)].reads.append(op)
            for handle in written:
                found[_source(handle)].writes.append(op)
        if op.type in _REFERENCE_VARIABLES:
            views[op] = {op}
        elif seen := {variable for tensor in op.inputs for variable in views.get(tensor.op, ())}:
            changed = set() if op.type in _ROUTES else _references_written(op, views)
            for variable in sorted(seen, key=tf_private.creation_rank):
                (found[variable].writes if variable in changed else found[variable].reads).append(op)
            if op.type in _MAY_SHARE_MEMORY:
                views[op] = seen
            elif changed:  # A write returns its variable.
                views[op] = views.get(op.inputs[0].op, set())
    return found


def _source(handle: tf.Tensor) -> tf.Operation:
    while handle.op.type in _ROUTES:
        handle = handle.op.inputs[0]
    return handle.op


def _references_written(op: tf.Operation, views: dict[tf.Operation, set[tf.Operation]]) -> set[tf.Operation]:
    if op.type == "IsVariableInitialized":
        return set()
    pairs = zip(op.op_def.input_arg, op.inputs, strict=False)
    return {variable for argument, tensor in pairs if argument.is_ref for variable in views.get(tensor.op, ())}
