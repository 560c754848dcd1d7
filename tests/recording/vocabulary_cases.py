"""Vocabularies and the weights of TF-IDF, which each container and release kept in its own way."""

import numpy as np
from history_cases import side_by_side
from kit import on


@on("tf215")
def saved_tf_idf(k):
    """TF-IDF in a SavedModel, whose weights include that of the unknown word."""
    text = np.array([["a b c"], ["b d zz"], ["c c a"]], object)
    layers = [
        k.L.TextVectorization(output_mode="tf_idf", max_tokens=9, pad_to_max_tokens=pads) for pads in (False, True)
    ]
    for layer in layers:
        layer.adapt(["a b c", "b d", "b a"])
    inputs = k.Input((1,), dtype="string")
    return side_by_side(k, inputs, [layer(inputs) for layer in layers], text, container="saved_model", randomize=False)


@on("tf25")
def early_tf_idf(k):
    """TF-IDF in a SavedModel, whose weights had another name."""
    layer = k.L.experimental.preprocessing.TextVectorization(output_mode="tf-idf")
    layer.adapt(["a b c", "b d", "b a"])
    text = np.array([["a b c"], ["b d zz"], ["c c a"]], object)
    return k.chain(text, layer, loss=None, container="saved_model", randomize=False)


@on("tf212")
def listed_tf_idf(k):
    """TF-IDF in an H5 file, which holds its weights twice."""
    layer = k.L.IntegerLookup(vocabulary=[4, 2, 3], output_mode="tf_idf", idf_weights=[0.5, 1.0, 2.0])
    return k.chain(k.tokens(), layer, k.L.Dense(2), randomize=False)


@on("tf24", "tf25")
def inverse_lookups(k):
    """Vocabularies with and without the tokens for padding and for unknown words."""
    lookup = k.L.experimental.preprocessing.IntegerLookup
    unmasked = {"mask_value" if k.stack == "tf24" else "mask_token": None}
    layers = [lookup(vocabulary=words, invert=True) for words in ([5, 2, 3], [0, -1, 5, 2])]
    layers.append(lookup(vocabulary=[5, 2, 3], invert=True, **unmasked))
    inputs = k.Input((5,), dtype="int64")
    outputs = [layer(inputs) for layer in layers]
    return side_by_side(k, inputs, outputs, k.tokens(), container="saved_model", randomize=False)
