"""`fit` of a model whose custom layers are translated, against the same with those layers hosted."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import tf_keras

import legacy_opt
import migration
from benchmarks.measuring import heading, interleaved, row

CODE = """
import tensorflow as tf
from tensorflow.keras import layers


class Block(layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.attention = layers.MultiHeadAttention(4, 16)
        self.first, self.second = layers.LayerNormalization(), layers.LayerNormalization()
        self.wide, self.narrow, self.drop = layers.Dense(128, "relu"), layers.Dense(64), layers.Dropout(0.1)

    def call(self, x, training=None):
        x = self.first(x + self.drop(self.attention(x, x), training=training))
        return self.second(x + self.drop(self.narrow(self.wide(x)), training=training))


class Recurrent(layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.lstm = layers.LSTM(64, return_sequences=True)

    def call(self, x):
        return x + self.lstm(x)
"""
STEPS, BATCH, LENGTH, WIDTH = 5, 32, 100, 64


def main() -> None:
    heading("A step of `fit` with a translated layer, against the hosted one")
    x = np.random.default_rng(0).standard_normal((STEPS * BATCH, LENGTH, WIDTH), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        code, path = Path(folder, "own_layers.py"), Path(folder, "model.h5")
        code.write_text(CODE)
        for name, what in (("Block", "a transformer block"), ("Recurrent", "a layer around an LSTM")):
            old = tf_keras.Sequential([tf_keras.Input((LENGTH, WIDTH)), getattr(legacy_opt.import_file(code), name)()])
            old.compile(tf_keras.optimizers.legacy.SGD(), "mse")
            old.save(path)
            models = {
                side: migration.load_model(path, code=code, hosted=side == "hosted")
                for side in ("translated", "hosted")
            }
            fits = {side: functools.partial(model.fit, x, x, BATCH, verbose=0) for side, model in models.items()}
            interleaved(fits, 1)
            times = interleaved(fits, 7)
            row(what, 1000 * times["translated"] / STEPS, 1000 * times["hosted"] / STEPS, "ms", 1.1)


if __name__ == "__main__":
    main()
