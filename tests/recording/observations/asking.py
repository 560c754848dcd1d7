"""Small models and measurements, with which the observations ask a stack."""

import os
import tempfile

import numpy as np


def array(values):
    return np.array(values, "float32")


def close(a, b):
    return np.shape(a) == np.shape(b) and np.allclose(a, b, 1e-3, 1e-6)


def model_of(k, shape, *layers):
    inputs = outputs = k.Input(shape)
    for layer in layers:
        outputs = layer(outputs)
    return k.keras.models.Model(inputs, outputs)


def predict(k, x, *layers):
    return model_of(k, np.shape(x)[1:], *layers).predict(array(x))


def compiled(k, shape, layers, loss="mae", optimizer=None, **options):
    model = model_of(k, shape, *layers)
    model.compile(optimizer or k.keras.optimizers.SGD(0.0), loss, **options)
    return model


def evaluate(k, x, t, loss, *layers, sample_weight=None, batch_size=32, **options):
    """The loss and the metrics of `layers`, or of `x` itself."""
    model = compiled(k, np.shape(x)[1:], layers or [k.L.Activation("linear")], loss, **options)
    weights = None if sample_weight is None else array(sample_weight)
    return np.ravel(model.evaluate(array(x), array(t), batch_size, 0, weights))


def unchanged(k):
    """A layer that has a weight to train, and returns its one feature."""
    return k.L.Dense(1, use_bias=False, kernel_initializer="ones")


def preprocessing(k, name):
    """The class, wherever this release exports it, or None."""
    experimental = getattr(getattr(k.L, "experimental", None), "preprocessing", None)
    return getattr(k.L, name, None) or getattr(experimental, name, None)


def masked(k):
    return k.L.Embedding(4, 3, mask_zero=True, embeddings_initializer="orthogonal")


def ignores_padding(k, *layers):
    """Whether a padded step leaves the last output as it is, or with sequences the first."""
    model = model_of(k, (None,), masked(k), *layers)
    short, padded = (model.predict(array([tokens]))[0] for tokens in ([1, 2], [1, 2, 0]))
    return close(short[0], padded[0]) if short.ndim == 2 else close(short, padded)


def saved(model):
    """The attributes of the model's H5 file."""
    import h5py

    with tempfile.TemporaryDirectory() as folder:
        model.save(os.path.join(folder, "model.h5"))
        with h5py.File(os.path.join(folder, "model.h5"), "r") as file:
            return dict(file.attrs)


def trains_in_inference_mode(k, make, shape):
    """`make` gets a rate that drops everything. A release that fails on the model trained none wrongly."""
    try:
        model = make(0.9999999)
        model.compile(k.keras.optimizers.SGD(0.0), "mae")
        x = np.ones((1, *shape), "float32")
        y = model.predict(x)
        return close(model.train_on_batch(x, y), 0)
    except Exception:
        return False
