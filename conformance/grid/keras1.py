"""The layers and arguments that only Keras 1 spelled so. Those that kept their spelling are in `layers.py`."""

from collections.abc import Iterator

from conformance.design import Form, Values
from conformance.grid.cell import REFUSED, Cell, cells

_WEIGHTS = (
    "bias=False | init='he_normal' | W_regularizer=R.l1l2(0.01, 0.02), b_regularizer=R.l2(0.1) | "
    "activity_regularizer=R.activity_l2(0.01) | W_constraint=C.maxnorm(0.5), b_constraint=C.nonneg()"
)
_THEANO = "dim_ordering='th'"


def keras1_cells() -> Iterator[Cell]:
    vector, sequence, image, volume = Form.VECTOR, Form.SEQUENCE, Form.IMAGE, Form.VOLUME
    yield from cells("L.Dense", vector, "4", f"{_WEIGHTS} | W_constraint=C.unitnorm()")
    yield from cells("L.TimeDistributedDense", sequence, "4", "activation='softmax'")
    yield from cells("L.Embedding", sequence, "7, 4", "W_regularizer=R.l2(0.1) | dropout=1e-9", Values.TOKENS)
    same = "border_mode='same'"
    yield from cells("L.Convolution1D", sequence, "4, 2", f"{same} | subsample_length=2 | {_WEIGHTS}")
    yield from cells("L.AtrousConvolution1D", sequence, "4, 3", f"atrous_rate=2 | atrous_rate=2, {same}")
    strided = f"{same} | subsample=(2, 2) | subsample=(2, 1), {same} | {_THEANO}"
    yield from cells("L.Convolution2D", image, "4, 2, 3", f"{strided} | {_WEIGHTS}")
    yield from cells("L.Convolution2D", image, "4, 3, 3", f"{same} | {same}, {_THEANO}")
    yield from cells("L.AtrousConvolution2D", image, "4, 2, 2", f"atrous_rate=(2, 2) | atrous_rate=(2, 2), {_THEANO}")
    yield from cells("L.SeparableConvolution2D", image, "4, 2, 3", f"{same} | subsample=(2, 2) | depth_multiplier=2")
    yield from cells("L.Convolution3D", volume, "4, 2, 3, 2", f"{same} | subsample=(1, 2, 2) | {_THEANO}")
    yield Cell("L.Deconvolution2D(4, 2, 2, (None, 6, 7, 4))", image, apart=REFUSED)
    yield from cells("L.LocallyConnected1D", sequence, "2, 3", "subsample_length=2")
    yield from cells("L.LocallyConnected2D", image, "2, 3, 4", f"subsample=(2, 2) | {_THEANO}")
    for kind in ("Max", "Average"):
        yield from cells(f"L.{kind}Pooling1D", sequence, "", f"pool_length=3, stride=1 | {same}")
        yield from cells(f"L.{kind}Pooling2D", image, "", f"{same} | {same}, pool_size=(3, 3) | {_THEANO}")
        yield from cells(f"L.{kind}Pooling3D", volume, "", _THEANO)
        yield from cells(f"L.Global{kind}Pooling2D", image, "", _THEANO)
    yield Cell("L.UpSampling1D(length=3)", sequence)
    yield from (Cell(f"L.{name}2D({_THEANO})", image) for name in ("UpSampling", "ZeroPadding"))
    yield from cells("L.ZeroPadding2D", image, "", "padding=(0, 1, 2, 3) | padding={'top_pad': 1, 'left_pad': 2}")
    yield Cell("L.ZeroPadding1D(padding={'left_pad': 2})", sequence)
    penalties = "W_regularizer=R.l2(0.01), U_regularizer=R.l1(0.02), b_regularizer=R.l2(0.03)"
    rnn = f"consume_less='mem' | consume_less='gpu' | inner_activation='sigmoid' | dropout_W=1e-9 | {penalties}"
    for name in ("SimpleRNN", "GRU", "LSTM"):
        yield from cells(f"L.{name}", sequence, "4, return_sequences=True", rnn)
    yield from cells("L.ConvLSTM2D", volume, "2, 3, 3, border_mode='same'", "return_sequences=True")
    yield from cells("L.BatchNormalization", vector, "", "!mode=1 | !mode=2")
    yield from (Cell(f"L.{name}()", vector, apart=name) for name in ("SReLU", "ParametricSoftplus"))
