"""Finding objects by name, among those that old code has registered."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import tf_keras

from legacy_opt.old_code.proxy import Proxy

Registry = dict[str, Any]
"""What one piece of old code puts into `get_custom_objects()`. tf_keras's own registry stays as it is."""


def seeing(registered: Registry, found: Any) -> Any:
    """Functions that find objects by name must see what old code registered, and write the old format."""
    name = getattr(found, "__name__", "")
    if name not in ("get", "deserialize", "serialize"):
        return found

    @functools.wraps(found)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with tf_keras.utils.custom_object_scope(registered):
            return found(*args, **kwargs) if name == "get" else found(*args, use_legacy_format=True, **kwargs)

    return scoped


def finding_old_functions(module: Proxy, registered: Registry) -> Callable[[object], object]:
    """`module.get`, which gives for the name of a function what `module` has under that name."""
    today = module.get

    def get(identifier: object) -> object:
        is_built_in = isinstance(identifier, str) and identifier not in registered
        found = getattr(module, str(identifier), None) if is_built_in else None
        return found if inspect.isfunction(found) else today(identifier)

    return get
