"""Where convolutions and poolings put their windows, and what they do with ties."""

from kit import on


@on("tf215")
def strided_points(k):
    """A strided 1x1x1 convolution."""
    return k.chain(k.floats(2, 3, 3, 3, 2), k.L.Dense(2), k.L.Conv3D(2, 1, strides=2))


@on("k208-theano", "k224-theano")
def placed_windows(k):
    """`same` padding with strides, with even and wide windows, and in a TimeDistributed."""
    L, inputs = k.L, k.Input((4, 5, 2))
    layers = [
        L.Conv2D(2, (3, 2), strides=(2, 1), padding="same"),
        L.MaxPooling2D(padding="same"),
        L.MaxPooling2D(5, 1, "same"),
        L.AveragePooling2D(3, 1, "same"),
        L.AveragePooling2D((2, 3), padding="same", data_format="channels_first"),
        L.TimeDistributed(L.Conv1D(2, 4, padding="same")),
    ]
    x = L.Dense(2)(inputs)
    # Without a compiler, Theano has no gradient for a padded average.
    outputs = L.concatenate([L.Flatten()(layer(inputs if "average" in layer.name else x)) for layer in layers])
    return k.finish(k.keras.models.Model(inputs, outputs), k.floats(2, 4, 5, 2))


@on("k224", "k224-theano")
def tied_maxima(k):
    """Poolings and a Lambda's extremes on an image with a flat background."""
    L, inputs = k.L, k.Input((5, 6, 2))
    layers = [
        L.MaxPooling2D(),
        L.MaxPooling2D((3, 2), (1, 2)),
        L.MaxPooling2D(3, 1, "same"),
        L.MaxPooling2D(padding="same"),
        L.TimeDistributed(L.MaxPooling1D(4)),
        L.TimeDistributed(L.GlobalMaxPooling1D()),
        L.Lambda(eval("lambda x: K.max(x, axis=1) - 2 * K.min(x, 1)", {"K": k.K}), output_shape=(6, 2)),
    ]
    x = L.Dense(2)(inputs)
    pooled = [L.GlobalMaxPooling2D(data_format=order)(x) for order in ("channels_last", "channels_first")]
    outputs = L.concatenate(pooled + [L.Flatten()(layer(x)) for layer in layers])
    images = k.floats(2, 5, 6, 2)
    # Without a compiler, Theano also looks for ties just beyond a window at the edge. None may lie there.
    images[:, :, 2:] = images[:, :, 2:3]
    images[:, 2:] = images[:, 2:3]
    return k.finish(k.keras.models.Model(inputs, outputs), images)
