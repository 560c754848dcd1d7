"""JSON and YAML, as people keep them."""

import base64
import json
import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import yaml

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers.contents import Container, Contents, MalformedError, as_damaged_file
from legacy_opt.files.training.optimizer_spec import EXAMPLE
from legacy_opt.files.training.settings import OptimizerArgument

_PYTHON = "tag:yaml.org,2002:python/"
_NUMPY_TYPES = ("f2", "f4", "f8", "i4", "i8", "b1")
_PARTS_OF_AN_ARRAY = 5
"""A version, the shape, the dtype, the order and the bytes."""


class _Loader(yaml.SafeLoader):
    """Reads the Python tags that Keras wrote as plain data, and refuses all others."""


def _numpy_scalar(node: yaml.Node) -> object:
    """A pickled number, or array of no axes, has its type's code in the arguments of a `dtype`, and then its bytes."""
    parts = node.value
    if isinstance(node, yaml.MappingNode):
        state: list[yaml.Node] = next(
            (item.value for key, item in parts if key.value == "state" and _has_items(item)), []
        )
        parts = state[2::2] if len(state) == _PARTS_OF_AN_ARRAY and not state[1].value else []
    match parts:
        case [yaml.MappingNode(value=pairs), yaml.ScalarNode(value=data)]:
            codes = [value.value[0].value for key, value in pairs if key.value == "args" and _has_items(value)]
            if codes and codes[0] in _NUMPY_TYPES:
                return np.frombuffer(base64.b64decode(data), codes[0]).item()
    raise MalformedError("the YAML has a NumPy value that is not a plain number")


def _has_items(node: yaml.Node) -> bool:
    return isinstance(node, yaml.SequenceNode) and bool(node.value)


def _tagged(loader: _Loader, tag: str, node: Any) -> object:
    if tag == "tuple":
        return loader.construct_sequence(node, deep=True)
    if tag in ("unicode", "str"):
        return loader.construct_scalar(node)
    if tag in ("long", "int"):
        return int(loader.construct_scalar(node).rstrip("L"))
    if re.fullmatch(r"object/apply:numpy\._?core\.multiarray\.(scalar|_reconstruct)", tag):
        return _numpy_scalar(node)
    if tag == "object/apply:builtins.dict" and _has_items(node):  # A dictionary that a layer tracked.
        return loader.construct_sequence(node, deep=True)[0]
    is_plain = tag.endswith(("tensor_shape.Dimension", "tensor_shape.TensorShape", "ops.convert_to_tensor"))
    if tag.startswith("object/apply:tensorflow.") and is_plain and _has_items(node):
        return loader.construct_sequence(node, deep=True)[0]
    if re.fullmatch(r"object/(apply|new):tensorflow\.[\w.]+\._?ListWrapper", tag):  # A list that a layer tracked.
        if _has_items(node):
            return loader.construct_sequence(node, deep=True)[0]
        if isinstance(node, yaml.MappingNode):
            items = [item for key, item in node.value if key.value == "listitems"]
            return loader.construct_sequence(items[0], deep=True) if items else []
    raise MigrationError(
        f"The YAML has the tag `!!python/{tag}`, which would run code.",
        "If you trust the file, load it in its old environment and save `model.to_json()`.",
    )


_Loader.add_multi_constructor(_PYTHON, _tagged)


def decode(data: bytes | str) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    if isinstance(data, str):
        return data
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return data.decode("cp1252")  # What Windows editors call ANSI.


def parse_json(data: bytes | str) -> object:
    limits.enforce(len(data), limits.CONFIG_BYTES, "bytes of config")
    return json.loads(decode(data))


def _read_document(path: Path) -> object:
    """The JSON or YAML in `path`, unwrapped if it was encoded twice. None if it is neither."""
    with path.open("rb") as file:
        data = file.read(limits.CONFIG_BYTES + 1)
    if b"class_name" not in data.replace(b"\0", b""):
        return None
    limits.enforce(path.stat().st_size, limits.CONFIG_BYTES, "bytes of config")
    document: object = decode(data)
    for _ in range(3):
        if isinstance(document, str):
            document = _parse(document)
    return document


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        if text.lstrip().startswith('{"'):
            raise
        return parse_yaml(text)


def parse_yaml(text: str | IO[str]) -> object:
    return yaml.load(text, _Loader)


def parse_object(data: bytes | str, what: str) -> Settings:
    """JSON that must be an object."""
    found = parse_json(data)
    if not isinstance(found, dict):
        raise MalformedError(f"{what} is not a JSON object")
    return found


def _read_architecture(path: Path, stack: ExitStack) -> Contents:
    model = _read_document(path)
    if not isinstance(model, dict) or "class_name" not in model:
        raise MigrationError(
            f"{path} is not a Keras model.",
            "Expected an H5 file, a .keras archive, a SavedModel folder, or an architecture in JSON or YAML.",
        )
    version, backend = (str(model[key]) if model.get(key) else None for key in ("keras_version", "backend"))
    return Contents(path, [path], model, keras_version=version, backend=backend)


ARCHITECTURE = Container("architecture", lambda path, head: path, _read_architecture)


def read_optimizer_argument(value: OptimizerArgument | None) -> Settings | None:
    """The config that the user gave for an optimizer."""
    if value is None or isinstance(value, dict):
        return plain_config(value)
    if not isinstance(value, str | os.PathLike):
        raise MigrationError(f"The optimizer must be a config, not a {type(value).__name__}.", EXAMPLE)
    argument = os.fspath(value).strip()
    is_file = not argument.startswith(("{", "[")) and os.path.isfile(argument)
    if argument.isidentifier() and not is_file:
        return {"class_name": argument, "config": {}}
    with as_damaged_file(argument):
        content = Path(argument).read_bytes() if is_file else argument
    try:
        config = parse_json(content)
        if isinstance(config, str):
            config = parse_json(config)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise MigrationError(f"--optimizer is neither valid JSON nor a file of it ({error}).", EXAMPLE) from error
    if not isinstance(config, dict):
        raise MigrationError("--optimizer must be a JSON object.", EXAMPLE)
    return plain_config(config)
