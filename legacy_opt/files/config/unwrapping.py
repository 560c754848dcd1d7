"""Removes the wrapping that each container puts around a config.

The names of modules go with it, so nothing later can be led to import one.
"""

from typing import Any

import numpy as np

from legacy_opt.files import limits

_BOOKKEEPING = ("module", "registered_name", "shared_object_id", "build_config", "compile_config")


def plain_config(config: object) -> Any:
    """`config` as JSON values alone, without the wrapping. Its form is not validated yet."""
    budget = limits.CONFIG_VALUES

    def visit(value: object, depth: int, in_arguments: bool = False) -> object:
        nonlocal budget
        budget -= 1  # YAML aliases can make a small file expand without bound.
        if budget < 0 or depth > limits.CONFIG_DEPTH:
            limits.enforce(depth, limits.CONFIG_DEPTH, "levels of nesting")
            limits.enforce(limits.CONFIG_VALUES - budget, limits.CONFIG_VALUES, "or more config values")
        if isinstance(value, np.generic | np.ndarray):  # In the config of an object in memory.
            value = value.tolist()
        if isinstance(value, list | tuple):
            return [visit(item, depth + 1, in_arguments) for item in value]
        if isinstance(value, dict):
            node = {str(key): visit(item, depth + 1, in_arguments or key == "arguments") for key, item in value.items()}
            return _as_argument(node) if in_arguments else _unwrap(node)
        return value if value is None or isinstance(value, str | int | float) else str(value)

    return visit(config, 0)


def is_array(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {"type", "value"} and value["type"] == "ndarray"


def _as_argument(node: dict[str, Any]) -> object:
    """A Lambda's function can tell an array from a list, so an array keeps one form of wrapping."""
    if node.get("class_name") == "__numpy__":
        return {"type": "ndarray", "value": _unwrap(node)}
    return node if is_array(node) else _unwrap(node)


def _unwrap(node: dict[str, Any]) -> object:
    if is_array(node):
        return node["value"]
    name, config = node.get("class_name"), node.get("config")
    if not isinstance(name, str):
        return node
    if name in ("__tuple__", "TensorShape"):
        return node.get("items", config.get("value") if isinstance(config, dict) else config)
    if name in ("__numpy__", "__tensor__", "__bytes__", "__lambda__") and isinstance(config, dict):
        return "<lambda>" if name == "__lambda__" else config.get("value")
    if name == "function":
        return config
    if name in ("Policy", "PolicyV1") and isinstance(config, dict):
        return config.get("name")
    if "legacy_opt>Corrected" in (name, node.get("registered_name")) and isinstance(config, dict):
        return config.get("original")  # The origin's stamp brings the correction back.
    if isinstance(node.get("registered_name"), str) and ">" in node["registered_name"]:
        node["class_name"] = node["registered_name"]
    shape = built_shape(node)
    if name == "Sequential" and shape and isinstance(config, dict):
        config.setdefault("build_input_shape", shape)
    return {key: item for key, item in node.items() if key not in _BOOKKEEPING}


def built_shape(saved: dict[str, Any]) -> object:
    """The input shape that a `.keras` archive notes beside a layer's config."""
    build = saved.get("build_config")
    return build.get("input_shape") if isinstance(build, dict) else None
