"""NumPy as of 1.16."""

import functools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from legacy_opt.old_code.proxy import Proxy
from legacy_opt.paths import PathLike

_BUILT_IN = {"float": float, "int": int, "object": object, "str": str, "complex": complex, "unicode": str}
_RENAMED: dict[str, object] = {
    "Inf": np.inf, "Infinity": np.inf, "infty": np.inf, "PINF": np.inf, "NINF": -np.inf, "NaN": np.nan, "NAN": np.nan,
    "float_": np.float64, "complex_": np.complex128, "string_": np.bytes_, "unicode_": np.str_, "bool8": np.bool_,
    "int0": np.intp, "product": np.prod, "cumproduct": np.cumprod, "alltrue": np.all, "sometrue": np.any,
    "round_": np.round, "trapz": np.trapezoid, "row_stack": np.vstack, "mat": np.asmatrix, "rank": np.ndim,
    "alen": len, "math": math, "warnings": warnings, "RankWarning": np.exceptions.RankWarning,
    "VisibleDeprecationWarning": np.exceptions.VisibleDeprecationWarning, "AxisError": np.exceptions.AxisError,
    "ComplexWarning": np.exceptions.ComplexWarning,
}  # fmt: skip


def _taking_ragged(make: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Sequences of unequal lengths became an array of objects, and `copy=False` meant "if possible"."""

    @functools.wraps(make)
    def array(values: object, dtype: DTypeLike | None = None, *args: object, **kwargs: object) -> np.ndarray:
        if kwargs.get("copy") is False:
            kwargs["copy"] = None
        try:
            return make(values, dtype, *args, **kwargs)
        except ValueError as error:
            if dtype is not None or "inhomogeneous shape" not in str(error):
                raise
        return make(values, object, *args, **kwargs)

    return array


def _taking_generators(join: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    @functools.wraps(join)
    def joined(arrays: Iterable[ArrayLike], *args: object, **kwargs: object) -> np.ndarray:
        return join(list(arrays) if isinstance(arrays, Iterator) else arrays, *args, **kwargs)

    return joined


def _load(file: PathLike | IO[bytes], mmap_mode: None = None, allow_pickle: bool = True, **kwargs: str) -> object:
    """Keras's own text datasets are arrays of lists, which need pickle."""
    return np.load(file, mmap_mode, allow_pickle, **kwargs)  # type: ignore[arg-type]


def _fromstring(string: str | bytes, dtype: DTypeLike = float, count: int = -1, sep: str = "") -> np.ndarray:
    if sep:
        return np.fromstring(string, dtype, count, sep=sep)
    return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()


def _reshape(a: ArrayLike, newshape: int | tuple[int, ...], order: str = "C") -> np.ndarray:
    return np.reshape(a, newshape, order=order)  # type: ignore[call-overload]


def _linspace(start: float, stop: float, num: float = 50, *args: bool, **kwargs: bool) -> np.ndarray:
    return np.linspace(start, stop, int(num), *args, **kwargs)  # type: ignore[call-overload]


class _Casts:
    def __getitem__(self, dtype: DTypeLike) -> Callable[[ArrayLike], np.ndarray]:
        return lambda values: np.asarray(values).astype(dtype)


def numpy() -> Proxy:
    functions: dict[str, object] = {
        **{name: _taking_ragged(getattr(np, name)) for name in ("array", "asarray", "asanyarray")},
        **{name: _taking_generators(getattr(np, name)) for name in ("stack", "hstack", "vstack", "dstack")},
        "load": _load,
        "fromstring": _fromstring,
        "reshape": _reshape,
        "linspace": _linspace,
        "cast": _Casts(),
        "asscalar": lambda a: a.item(),
        "asfarray": lambda a, dtype=float: np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float),
        "in1d": lambda ar1, ar2, *args, **kwargs: np.isin(np.ravel(ar1), ar2, *args, **kwargs),
        "lib": Proxy("numpy.lib", np.lib, pad=np.pad),
    }
    return _NumPy("numpy", np, **_BUILT_IN, **_RENAMED, **functions)  # type: ignore[arg-type]


class _NumPy(Proxy):
    def __public__(self) -> list[str]:
        """`from numpy import *` left Python's own functions alone."""
        own = {*_BUILT_IN, "bool", "abs", "max", "min", "round", "pow"}
        return [name for name in super().__public__() if name not in own]
