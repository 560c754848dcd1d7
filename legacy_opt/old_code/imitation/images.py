"""`keras.preprocessing.image` as the package keras-preprocessing had it, where x is the axis of the rows."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
from tf_keras.preprocessing import image

from legacy_opt.files import changes
from legacy_opt.files.origin import Origin

_AFFINE = ("theta", "tx", "ty", "shear", "zx", "zy")


def apply_affine_transform(
    x: np.ndarray,
    theta: float = 0,
    tx: float = 0,
    ty: float = 0,
    shear: float = 0,
    zx: float = 1,
    zy: float = 1,
    row_axis: int = 0,
    col_axis: int = 1,
    channel_axis: int = 2,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    order: int = 1,
) -> np.ndarray:
    if (theta, tx, ty, shear, zx, zy) == (0, 0, 0, 0, 1, 1):
        return x
    from scipy import ndimage  # It is optional, as it was then.

    turn, slant = np.radians([theta, shear])
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = rotation @ [[1, -np.sin(slant)], [0, np.cos(slant)]] * [zx, zy]
    pivot = (np.array([x.shape[row_axis], x.shape[col_axis]]) + 1) / 2  # One pixel past the centre.
    offset = pivot + rotation @ [tx, ty] - linear @ pivot
    warp = functools.partial(ndimage.affine_transform, order=order, mode=fill_mode, cval=cval)
    return np.stack([warp(plane, linear, offset) for plane in np.moveaxis(x, channel_axis, 0)], channel_axis)


def _warped(
    x: np.ndarray,
    drawn: Mapping[str, float],
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    defaults = dict(zip(_AFFINE, (0.0, 0.0, 0.0, 0.0, 1.0, 1.0), strict=True))
    theta, tx, ty, shear, zx, zy = (drawn.get(key, value) for key, value in defaults.items())
    return apply_affine_transform(
        x, theta, tx, ty, shear, zx, zy, row_axis, col_axis, channel_axis, fill_mode, cval, interpolation_order
    )


def random_shift(
    x: np.ndarray, wrg: float, hrg: float, row_axis: int = 1, col_axis: int = 2, *args: object, **kwargs: object
) -> np.ndarray:
    drawn = {
        "tx": np.random.uniform(-hrg, hrg) * x.shape[row_axis],
        "ty": np.random.uniform(-wrg, wrg) * x.shape[col_axis],
    }
    return _warped(x, drawn, row_axis, col_axis, *args, **kwargs)  # type: ignore[arg-type]


class ImageDataGenerator(image.ImageDataGenerator):
    def apply_transform(self, x: np.ndarray, transform_parameters: Mapping[str, float]) -> np.ndarray:
        axes = self.row_axis - 1, self.col_axis - 1, self.channel_axis - 1
        x = _warped(x, transform_parameters, *axes, self.fill_mode, self.cval, self.interpolation_order)
        rest = {key: value for key, value in transform_parameters.items() if key not in _AFFINE}
        return np.asarray(super().apply_transform(x, rest))


def changed_for(origin: Origin) -> dict[str, Callable[..., object]]:
    changed: tuple[Callable[..., object], ...] = apply_affine_transform, random_shift, ImageDataGenerator
    return {} if origin.has(changes.AUGMENTATION_SWAPS_AXES) else {found.__name__: found for found in changed}
