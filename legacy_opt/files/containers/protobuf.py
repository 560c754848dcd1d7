"""TensorFlow's protocol buffers, read without the modules of their schemas, which would import TensorFlow."""

from collections import defaultdict
from typing import TypeVar

from google.protobuf import empty_pb2, unknown_fields

from legacy_opt.files.containers.contents import MalformedError

Value = TypeVar("Value", int, bytes)

# For each message, the number of each field that we read, and its type where that is a message too.
# The names are those of TensorFlow's `.proto` files. A map is a list of entries with a key and a value.
_SCHEMAS: dict[str, dict[str, int | tuple[int, str]]] = {
    "BundleHeaderProto": {"num_shards": 1, "endianness": 2},
    "BundleEntryProto": {
        "dtype": 1, "shape": (2, "TensorShapeProto"), "shard_id": 3, "offset": 4, "size": 5, "crc32c": 6, "slices": 7,
    },
    "TensorShapeProto": {"dim": (2, "Dim"), "unknown_rank": 3},
    "Dim": {"size": 1},
    "TrackableObjectGraph": {"nodes": (1, "TrackableObject")},
    "TrackableObject": {
        "children": (1, "ObjectReference"),
        "attributes": (2, "SerializedTensor"),
        "slot_variables": (3, "SlotVariableReference"),
    },
    "ObjectReference": {"node_id": 1, "local_name": 2},
    "SerializedTensor": {"name": 1, "full_name": 2, "checkpoint_key": 3},
    "SlotVariableReference": {"original_variable_node_id": 1, "slot_name": 2, "slot_variable_node_id": 3},
    "SavedModel": {"meta_graphs": (2, "MetaGraphDef")},
    "MetaGraphDef": {
        "meta_info_def": (1, "MetaInfoDef"),
        "graph_def": (2, "GraphDef"),
        "signature_def": (5, "SignatureDefEntry"),
        "object_graph_def": (7, "SavedObjectGraph"),
    },
    "MetaInfoDef": {"tensorflow_version": 5},
    "GraphDef": {"node": (1, "NodeDef"), "library": (2, "FunctionDefLibrary")},
    "FunctionDefLibrary": {"function": (1, "FunctionDef")},
    "FunctionDef": {
        "signature": (1, "OpDef"), "node_def": (3, "NodeDef"), "ret": (4, "TextEntry"), "control_ret": (6, "TextEntry"),
    },
    "OpDef": {"name": 1, "input_arg": (2, "Named"), "output_arg": (3, "Named")},
    "Named": {"name": 1},
    "TextEntry": {"key": 1, "value": 2},
    "NodeDef": {"name": 1, "op": 2, "input": 3, "attr": (5, "AttrEntry")},
    "AttrEntry": {"key": 1, "value": (2, "AttrValue")},
    "AttrValue": {
        "list": (1, "AttrList"), "s": 2, "i": 3, "f": 4, "b": 5, "type": 6, "tensor": (8, "TensorProto"),
        "func": (10, "Named"),
    },
    "AttrList": {"i": 3, "shape": (7, "TensorShapeProto")},
    "TensorProto": {
        "dtype": 1, "tensor_shape": (2, "TensorShapeProto"), "tensor_content": 4, "float_val": 5, "double_val": 6,
        "int_val": 7, "string_val": 8, "int64_val": 10, "bool_val": 11, "half_val": 13,
    },
    "SignatureDefEntry": {"key": 1, "value": (2, "SignatureDef")},
    "SignatureDef": {"inputs": (1, "TensorInfoEntry")},
    "TensorInfoEntry": {"value": (2, "TensorInfo")},
    "TensorInfo": {"dtype": 2, "tensor_shape": (3, "TensorShapeProto")},
    "SavedObjectGraph": {"nodes": (1, "SavedObject"), "concrete_functions": (2, "ConcreteFunctionEntry")},
    "SavedObject": {
        "children": (1, "ObjectReference"),
        "user_object": (4, "SavedUserObject"),
        "function": (6, "SavedFunction"),
        "variable": (7, "SavedVariable"),
        "constant": (9, "SavedConstant"),
    },
    "SavedUserObject": {"metadata": 3},
    "SavedFunction": {"concrete_functions": 1, "function_spec": (2, "FunctionSpec")},
    "FunctionSpec": {"fullargspec": (1, "StructuredValue"), "is_method": 2},
    "SavedVariable": {"trainable": 3, "name": 6},
    "SavedConstant": {"operation": 1},
    "ConcreteFunctionEntry": {"key": 1, "value": (2, "SavedConcreteFunction")},
    "SavedConcreteFunction": {
        "bound_inputs": 2, "input_signature": (3, "StructuredValue"), "output_signature": (4, "StructuredValue"),
    },
    "StructuredValue": {
        "none": 1, "float": 11, "int": 12, "string": 13, "bool": 14, "tensor_spec": (33, "TensorSpecProto"),
        "list": (51, "Values"), "tuple": (52, "Values"), "dict": (53, "Fields"), "named_tuple": (54, "NamedFields"),
    },
    "TensorSpecProto": {"shape": (2, "TensorShapeProto"), "dtype": 3},
    "Values": {"values": (1, "StructuredValue")},
    "Fields": {"fields": (1, "Field")},
    "NamedFields": {"fields": (2, "Field")},
    "Field": {"key": 1, "value": (2, "StructuredValue")},
    "SavedMetadata": {"nodes": (1, "SavedMetadataObject")},
    "SavedMetadataObject": {"node_id": 2, "metadata": 5},
}  # fmt: skip
DTYPES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 7: "string", 9: "int64", 10: "bool",
    19: "float16", 22: "uint32", 23: "uint64",
}  # fmt: skip
"""TensorFlow's `DataType`."""


class Message:
    """A serialized message of the type `kind`. A field that is absent reads as empty or zero."""

    def __init__(self, kind: str, data: bytes = b"") -> None:
        self._kind = kind
        self._fields: dict[int, list[object]] = defaultdict(list)
        for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data)):
            self._fields[field.field_number].append(field.data)

    def _stored(self, name: str) -> list[object]:
        field = _SCHEMAS[self._kind][name]
        return self._fields[field if isinstance(field, int) else field[0]]

    def _values(self, name: str, wanted: type[Value]) -> list[Value]:
        values = [value for value in self._stored(name) if isinstance(value, wanted)]
        if len(values) != len(self._stored(name)):
            raise MalformedError(f"the field {self._kind}.{name} has the wrong type")
        return values

    def _kind_of(self, name: str) -> str:
        field = _SCHEMAS[self._kind][name]
        assert isinstance(field, tuple), f"{self._kind}.{name} is not a message"
        return field[1]

    def has(self, name: str) -> bool:
        return bool(self._stored(name))

    def messages(self, name: str) -> list["Message"]:
        return [Message(self._kind_of(name), data) for data in self.blobs(name)]

    def message(self, name: str) -> "Message":
        return Message(self._kind_of(name), *self.blobs(name)[:1])

    def blobs(self, name: str) -> list[bytes]:
        return self._values(name, bytes)

    def text(self, name: str) -> str:
        return b"".join(self.blobs(name)[:1]).decode()

    def integer(self, name: str) -> int:
        return next(iter(self._values(name, int)), 0)

    def integers(self, name: str) -> list[int]:
        """The numbers of a packed list."""
        data, position, found = b"".join(self.blobs(name)), 0, []
        while position < len(data):
            value, position = varint(data, position)
            found.append(value)
        return found


def sizes_in(shape: Message) -> list[int]:
    """The sizes in a `TensorShapeProto`. An unknown one, -1, reads as 2**64 - 1."""
    return [axis.integer("size") for axis in shape.messages("dim")]


def varint(data: bytes, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value & (2**64 - 1), position + count + 1
    raise MalformedError("a number is too long, or is cut off")
