"""The lists that a loop reads and fills.

Each is one tensor with an item in each row, which JAX updates in place. TensorFlow would copy it at each step, so it
gets its own kind of list.
"""

from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from modern_opt.core.keras_private import ON_TENSORFLOW
from modern_opt.core.types import Tensor
from modern_opt.translated.operations.values import Operation, Size, Value, shape, size, tensor, with_shape

if ON_TENSORFLOW:
    import tensorflow as tf

State = list[Tensor]


class EmptyList(NamedTuple):
    """Only its first item will tell its shape."""

    length: Size


def _list_for(item: Tensor, length: Size) -> Tensor:
    if ON_TENSORFLOW:
        return tf.TensorArray(item.dtype, length, clear_after_read=False, element_shape=item.shape)
    return ops.zeros([length, *ops.shape(item)], item.dtype)


def _from_tensor(x: Value, _: Value, element_dtype: str) -> Tensor:
    x = tensor(x)
    return tf.TensorArray(x.dtype, tf.shape(x)[0], clear_after_read=False).unstack(x) if ON_TENSORFLOW else x


def _get_item(items: Tensor, place: Value, _: Value, element_dtype: str) -> Tensor:
    return items.read(size(place)) if ON_TENSORFLOW else ops.take(items, tensor(place), 0)


def _set_item(items: Tensor | EmptyList, place: Value, item: Value, element_dtype: str) -> Tensor:
    item = tensor(item)
    filled = _list_for(item, items.length) if isinstance(items, EmptyList) else items
    if ON_TENSORFLOW:
        return filled.write(size(place), item)
    return ops.scatter_update(filled, ops.reshape(tensor(place), (1, 1)), item[None])


def repeat(count: Size, advance: Callable[[State], State], state: State) -> State:
    if not ON_TENSORFLOW:
        return list(ops.fori_loop(0, count, lambda _, old: advance(old), state))

    def step(done: Tensor, old: State) -> tuple[Tensor, State]:
        pairs = zip(advance(old), old, strict=True)
        return done + 1, [with_shape(new, before.shape) if tf.is_tensor(new) else new for new, before in pairs]

    return list(tf.while_loop(lambda done, _: done < count, step, (0, state))[1])


OPERATIONS: dict[str, Operation] = {
    "TensorListFromTensor": _from_tensor,
    "TensorListGetItem": _get_item,
    "TensorListReserve": lambda _, length, element_dtype: EmptyList(shape(length)[0]),
    "TensorListSetItem": _set_item,
    "TensorListStack": lambda items, _, element_dtype: items.stack() if ON_TENSORFLOW else items,
}
