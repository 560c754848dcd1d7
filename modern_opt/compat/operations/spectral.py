"""Complex numbers and Fourier transforms. Those of `keras.ops` take and return pairs of real tensors."""

from collections.abc import Callable, Sequence

import numpy as np
from keras import ops

from modern_opt.compat.operations.python import like
from modern_opt.compat.operations.shapes import as_shape
from modern_opt.core.types import Tensor

Pair = tuple[Tensor, Tensor]


def _joined(real: Tensor, imag: Tensor) -> Tensor:
    real, imag = like(real, imag), like(imag, real)
    return ops.cast(real, "complex64") + 1j * ops.cast(imag, "complex64")


def _parts(x: Tensor) -> Pair:
    return ops.real(x), ops.imag(x)


def _forward(transform: Callable[[Pair], Pair]) -> Callable[[Tensor], Tensor]:
    return lambda input: _joined(*transform(_parts(input)))


def _inverse(transform: Callable[[Pair], Pair], axes: int) -> Callable[[Tensor], Tensor]:
    """The forward transform, with the two parts swapped before it and after it."""

    def apply(input: Tensor) -> Tensor:
        imag, real = transform(_parts(input)[::-1])
        count = ops.cast(ops.prod(like(list(ops.shape(input)[-axes:]), None)), "float32")
        return _joined(real / count, imag / count)

    return apply


def _rfft(input_tensor: Tensor, fft_length: Sequence[int] | None = None) -> Tensor:
    return _joined(*ops.rfft(input_tensor, None if fft_length is None else as_shape(fft_length)[0]))


def _irfft(input_tensor: Tensor, fft_length: Sequence[int] | None = None) -> Tensor:
    return ops.irfft(_parts(input_tensor), None if fft_length is None else as_shape(fft_length)[0])


def _stft(signals: Tensor, frame_length: int, frame_step: int, fft_length: int | None = None) -> Tensor:
    """With TensorFlow's periodic Hann window, which for an odd length is the symmetric one."""
    (length,) = as_shape(frame_length)
    period = length - length % 2
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / period) if period else np.ones(1)
    frames = ops.extract_sequences(signals, length, frame_step)
    return _rfft(frames * like(window, frames), [fft_length or 1 << (length - 1).bit_length()])


FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "angle": lambda input: ops.arctan2(*_parts(input)[::-1]),
    "complex": _joined,
    "conj": lambda x: _joined(ops.real(x), -ops.imag(x)),
    "imag": lambda input: ops.imag(input),
    "real": lambda input: ops.real(input),
    "signal.fft": _forward(ops.fft),
    "signal.fft2d": _forward(ops.fft2),
    "signal.ifft": _inverse(ops.fft, 1),
    "signal.ifft2d": _inverse(ops.fft2, 2),
    "signal.irfft": _irfft,
    "signal.rfft": _rfft,
    "signal.stft": _stft,
}
