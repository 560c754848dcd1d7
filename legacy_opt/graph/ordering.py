"""Makes a `get_updates` step repeatable.

A TF1 graph leaves the reads and writes of a variable unordered. Here every read
gets the value from before the step, unless the optimizer's own data or control
dependencies put it after a write. Writes run in the order they were made.

A session ignores changes to operations that it has seen, and old optimizers do
run the session while they build their updates. So the writes are copied with the
missing dependencies, and the originals are never run.
"""

import graphlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any

import tensorflow as tf

from legacy_opt import tf_private
from legacy_opt.graph.branches import Branches, parents
from legacy_opt.graph.uses import Accesses, accesses

Edges = dict[tf.Operation, set[tf.Operation]]
_INLINED = {"If", "Case", "While", "StatefulPartitionedCall"}


def ancestors(roots: Iterable[tf.Operation], fed: Collection[tf.Operation] = ()) -> list[tf.Operation]:
    """`roots` and all that they need, in the order they were made. What is `fed` needs nothing."""
    seen, pending = set(), list(roots)
    while pending:
        op = pending.pop()
        if op not in seen and op not in fed:
            seen.add(op)
            pending.extend(parents(op))
    return sorted(seen, key=tf_private.creation_rank)


def as_operation(update: Any) -> tf.Operation:
    """One entry of an updates list: an operation, a tensor or `(variable, value)`."""
    if isinstance(update, tuple):
        update = tf.compat.v1.assign(*update)
    return tf.group() if update is None else tf.group(update)


def in_order(updates: Sequence[Any], results: Iterable[object], fed: Iterable[object] = ()) -> list[tf.Operation]:
    """Operations that do what `updates` do, without a race. They are run together with `results`, such as the loss."""
    roots, given = [as_operation(update) for update in updates], set(_operations_of(fed))
    ops = ancestors([*roots, *_operations_of(results)], given)
    branches = Branches(ops)
    forward = ancestors([*_operations_of(results), *filter(branches.is_in_a_loop, ops)], given)
    added = _missing_edges(ops, set(forward), branches)
    copies: dict[tf.Operation, tf.Operation] = {}
    for op in _sorted(ops, added):
        if added[op] or any(parent in copies for parent in parents(op)):
            copies[op] = _copy(op, added[op], copies)
    return [copies.get(root, root) for root in roots]


def _operations_of(values: Iterable[object]) -> list[tf.Operation]:
    flat = tf.nest.flatten(list(values), expand_composites=True)
    return [tensor.op for tensor in flat if tf.is_symbolic_tensor(tensor)]


def _missing_edges(ops: list[tf.Operation], forward: set[tf.Operation], branches: Branches) -> Edges:
    """A write on the way to a result counts as a read. It runs anyway, so a copy would run it twice."""
    by_variable = [
        Accesses([*used.reads, *(op for op in used.writes if op in forward)], later)
        for used in accesses(ops).values()
        if (later := [op for op in used.writes if op not in forward])
    ]
    writes = {op for used in by_variable for op in used.writes}
    bit = {op: 1 << position for position, op in enumerate(writes)}
    writes_before: dict[tf.Operation, int] = defaultdict(int)
    for op in ops:
        for parent in parents(op):
            writes_before[op] |= writes_before[parent] | bit.get(parent, 0)
    added: Edges = defaultdict(set)
    for used in by_variable:
        for position, write in enumerate(used.writes):
            for earlier in (*used.reads, *used.writes[:position]):
                awaited = branches.to_wait_for(earlier, write)
                added[write].update(op for op in awaited if op is not write and not writes_before[op] & bit[write])
    return added


def _sorted(ops: list[tf.Operation], added: Edges) -> list[tf.Operation]:
    """The operations that follow a write, each after all that it waits for."""
    moving = {op for op, edges in added.items() if edges}
    for op in ops:
        if any(parent in moving for parent in parents(op)):
            moving.add(op)
    rank = tf_private.creation_rank
    while True:
        waits = {op: (set(parents(op)) | added[op]) & moving for op in sorted(moving, key=rank)}
        try:
            return list(graphlib.TopologicalSorter(waits).static_order())
        except graphlib.CycleError as error:
            # The optimizer's own dependencies force this read after the write.
            read, write = next((a, b) for a, b in pairwise(error.args[1]) if rank(a) > rank(b))
            added[write].remove(read)


def _copy(op: tf.Operation, waits_for: set[tf.Operation], copies: dict[tf.Operation, tf.Operation]) -> tf.Operation:
    inputs = [copies.get(tensor.op, tensor.op).outputs[tensor.value_index] for tensor in op.inputs]
    awaited = [copies.get(other, other) for other in sorted(waits_for, key=tf_private.creation_rank)]
    controls = [copies.get(control, control) for control in op.control_inputs]
    with op.graph.control_dependencies([*controls, *awaited, *_results(awaited)]):
        return tf_private.copy_operation(op, inputs)


def _results(ops: list[tf.Operation]) -> list[tf.Tensor]:
    """Once a branch, a loop or a call is inlined, waiting for it no longer waits for the reads inside."""
    return [tf.identity(y) for op in ops if op.type in _INLINED for y in op.outputs if y.dtype != tf.resource]
