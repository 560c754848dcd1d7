"""The records of layers, against tf_keras itself. A wrong size would refuse a good file; an unknown one is harmless."""

import json

import pytest
import tf_keras

from legacy_opt.files.config import spellings, tree
from legacy_opt.files.config.recognition import recognize, why_not_keras_own
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.findings import Findings
from legacy_opt.files.supplied import NOTHING
from legacy_opt.files.weights.owners import owners

L = tf_keras.layers
FIRST = {"data_format": "channels_first"}
LINE, IMAGE, VOLUME = (9, 4), (9, 8, 4), (7, 6, 5, 4)


def nested(shape, *layers):
    return tf_keras.Sequential([tf_keras.Input(shape), *layers] if shape else layers)


def twice(layer):
    return lambda x: layer([x, x])


def beside(layer, other):
    return lambda x: layer([x, other(x)])


def reused(layer, between):
    return lambda x: layer(between(layer(x)))


# The input, a function that makes the layer, and whether the whole shape of the output is to be known.
SAMPLES = {
    "dense": (LINE, lambda: L.Dense(3, use_bias=False), True),
    "embedding": ((5,), lambda: L.Embedding(7, 3), True),
    "einsum": (LINE, lambda: L.EinsumDense("abc,cd->abd", (9, 2), bias_axes="d"), False),
    "causal": (LINE, lambda: L.Conv1D(3, 3, padding="causal", dilation_rate=2), True),
    "strided": (IMAGE, lambda: L.Conv2D(3, (3, 2), (2, 3)), True),
    "strided same": (IMAGE, lambda: L.Conv2D(3, 4, 2, "SAME"), True),
    "dilated": (IMAGE, lambda: L.Conv2D(3, 3, dilation_rate=(3, 2)), True),
    "grouped": (IMAGE, lambda: L.Conv2D(6, 3, groups=2), True),
    "channels first": (IMAGE, lambda: L.Conv2D(3, 2, 2, **FIRST), True),
    "volume": (VOLUME, lambda: L.Conv3D(2, (1, 2, 3), (3, 2, 1), **FIRST), True),
    "two batch axes": (VOLUME, lambda: L.Conv2D(2, 2), False),
    "free sizes": ((None, None, 3), lambda: L.Conv2D(2, 2), True),
    "transposed": (IMAGE, lambda: L.Conv2DTranspose(3, 3, 2, output_padding=1), False),
    "transposed first": (LINE, lambda: L.Conv1DTranspose(3, 3, **FIRST), False),
    "depthwise": (IMAGE, lambda: L.DepthwiseConv2D(3, 2, depth_multiplier=2), True),
    "depthwise first": (IMAGE, lambda: L.DepthwiseConv2D(2, dilation_rate=2, **FIRST), True),
    "depthwise line": (LINE, lambda: L.DepthwiseConv1D(3, 2, depth_multiplier=3), True),
    "separable": (IMAGE, lambda: L.SeparableConv2D(5, 3, 2, depth_multiplier=2), True),
    "separable causal": (LINE, lambda: L.SeparableConv1D(5, 3, padding="causal"), True),
    "local": (LINE, lambda: L.LocallyConnected1D(2, 3), False),
    "local first": (IMAGE, lambda: L.LocallyConnected2D(2, 3, **FIRST), False),
    "pooling": (IMAGE, lambda: L.MaxPooling2D((2, 3)), True),
    "pooling same": (IMAGE, lambda: L.AveragePooling2D(3, 2, "same", **FIRST), True),
    "pooling line": (LINE, lambda: L.MaxPooling1D(3, 1, **FIRST), True),
    "pooling volume": (VOLUME, lambda: L.AveragePooling3D(), True),
    "global": (IMAGE, lambda: L.GlobalMaxPooling2D(**FIRST), True),
    "global kept": (LINE, lambda: L.GlobalAveragePooling1D(keepdims=True, **FIRST), True),
    "padding": (IMAGE, lambda: L.ZeroPadding2D(2, **FIRST), False),
    "cropping": (LINE, lambda: L.Cropping1D(2), False),
    "upsampling": (VOLUME, lambda: L.UpSampling3D(), False),
    "simple": (LINE, lambda: L.SimpleRNN(3), True),
    "gru": (LINE, lambda: L.GRU(3, return_sequences=True), True),
    "gru before": (LINE, lambda: L.GRU(3, reset_after=False), True),
    "states": (LINE, lambda: L.LSTM(3, return_sequences=True, return_state=True), True),
    "time major": (LINE, lambda: L.LSTM(3, time_major=True, return_sequences=True), True),
    "time major last": (LINE, lambda: L.LSTM(3, time_major=True), False),
    "cells": (LINE, lambda: L.RNN([L.GRUCell(3), L.LSTMCell(2)]), False),
    "convolutional lstm": (VOLUME, lambda: L.ConvLSTM2D(2, (2, 3), 2), False),
    "convolutional lstm first": (VOLUME, lambda: L.ConvLSTM2D(2, 2, **FIRST), False),
    "both ways": (LINE, lambda: L.Bidirectional(L.GRU(3, return_sequences=True, return_state=True)), True),
    "both summed": (LINE, lambda: L.Bidirectional(L.LSTM(3), "sum"), True),
    "both apart": (LINE, lambda: L.Bidirectional(L.SimpleRNN(3), None), True),
    "own backward": (LINE, lambda: L.Bidirectional(L.GRU(3), backward_layer=L.LSTM(2, go_backwards=True)), False),
    "both convolutional": (VOLUME, lambda: L.Bidirectional(L.ConvLSTM2D(2, 2, **FIRST)), False),
    "each step": (VOLUME, lambda: L.TimeDistributed(L.Conv2D(2, 3)), True),
    "each step flat": (VOLUME, lambda: L.TimeDistributed(L.Flatten()), True),
    "each step twice": (VOLUME, lambda: L.TimeDistributed(L.TimeDistributed(L.GRU(2))), True),
    "each step normalized": (IMAGE, lambda: L.TimeDistributed(L.BatchNormalization(1)), True),
    "each step a model": (IMAGE, lambda: L.TimeDistributed(nested((8, 4), L.Flatten(), L.Dense(2))), True),
    "nested": (IMAGE, lambda: nested((None, None, 4), L.Conv2D(2, 3)), True),
    "nested without input": (LINE, lambda: nested(None, L.Flatten(), L.Dense(2)), True),
    "nested for another rank": (LINE, lambda: nested((4,), L.Dense(2)), False),
    "nested for another length": (LINE, lambda: nested((5, 4), L.Conv1D(2, 3)), False),
    "reused": (LINE, lambda: reused(L.Dense(4), L.MaxPooling1D()), True),
    "attention": (LINE, lambda: twice(L.Attention(use_scale=True, score_mode="concat")), False),
    "additive": (LINE, lambda: twice(L.AdditiveAttention()), False),
    "heads": (LINE, lambda: lambda x: L.MultiHeadAttention(2, 3, output_shape=5)(x, x), False),
    "add": (LINE, lambda: twice(L.Add()), True),
    "broadcast": (LINE, lambda: beside(L.Multiply(), L.Dense(1)), False),
    "broadcast ranks": (LINE, lambda: beside(L.Add(), L.GlobalMaxPooling1D()), False),
    "concatenate": (LINE, lambda: beside(L.Concatenate(), L.Dense(3)), True),
    "concatenate steps": (LINE, lambda: beside(L.Concatenate(1), L.MaxPooling1D()), True),
    "dot": (LINE, lambda: twice(L.Dot(1)), False),
    "flatten": (IMAGE, lambda: L.Flatten(**FIRST), True),
    "flatten nothing": ((), lambda: L.Flatten(), True),
    "reshape": (LINE, lambda: L.Reshape((-1, 6)), False),
    "permute": (IMAGE, lambda: L.Permute((3, 1, 2)), True),
    "repeat": ((4,), lambda: L.RepeatVector(3), True),
    "prelu": (IMAGE, lambda: L.PReLU(shared_axes=[1, 2]), True),
    "batch": (IMAGE, lambda: L.BatchNormalization(1, scale=False), True),
    "batch two axes": (IMAGE, lambda: L.BatchNormalization([1, 3]), True),
    "batch renorm": (LINE, lambda: L.BatchNormalization(renorm=True), True),
    "layer norm": (IMAGE, lambda: L.LayerNormalization([1, 2], center=False), True),
    "group norm": (IMAGE, lambda: L.GroupNormalization(2), True),
    "normalization": (LINE, lambda: L.Normalization(), False),
    "given statistics": (LINE, lambda: L.Normalization(mean=1.0, variance=2.0), False),
    "resizing": (IMAGE, lambda: L.Resizing(3, 3), False),
}


def fits(known, real):
    return known is None or (len(known) == len(real) and all(a in (None, b) for a, b in zip(known, real, strict=True)))


def at(model, address):
    found = model
    for step in address.steps:
        if isinstance(found, tf_keras.Model):
            found = found.get_layer(step)
        else:
            found = found[int(step)] if step.isdigit() else getattr(found, step)
    return found


@pytest.mark.parametrize("name", SAMPLES)
def test_keys_weights_and_output_are_those_of_tf_keras(name):
    shape, make, is_known = SAMPLES[name]
    x = tf_keras.Input(shape)
    real = tf_keras.Model(x, make()(x))
    model = tree.parse(plain_config(json.loads(real.to_json())))
    spellings.modernize(model, Findings())
    recognize(model, NOTHING)
    assert [why_not_keras_own(layer) or layer.name for layer in model.walk() if layer.needs_code] == []

    flow = trace_shapes(model)
    for known, output in zip(flow.outputs, real.outputs, strict=True):
        assert fits(known, tuple(output.shape)), (known, output.shape)
    if is_known:
        assert flow.outputs[0] == tuple(real.outputs[0].shape)

    variables = []
    for owner in owners(model):
        for role, known in owner.layer.record.weights(owner.layer.settings, flow.arriving.get(owner.layer)).items():
            variables.append(at(real, owner.address.child(role)))
            assert fits(known, tuple(variables[-1].shape)), (role, known, variables[-1].shape)
    assert sorted(map(id, variables)) == sorted(map(id, real.weights))
