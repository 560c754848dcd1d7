"""The arguments and the results of a traced function, and how a translation stores them."""

import itertools
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from legacy_opt.files import limits
from legacy_opt.files.config.layer_shapes import Settings, Shape
from legacy_opt.files.containers.protobuf import Message
from legacy_opt.files.graphs.nodes import OperationError
from legacy_opt.files.graphs.protos import dtype_of, shape_of


@dataclass(eq=False)
class Spec:
    """A tensor. `mask` is the one that came with it."""

    shape: Shape
    dtype: str
    mask: "Spec | None" = None

    def stored(self) -> Settings:
        return {"shape": list(self.shape), "dtype": self.dtype, "mask": self.mask and self.mask.stored()}


def structure_of(proto: Message, depth: int = 0) -> object:
    """A `StructuredValue` as lists, dictionaries, plain values and `Spec`s."""
    limits.enforce(depth, limits.CONFIG_DEPTH, "levels of nesting")
    if proto.has("tensor_spec"):
        tensor = proto.message("tensor_spec")
        shape, dtype = shape_of(tensor.message("shape")), dtype_of(tensor.integer("dtype"))
        if shape is None or dtype is None:
            raise OperationError("takes or returns text, or a tensor of unknown rank")
        return Spec(shape, dtype)
    for kind in ("list", "tuple"):
        if proto.has(kind):
            return [structure_of(item, depth + 1) for item in proto.message(kind).messages("values")]
    for kind in ("dict", "named_tuple"):
        if proto.has(kind):
            fields = proto.message(kind).messages("fields")
            found = {field.text("key"): structure_of(field.message("value"), depth + 1) for field in fields}
            return found if kind == "dict" else list(found.values())
    plain: dict[str, Callable[[], object]] = {
        "none": lambda: None,
        "bool": lambda: bool(proto.integer("bool")),
        "string": lambda: proto.text("string"),
        "int": lambda: (proto.integer("int") >> 1) ^ -(proto.integer("int") & 1),
        "float": lambda: struct.unpack("<d", struct.pack("<Q", proto.integer("float")))[0],
    }
    for kind, read in plain.items():
        if proto.has(kind):
            return read()
    raise OperationError("takes or returns a ragged or a sparse tensor")


def specs_in(structure: object) -> Iterator[Spec]:
    """In the order in which TensorFlow and Keras flatten it."""
    if isinstance(structure, Spec):
        yield structure
    elif isinstance(structure, dict):
        for key in sorted(structure):
            yield from specs_in(structure[key])
    elif isinstance(structure, list | tuple):
        for part in structure:
            yield from specs_in(part)


def mapped(structure: object, function: Callable[[Spec], object]) -> object:
    """`structure` with `function(spec)` for each, called in the order of `specs_in`."""
    if isinstance(structure, dict):
        return {key: mapped(structure[key], function) for key in sorted(structure)}
    if isinstance(structure, list | tuple):
        return [mapped(part, function) for part in structure]
    return function(structure) if isinstance(structure, Spec) else structure


@dataclass
class LayerCall:
    """The arguments of a layer, without `training`. Its programs take `specs`, their masks, and then the weights."""

    inputs: object
    kwargs: dict[str, object]

    @property
    def keywords(self) -> list[str]:
        return sorted(key for key, value in self.kwargs.items() if any(specs_in(value)))

    @property
    def specs(self) -> list[Spec]:
        return list(specs_in([self.inputs, self.kwargs]))

    def arguments(self) -> Settings:
        settings = {key: value for key, value in self.kwargs.items() if key not in self.keywords and value is not None}
        return {"inputs": [spec.stored() for spec in self.specs], "keywords": self.keywords, "settings": settings}

    def stored(self, outputs: object, programs: dict[str, Settings]) -> Settings:
        """A phase is left out if its program is that of the phase before it."""
        numbers, before = itertools.count(), [None, *programs.values()]
        return self.arguments() | {
            "outputs": [spec.stored() for spec in specs_in(outputs)],
            "structure": mapped(outputs, lambda _: next(numbers)),
            "programs": {phase: new for (phase, new), old in zip(programs.items(), before, strict=False) if new != old},
        }
