"""The lists that a loop reads and fills. Each is one tensor, with an item in each row."""

from typing import NamedTuple

from keras import ops

from modern_opt.core.types import Tensor
from modern_opt.translated.operations.values import Operation, Size, Value, shape, tensor


class EmptyList(NamedTuple):
    """Only its first item will tell its shape."""

    length: Size


def _set_item(items: Tensor | EmptyList, place: Value, item: Value, element_dtype: str) -> Tensor:
    item = tensor(item)
    if isinstance(items, EmptyList):
        items = ops.zeros([items.length, *ops.shape(item)], item.dtype)
    return ops.scatter_update(items, ops.reshape(tensor(place), (1, 1)), item[None])


OPERATIONS: dict[str, Operation] = {
    "TensorListFromTensor": lambda x, _, element_dtype: tensor(x),
    "TensorListGetItem": lambda items, place, _, element_dtype: ops.take(items, tensor(place), 0),
    "TensorListReserve": lambda _, length, element_dtype: EmptyList(shape(length)[0]),
    "TensorListSetItem": _set_item,
    "TensorListStack": lambda items, _, element_dtype: items,
}
