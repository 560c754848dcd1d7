"""What a traced function took and returned."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from keras import ops

from modern_opt.core.types import Tensor
from modern_opt.translated.operations.values import supported
from modern_opt.translated.program import Stored

Item = TypeVar("Item")


def fits(tensors: Sequence[Tensor], specs: Sequence[Stored]) -> bool:
    """Whether the tensors have the ranks of `specs`, and each size that both sides know."""
    return len(tensors) == len(specs) and all(
        len(x.shape) == len(spec["shape"])
        and all(
            wanted in (None, got) or not isinstance(got, int)
            for got, wanted in zip(x.shape, spec["shape"], strict=True)
        )
        for x, spec in zip(tensors, specs, strict=True)
    )


def cast_to(tensors: Sequence[Tensor], specs: Sequence[Stored]) -> list[Tensor]:
    pairs = zip(map(ops.convert_to_tensor, tensors), specs, strict=True)
    return [ops.cast(x, supported(spec["dtype"])) for x, spec in pairs]


def no_fit(name: str, tensors: Sequence[Tensor], offers: Sequence[Sequence[Stored]]) -> ValueError:
    shapes = " or ".join(dict.fromkeys(str([tuple(spec["shape"]) for spec in specs]) for specs in offers))
    return ValueError(
        f"{name} was translated for the calls that its old model made, with the shapes {shapes}. "
        f"Received: {[tuple(x.shape) for x in tensors]}. For other calls, convert with --hosted, or port it."
    )


def filled(structure: object, item_at: Callable[[int], Item]) -> object:
    """A nesting of lists and dictionaries, with an item in place of each number."""
    if isinstance(structure, dict):
        return {key: filled(part, item_at) for key, part in structure.items()}
    if isinstance(structure, list):
        return [filled(part, item_at) for part in structure]
    return item_at(structure) if isinstance(structure, int) else None
