"""Masks that take an unusual way to the layer or the loss that reads them."""

from history_cases import side_by_side, told
from kit import on


@on("tf113", "tf114")
def masks_after_models(k):
    """Masks after nested models and a linear Activation, and after a model inside a nested one."""
    L = k.L

    def model_of(function):
        inputs = k.Input((5,))
        return k.keras.models.Model(inputs, function(inputs))

    def table(tokens):
        return L.Embedding(5, 3, mask_zero=True)(tokens)

    tokens = k.Input((5,))
    steps = [*model_of(lambda x: [table(x), table(x)])(tokens), L.Activation("linear")(table(tokens))]
    inside = model_of(lambda x: L.SimpleRNN(2)(model_of(table)(x)))
    last = k.keras.models.Sequential([L.Embedding(5, 3, mask_zero=True, input_length=5)])
    outputs = [L.concatenate([inside(tokens), *(L.SimpleRNN(2)(each) for each in steps)]), last(tokens)]
    t = [k.floats(4, 8), k.floats(4, 5, 3)]
    return side_by_side(k, tokens, outputs, k.tokens(), "mae", t, spec=told(k))


@on("tf21")
def unlike_halves(k):
    """A masked Bidirectional of which cuDNN could run the backward half alone."""
    backward = k.L.GRU(2, return_sequences=True, go_backwards=True)
    both = k.L.Bidirectional(k.L.SimpleRNN(2, return_sequences=True), backward_layer=backward)
    tokens = k.tokens()[:, [0, 4, 1, 2, 3]]
    return k.chain(tokens, k.L.Embedding(5, 3, mask_zero=True), both, loss=None, spec=told(k))


@on("tf210")
def mask_through_a_bare_layer(k):
    """A masked loss after a Layer, whose symbolic output shows no mask."""
    return k.chain(k.tokens(), k.L.Embedding(5, 3, mask_zero=True), k.L.Layer(), k.L.Dense(2))
