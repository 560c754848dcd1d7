"""Takes the race out of a `get_updates` optimizer on TensorFlow, whose reads and writes run in any order."""

from types import ModuleType
from typing import TYPE_CHECKING, ContextManager, List, Optional
from unittest import mock

if TYPE_CHECKING:
    from tensorflow import Operation, Tensor
    from tf_keras import Model
    from tf_keras.optimizers import Optimizer


def without_race(optimizer: "Optimizer", tf: Optional[ModuleType]) -> None:
    """Compute the loss and every new value before assigning any, which is the rule as written."""
    if tf is None or hasattr(optimizer, "apply_gradients"):
        return
    get_updates = optimizer.get_updates

    def ordered(*args: "Tensor", **kwargs: "Tensor") -> List["Tensor"]:
        loss = kwargs["loss"] if "loss" in kwargs else args[2]  # Keras 1 has it last.
        known = len(loss.graph.get_operations())
        updates = get_updates(*args, **kwargs)
        made = loss.graph.get_operations()[known:]
        with loss.graph.as_default():
            assign = getattr(tf, "assign", None) or tf.compat.v1.assign
            updates = [assign(*update) if isinstance(update, tuple) else update for update in updates]
        writes = [_write_behind(getattr(update, "op", update)) for update in updates]
        first = [loss.op] + [op.inputs[1].op for op in writes]
        for op in writes:
            op._add_control_inputs(first)
        _count_after_reading(made, writes)
        return updates

    optimizer.get_updates = ordered


def compiling_without_race(model_class: "type[Model]", tf: Optional[ModuleType]) -> ContextManager[object]:
    """For `load_model`, which makes the updates at once, to have a place for their state."""
    compile_model = model_class.compile

    def compile_without_race(model: "Model", *args: object, **kwargs: object) -> None:
        compile_model(model, *args, **kwargs)
        without_race(model.optimizer, tf)

    return mock.patch.object(model_class, "compile", compile_without_race)


def _write_behind(op: "Operation") -> "Operation":
    """The assignment itself, where an update is the read that follows it."""
    while not op.type.startswith("Assign"):
        op = op.control_inputs[0] if op.control_inputs else op.inputs[0].op
    return op


def _count_after_reading(made: List["Operation"], listed: List["Operation"]) -> None:
    """TensorFlow 1.13 counts some steps outside its list of updates, after it has read the counter for the decay."""
    for position, op in enumerate(made):
        if op.type == "AssignAddVariableOp" and op not in listed:
            reads = [other for other in made[:position] if other.type == "ReadVariableOp"]
            op._add_control_inputs([read for read in reads if read.inputs[0] is op.inputs[0]])
