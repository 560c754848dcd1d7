"""What Python's own library lost after 3.6."""

import base64
import collections
import collections.abc
import fractions
import importlib
import importlib.util
import inspect
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import packaging.version
from packaging.version import Version

from legacy_opt.old_code.proxy import Proxy

_TRUE, _FALSE = ("y", "yes", "t", "true", "on", "1"), ("n", "no", "f", "false", "off", "0")


def _strtobool(text: str) -> int:
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError(f"invalid truth value {text!r}")
    return int(text.lower() in _TRUE)


def _comparing(name: str) -> Callable[[Version, Version | str], bool]:
    return lambda self, other: getattr(Version, name)(self, Version(str(other)))


_COMPARISONS = {f"__{name}__": _comparing(f"__{name}__") for name in ("lt", "le", "eq", "ne", "gt", "ge")}
_Version = type("LooseVersion", (Version,), _COMPARISONS | {"version": property(lambda self: list(self.release))})
"""The versions of `distutils` could be compared with strings."""


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[object, ...] | None


def _getargspec(function: Callable[..., object]) -> ArgSpec:
    return ArgSpec(*inspect.getfullargspec(function)[:4])


def _distutils() -> Proxy:
    return Proxy(
        "distutils",
        util=Proxy("distutils.util", strtobool=_strtobool),
        version=Proxy("distutils.version", LooseVersion=_Version, StrictVersion=_Version),
    )


def _pkg_resources() -> Proxy:
    """Keras 1 imports it, and setuptools has dropped it."""
    todays = [importlib.import_module("pkg_resources")] if importlib.util.find_spec("pkg_resources") else []
    return Proxy("pkg_resources", *todays, parse_version=packaging.version.parse)


MODULES: dict[str, Callable[[], Proxy]] = {
    "base64": lambda: Proxy("base64", base64, encodestring=base64.encodebytes, decodestring=base64.decodebytes),
    "collections": lambda: Proxy("collections", collections, collections.abc),
    "distutils": _distutils,
    "fractions": lambda: Proxy("fractions", fractions, gcd=math.gcd),
    "imp": lambda: Proxy("imp", reload=importlib.reload),
    "inspect": lambda: Proxy("inspect", inspect, ArgSpec=ArgSpec, getargspec=_getargspec),
    "pkg_resources": _pkg_resources,
    "time": lambda: Proxy("time", time, clock=time.process_time),
}
