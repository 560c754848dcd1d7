"""Takes the race out of a `get_updates` optimizer on TensorFlow, whose reads and writes run in any order."""

from types import ModuleType
from typing import TYPE_CHECKING, List

if TYPE_CHECKING:
    from tensorflow import Operation, Tensor
    from tf_keras.optimizers import Optimizer


def without_race(optimizer: "Optimizer", tf: ModuleType) -> None:
    """Compute the loss and every new value before assigning any, which is the rule as written."""
    get_updates = optimizer.get_updates

    def ordered(*args: "Tensor", **kwargs: "Tensor") -> List["Tensor"]:
        updates = get_updates(*args, **kwargs)
        loss = kwargs["loss"] if "loss" in kwargs else args[2]  # Keras 1 has it last.
        with loss.graph.as_default():
            assign = getattr(tf, "assign", None) or tf.compat.v1.assign
            updates = [assign(*update) if isinstance(update, tuple) else update for update in updates]
        writes = [_write_behind(getattr(update, "op", update)) for update in updates]
        first = [loss.op] + [op.inputs[1].op for op in writes]
        for op in writes:
            op._add_control_inputs(first)
        return updates

    optimizer.get_updates = ordered


def _write_behind(op: "Operation") -> "Operation":
    """The assignment itself, where an update is the read that follows it."""
    while not op.type.startswith("Assign"):
        op = op.control_inputs[0] if op.control_inputs else op.inputs[0].op
    return op
