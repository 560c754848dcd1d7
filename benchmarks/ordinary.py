"""Writes one ordinary model of each family, with a batch, or times `fit` on such files.

usage: OLD_PYTHON benchmarks/ordinary.py write FOLDER
       PYTHON benchmarks/ordinary.py time RESULT JIT_COMPILE FILE...

It runs on Keras 2.2.4 with Python 3.7, on tf.keras 2.10, and on Keras 3.
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
from keras import layers

STEPS, RUNS = 10, 4
WORDS, LENGTH, TAGS = 8000, 60, 12
RANDOM = np.random.RandomState(0)


def _labels(*shape: int) -> np.ndarray:
    return (RANDOM.randint(TAGS, size=(*shape, 1)) == np.arange(TAGS)).astype("float32")


def _sentences(count: int) -> np.ndarray:
    words = RANDOM.randint(1, WORDS, (count, LENGTH))
    for sentence in words:
        sentence[RANDOM.randint(LENGTH // 3, LENGTH) :] = 0
    return words


def _chain(x: np.ndarray, t: np.ndarray, optimizer: str, *stack: Callable) -> tuple:
    y = inputs = layers.Input(x.shape[1:])
    for step in (*stack, layers.Dense(TAGS, activation="softmax")):
        y = step(y)
    model = keras.Model(inputs, y)
    model.compile(optimizer, "categorical_crossentropy", metrics=["accuracy"])
    return model, x.astype("float32"), t


def _convolution(filters: int, **options: object) -> layers.Conv2D:
    return layers.Conv2D(filters, 3, padding="same", **options)


def dense() -> tuple:
    hidden = [layers.Dense(width, activation="relu") for width in (768, 384, 192)]
    return _chain(RANDOM.rand(96, 600), _labels(96), "rmsprop", *hidden)


def convolutional() -> tuple:
    stages = [
        layer
        for filters in (24, 48, 96)
        for layer in (_convolution(filters), layers.BatchNormalization(), layers.ReLU(), layers.MaxPool2D())
    ]
    return _chain(RANDOM.rand(24, 40, 40, 3), _labels(24), "adam", *stages, layers.GlobalAveragePooling2D())


def segmenting() -> tuple:
    def down_and_up(skip: object) -> object:
        coarse = _convolution(40, strides=2, activation="relu")(skip)
        return layers.Concatenate()([layers.UpSampling2D(interpolation="bilinear")(coarse), skip])

    first, last = (_convolution(20, activation="relu") for _ in range(2))
    return _chain(RANDOM.rand(6, 56, 56, 3), _labels(6, 56, 56), "adadelta", first, down_and_up, last)


def recurrent() -> tuple:
    return _chain(_sentences(48), _labels(48), "adam", layers.Embedding(WORDS, 100), layers.LSTM(100))


def tagging() -> tuple:
    both_ways = layers.Bidirectional(layers.GRU(72, return_sequences=True))
    return _chain(
        _sentences(24), _labels(24, LENGTH), "rmsprop", layers.Embedding(WORDS, 48, mask_zero=True), both_ways
    )


def attending() -> tuple:
    def block(x: object) -> object:
        x = layers.LayerNormalization()(layers.Add()([x, layers.MultiHeadAttention(3, 24)(x, x)]))
        return layers.LayerNormalization()(layers.Add()([x, layers.Dense(72)(layers.Dense(192, "gelu")(x))]))

    stack = layers.Embedding(WORDS, 72), block, block, layers.GlobalMaxPooling1D()
    return _chain(_sentences(24), _labels(24), "adam", *stack)


def write(folder: str) -> None:
    families = [dense, convolutional, segmenting, recurrent, tagging]
    for family in [*families, attending] if hasattr(layers, "MultiHeadAttention") else families:
        model, x, t = family()
        model.train_on_batch(x, t)
        model.save(str(Path(folder, f"{family.__name__}.h5")))
        np.savez(str(Path(folder, f"{family.__name__}.npz")), x=x, t=t)


def batches_for(path: Path) -> tuple[np.ndarray, np.ndarray, int]:
    """Inputs and targets for `STEPS` steps, and the size of a batch."""
    batch = np.load(path.with_suffix(".npz"))
    return np.concatenate([batch["x"]] * STEPS), np.concatenate([batch["t"]] * STEPS), len(batch["x"])


def _seconds_a_step(path: Path, jit_compile: bool) -> float:
    if path.suffix == ".keras":
        import modern_opt  # noqa: F401
    model = keras.models.load_model(str(path))
    if jit_compile:
        model.jit_compile = True
    (x, t, size), times = batches_for(path), []
    for _ in range(RUNS):
        start = time.perf_counter()
        model.fit(x, t, batch_size=size, verbose=0)
        times.append(time.perf_counter() - start)
    return min(times) / STEPS


def time_fit(result: str, jit_compile: str, *paths: str) -> None:
    Path(result).write_text(json.dumps([_seconds_a_step(Path(path), jit_compile == "True") for path in paths]))


if __name__ == "__main__":
    write(*sys.argv[2:]) if sys.argv[1] == "write" else time_fit(*sys.argv[2:])
