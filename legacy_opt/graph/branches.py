"""The branches and loops of TensorFlow 1, whose operations lie in the graph among all others.

An operation on a branch that is not taken never finishes, and neither does one that waits for it.
Nothing outside a loop can wait for an operation inside.
"""

import graphlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import tensorflow as tf

Condition = tuple[tf.Operation, int]
"""A predicate, and the side of it that is taken."""


def parents(op: tf.Operation) -> list[tf.Operation]:
    return [tensor.op for tensor in op.inputs] + list(op.control_inputs)


class Branches:
    def __init__(self, ops: Sequence[tf.Operation]) -> None:
        self._conditions: dict[tf.Operation, frozenset[Condition]] = defaultdict(frozenset)
        self._depth: dict[tf.Operation, int] = defaultdict(int)
        self._users: dict[tf.Operation, list[tf.Operation]] = defaultdict(list)
        if any(op.type.endswith("Switch") for op in ops):
            # The way into a loop or a branch is made after the operation that needs it.
            known = set(ops)
            needs = {
                op: [parent for parent in parents(op) if parent in known and parent.type != "NextIteration"]
                for op in ops
            }
            for op in graphlib.TopologicalSorter(needs).static_order():
                self._add(op)

    def _add(self, op: tf.Operation) -> None:
        before = parents(op)
        for parent in before:
            self._users[parent].append(op)
        change = op.type.endswith("Enter") - op.type.endswith("Exit")
        self._depth[op] = max((self._depth[parent] for parent in before), default=0) + change
        of_inputs = [self._of_tensor(tensor) for tensor in op.inputs if tensor.op.type != "NextIteration"]
        if op.type.endswith("Merge"):  # It runs when any input does.
            self._conditions[op] = frozenset.intersection(*of_inputs)
        else:
            self._conditions[op] = frozenset().union(*of_inputs, *map(self._conditions.__getitem__, op.control_inputs))

    def _of_tensor(self, tensor: tf.Tensor) -> frozenset[Condition]:
        op = tensor.op
        if not op.type.endswith("Switch") or op.inputs[1].op.type == "LoopCond":
            return self._conditions[op]
        predicate = op.inputs[1].op
        while predicate.type == "Identity" and not predicate.control_inputs:
            predicate = predicate.inputs[0].op
        return self._conditions[op] | {(predicate, tensor.value_index)}

    def is_in_a_loop(self, op: tf.Operation) -> bool:
        return self._depth[op] > 0

    def to_wait_for(self, awaited: tf.Operation, waiting: tf.Operation) -> Iterator[tf.Operation]:
        """`awaited`, if it runs whenever `waiting` does. Otherwise the ends of its branch or loop."""
        seen, pending = {awaited}, [awaited]
        while pending:
            op = pending.pop()
            if not self.is_in_a_loop(op) and self._conditions[op] <= self._conditions[waiting]:
                yield op
            else:
                fresh = [user for user in self._users[op] if user not in seen]
                seen.update(fresh)
                pending += fresh
