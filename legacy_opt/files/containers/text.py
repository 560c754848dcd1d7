"""JSON and YAML, as people keep them."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits

_PYTHON = "tag:yaml.org,2002:python/"
_NUMPY_TYPES = ("f2", "f4", "f8", "i4", "i8", "b1")


class _Loader(yaml.SafeLoader):
    """Reads the Python tags that Keras wrote as plain data, and refuses all others."""


def _tagged(loader: _Loader, tag: str, node: Any) -> Any:
    if tag == "tuple":
        return loader.construct_sequence(node, deep=True)
    if tag in ("unicode", "str"):
        return loader.construct_scalar(node)
    if tag in ("long", "int"):
        return int(node.value.rstrip("L"))
    if tag == "object/apply:numpy.core.multiarray.scalar":
        dtype, data = node.value
        code = next(value for key, value in dtype.value if key.value == "args").value[0].value
        if code in _NUMPY_TYPES:
            return np.frombuffer(base64.b64decode(data.value), code)[0].item()
    if tag.startswith("object/apply:tensorflow.") and tag.endswith("tensor_shape.Dimension"):
        return loader.construct_sequence(node, deep=True)[0]
    if tag.startswith("object/apply:tensorflow.") and tag.endswith("tensor_shape.TensorShape"):
        return loader.construct_sequence(node, deep=True)[0]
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


def parse_json(data: bytes | str) -> Any:
    limits.enforce(len(data), limits.CONFIG_BYTES, "bytes of config")
    return json.loads(decode(data))


def read_document(path: Path) -> Any:
    """The JSON or YAML in `path`, unwrapped if it was encoded twice. None if it is neither."""
    with path.open("rb") as file:
        data = file.read(limits.CONFIG_BYTES + 1)
    if b"class_name" not in data.replace(b"\0", b""):
        return None
    limits.enforce(path.stat().st_size, limits.CONFIG_BYTES, "bytes of config")
    document: Any = decode(data)
    for _ in range(3):
        if isinstance(document, str):
            document = _parse(document)
    return document


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        if text.lstrip().startswith('{"'):
            raise
        return yaml.load(text, _Loader)
