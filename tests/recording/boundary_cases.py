"""Models whose masks, functions or preprocessing changed between releases. Each packs several, side by side."""

import numpy as np
from kit import on, tf


def padded(k):
    """Tokens with padding at either end and a row of nothing else, their Input, and their masked embedding."""
    tokens, inputs = np.vstack([k.tokens(), [[0, 0, 2, 3, 1], [0] * 5]]), k.Input((5,), dtype="int32")
    return tokens, inputs, k.L.Embedding(5, 3, mask_zero=True)(inputs)


def joined(k, inputs, ends):
    return k.keras.models.Model(inputs, k.L.Dense(2)(k.L.concatenate(ends)))


@on("tf210")
def masks_through_rnns(k):
    """Every kind of RNN in a row under one mask, some with an initial state."""
    tokens, inputs, h = padded(k)
    h = k.L.GRU(3, return_sequences=True)(k.L.SimpleRNN(3, return_sequences=True)(h))
    h, *state = k.L.LSTM(3, return_sequences=True, return_state=True)(h)
    h = k.L.RNN(k.L.GRUCell(3), return_sequences=True)(h)
    h, *both = k.L.Bidirectional(k.L.GRU(3, return_sequences=True, return_state=True))(h)
    ends = [k.L.LSTM(3)(h, initial_state=state), k.L.Bidirectional(k.L.GRU(3))(h, initial_state=both)]
    return k.finish(joined(k, inputs, ends), tokens)


@on("tf210")
def masks_through_conv_lstms(k):
    """ConvLSTMs of each rank that get a mask, and pass it on to another."""
    inputs, ends = k.Input((5,), dtype="int32"), []
    mask, h = k.tf.not_equal(inputs, 0), k.L.Embedding(5, 2)(inputs)
    for rank, cls in enumerate((k.L.ConvLSTM1D, k.L.ConvLSTM2D, k.L.ConvLSTM3D), 1):
        steps = cls(2, 1, return_sequences=True)(k.L.Reshape((5, *[1] * rank, 2))(h), mask=mask)
        ends.append(k.L.Flatten()(cls(2, 1)(steps)))
    return k.finish(joined(k, inputs, ends), k.tokens())


@on("tf210")
def attention_on_padding(k):
    """Attention of each kind, and Softmax, where a whole row is masked."""
    tokens, inputs, h = padded(k)
    unmasked = k.L.Lambda(lambda x: x + 1)(h)
    ends = [
        k.L.Attention(use_scale=True)([unmasked, h]),
        k.L.Attention()([unmasked, h, h], use_causal_mask=True),
        k.L.AdditiveAttention()([unmasked, h]),
        k.L.MultiHeadAttention(2, 2, dropout=1e-9)(h, h),
        k.L.Softmax()(k.L.Lambda(lambda x: x[..., 0])(h), mask=k.tf.not_equal(inputs, 0)),
    ]
    return k.finish(joined(k, inputs, [k.L.Flatten()(end) for end in ends]), tokens)


@on("k224", "tf21", "tf24", "tf215")
def masks_through_plain_layers(k):
    """Layers that passed a mask on in some releases, and not in others."""
    tokens, inputs, h = padded(k)
    found = [k.L.ReLU()(h), k.L.Lambda(lambda x: x)(h), k.L.Lambda(lambda x: x[1])([h, h])]
    if k.stack in ("tf24", "tf215"):
        found += [k.L.experimental.preprocessing.Rescaling(2.0)(h), k.L.Layer()(h), k.tf.cast(h, "float32")]
    if k.stack == "tf215":
        found += [k.L.Identity()(h)]
    found.append(k.L.Lambda(to_float)(h))
    return k.finish(joined(k, inputs, [k.L.SimpleRNN(2)(each) for each in found]), tokens)


@on("tf24", "tf210")
def crop_and_contrast(k):
    """RandomCrop in inference, which resized at different times, after a RandomContrast."""
    layers = k.L.experimental.preprocessing
    return k.chain(k.floats(2, 9, 14, 2), layers.RandomContrast(0.3), layers.RandomCrop(6, 5), loss=None)


@on("tf24", "tf210")
def values_on_boundaries(k):
    """Discretization of values that equal its boundaries."""
    x = np.array([[-0.5, 0, 0.1, 1], [-1, 0.05, 0.5, 2]], "float32")
    spec = {"hint": {"saved_by": "tensorflow==2.4"}} if k.stack == "tf24" else {}
    return k.chain(x, k.L.experimental.preprocessing.Discretization([-0.5, 0.0, 0.1, 1.0]), loss=None, spec=spec)


@on("k224", "tf21", "tf215")
def tiny_epsilon(k):
    """BatchNormalization on images, with an epsilon below what the fused kernel took."""
    layer = k.L.BatchNormalization(epsilon=1e-8, moving_variance_initializer=k.keras.initializers.Constant(1e-6))
    return k.chain(k.floats(2, 3, 3, 2), layer, loss=None, randomize=False)


@on("k224", "tf21")
def whole_numbers(k):
    """Lambdas on integers: arithmetic that floats would round, and the standardization of bytes."""
    numbers, image = k.Input((2,), dtype="int32"), k.Input((2, 2, 3), dtype="uint8")
    outputs = [k.L.Lambda(last_digits)(k.L.Lambda(lambda x: x - 1)(numbers)), k.L.Lambda(standardized)(image)]
    x = [np.array([[16777219, 123456789], [3, 5]], "int32"), k.random.randint(0, 256, (2, 2, 2, 3)).astype("uint8")]
    hint = {"saved_by": "keras==2.2.4 tensorflow==1.15" if k.stack == "k224" else "tensorflow==2.1"}
    return k.finish(k.keras.models.Model([numbers, image], outputs), x, loss=None, spec={"hint": hint})


def to_float(x):
    return tf.cast(x, "float32")


def last_digits(x):
    return tf.cast(x % 1000, "float32")


def standardized(x):
    return tf.cast(tf.image.per_image_standardization(x), "float32")


@on("tf21")
def mask_kept_to_the_end(k):
    """A masked loss after a Lambda that returns its input."""
    return k.chain(
        k.tokens(),
        k.L.Embedding(5, 3, mask_zero=True),
        k.L.Lambda(lambda x: x),
        spec={"hint": {"saved_by": "tensorflow==2.1"}},
    )
