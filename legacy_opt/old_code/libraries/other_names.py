"""What PyYAML, SciPy, Pillow and scikit-learn lost."""

import importlib
from collections.abc import Callable
from typing import IO

import numpy as np
import yaml
from PIL import Image

from legacy_opt.old_code.proxy import Proxy
from legacy_opt.paths import PathLike

_FILTERS = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3, "cubic": 3}
"""Pillow's numbers for them."""


def _yaml() -> Proxy:
    def load(stream: str | IO[str], Loader: type[yaml.FullLoader] = yaml.FullLoader) -> object:
        return yaml.load(stream, Loader)

    return Proxy("yaml", yaml, load=load)


def _as_bytes(array: np.ndarray) -> np.ndarray:
    """SciPy stretched any other type of pixel to the range from 0 to 255."""
    array = np.asarray(array)
    if array.dtype == np.uint8:
        return array
    return ((array - array.min()) * (255.0 / (np.ptp(array) or 1)) + 0.5).astype(np.uint8)


def _scipy() -> Proxy:
    def toimage(arr: np.ndarray) -> Image.Image:
        pixels = _as_bytes(arr)
        has_channels_first = pixels.ndim == 3 and pixels.shape[0] == 3
        return Image.fromarray(np.moveaxis(pixels, 0, -1) if has_channels_first else pixels)

    def imread(name: PathLike, flatten: bool = False, mode: str | None = None) -> np.ndarray:
        found: Image.Image = Image.open(name)
        if mode or found.mode == "P":
            found = found.convert(mode or ("RGBA" if "transparency" in found.info else "RGB"))
        return np.array(found.convert("F") if flatten else found)

    def imresize(
        arr: np.ndarray, size: float | tuple[int, ...], interp: str = "bilinear", mode: str | None = None
    ) -> np.ndarray:
        found = Image.fromarray(np.asarray(arr, np.float32)) if mode == "F" else toimage(arr)
        if isinstance(size, int | float):  # A percentage, or a fraction.
            share = size / 100 if isinstance(size, int) else size
            size = (int(found.height * share), int(found.width * share))
        return np.array(found.resize((size[1], size[0]), _FILTERS[interp]))

    def imsave(name: PathLike, arr: np.ndarray, format: str | None = None) -> None:
        toimage(arr).save(name, format)

    special = importlib.import_module("scipy.special")
    moved = {name: getattr(special, name) for name in ("comb", "factorial", "logsumexp")}
    misc = Proxy("scipy.misc", imread=imread, imresize=imresize, imsave=imsave, toimage=toimage, **moved)
    return Proxy("scipy", importlib.import_module("scipy"), misc=misc)


def _pillow() -> Proxy:
    return Proxy(
        "PIL", importlib.import_module("PIL"), Image=Proxy("PIL.Image", Image, ANTIALIAS=Image.Resampling.LANCZOS)
    )


def _scikit_learn() -> Proxy:
    selection = importlib.import_module("sklearn.model_selection")
    # The classes of `cross_validation`, such as KFold, took other arguments than those of today.
    functions = {name: getattr(selection, name) for name in ("train_test_split", "cross_val_score")}
    return Proxy(
        "sklearn",
        importlib.import_module("sklearn"),
        cross_validation=Proxy("sklearn.cross_validation", **functions),
        externals=Proxy("sklearn.externals", joblib=importlib.import_module("joblib")),
    )


MODULES: dict[str, Callable[[], Proxy]] = {"yaml": _yaml, "scipy": _scipy, "PIL": _pillow, "sklearn": _scikit_learn}
