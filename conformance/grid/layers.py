"""Every layer, with each argument off its default. A release skips the cells that it cannot evaluate."""

from collections.abc import Iterator

from conformance.design import Form, Values
from conformance.grid.cell import REFUSED, Cell, cells
from legacy_opt.files.config import catalog

VECTOR, SEQUENCE, IMAGE, VOLUME, FILM = Form.VECTOR, Form.SEQUENCE, Form.IMAGE, Form.VOLUME, Form.FILM
_FIRST = "data_format='channels_first'"
# A rate this small takes the path with dropout, and drops nothing.
_RNN = (
    "activation='relu' | use_bias=False | go_backwards=True | unroll=True | time_major=True | stateful=True | "
    "zero_output_for_mask=True | dropout=1e-9, recurrent_dropout=1e-9"
)
_GATED = "recurrent_activation='sigmoid' | recurrent_activation='hard_sigmoid' | implementation=1 | implementation=2"
_SCALED = "epsilon=0.1 | center=False | scale=False"


def _parts(*weights: str, activity: bool = True) -> str:
    """Variants with the initializer, the regularizer and the constraint of each weight."""
    penalties = [f"{name}_regularizer=R.l1_l2(0.0{index + 1}, 0.02)" for index, name in enumerate(weights)]
    limits = [f"{name}_constraint=C.MaxNorm(0.{index + 4})" for index, name in enumerate(weights)]
    starts = [f"{name}_initializer='uniform'" for name in weights]
    variants = [", ".join(penalties + starts), ", ".join(limits)]
    return " | ".join([*variants, "activity_regularizer=R.l2(0.01)"] if activity else variants)


_KERNEL = f"activation='tanh' | use_bias=False | {_parts('kernel', 'bias')}"


def _calling(layer: str, call: str, takes: Form, inputs: int = 1) -> Cell:
    return Cell(f"lambda x: {call.format(layer)}", takes, probe=layer, inputs=inputs)


def _dense() -> Iterator[Cell]:
    yield from cells("L.Dense", VECTOR, "4", _KERNEL)
    yield from cells("L.Dense", SEQUENCE, "4", "activation='softmax' | activity_regularizer=R.l1(0.01)")
    yield from cells("L.Dense", IMAGE, "4", "activation='softmax'")
    regularizers = "l1(0.1) | l2(0.1) | L1L2(0, 0) | OrthogonalRegularizer(0.1) | OrthogonalRegularizer(0.1, 'columns')"
    constraints = (
        "MaxNorm(0.5, axis=1) | MinMaxNorm(0.9, 1.0, 0.5) | MinMaxNorm(0.2, 0.4, axis=[0, 1]) | NonNeg() | "
        "UnitNorm() | UnitNorm(axis=1)"
    )
    for key, values in (("regularizer=R", regularizers), ("constraint=C", constraints)):
        yield from (Cell(f"L.Dense(4, kernel_{key}.{value})", VECTOR) for value in values.split(" | "))
    for name in sorted(catalog.INITIALIZERS):
        yield Cell(f"L.Dense(4, kernel_initializer=keras.initializers.{name}())", VECTOR)
    for module in ("L", "L.experimental"):
        yield from cells(f"{module}.EinsumDense", SEQUENCE, "'abc,cd->abd', (5, 4)", "bias_axes='d', activation='relu'")
    yield from cells("L.EinsumDense", SEQUENCE, "'...c,cde->...de', (2, 3), bias_axes='de'", _parts("kernel", "bias"))
    variants = f"mask_zero=True | input_length=5 | !sparse=True | {_parts('embeddings')}"
    yield from cells("L.Embedding", SEQUENCE, "7, 4", variants, Values.TOKENS)
    yield from cells("L.Highway", VECTOR, "", "activation='relu' | bias=False")
    yield from cells("L.MaxoutDense", VECTOR, "4", "nb_feature=2 | bias=False")
    for inner in ("L.Dense(4, activity_regularizer=R.l2(0.01))", "L.BatchNormalization()", "L.Activation('softmax')"):
        yield Cell(f"L.TimeDistributed({inner})", SEQUENCE)
    for inner in ("L.Conv1D(4, 2)", "L.GRU(4)", "L.Flatten()", "L.MaxPooling1D()", "L.TimeDistributed(L.Dense(4))"):
        yield Cell(f"L.TimeDistributed({inner})", IMAGE)
    yield from cells("L.SpectralNormalization", VECTOR, "L.Dense(4)", "power_iterations=3")


def _spatial(rank: int, form: Form) -> Iterator[Cell]:
    def each(first: int, rest: int) -> tuple[int, ...]:
        return (first, *[rest] * (rank - 1))

    window = (
        f"padding='same' | strides=2 | strides=2, padding='same' | dilation_rate={each(2, 1)} | "
        f"dilation_rate=2, padding='same' | {_FIRST}"
    )
    causal = "padding='causal' | padding='causal', dilation_rate=2 | padding='causal', strides=2" if rank == 1 else ""
    size = f"4, {each(2, 3)}"
    yield from cells(f"L.Conv{rank}D", form, size, f"{window} | {causal} | groups=2 | {_KERNEL}")
    yield from cells(f"L.Conv{rank}D", form, f"4, {each(1, 1)}", "strides=2")
    padded = "strides=2, output_padding=1 | strides=2, padding='same', output_padding=1"
    yield from cells(f"L.Conv{rank}DTranspose", form, size, f"{window} | {padded} | {_KERNEL}")
    for kind in ("Max", "Average"):
        pooling = f"pool_size={each(3, 2)} | strides=1 | padding='same' | pool_size=3, strides=2, padding='same'"
        yield from cells(f"L.{kind}Pooling{rank}D", form, "", f"{pooling} | {_FIRST}")
        yield from cells(f"L.Global{kind}Pooling{rank}D", form, "", f"keepdims=True | {_FIRST}")
    sides = (0, 2) if rank == 1 else ((0, 2), *[(1, 0)] * (rank - 1))
    yield from cells(f"L.ZeroPadding{rank}D", form, "", f"padding={sides} | {_FIRST}")
    yield from cells(f"L.Cropping{rank}D", form, "", f"cropping={sides} | cropping={sides}, {_FIRST}")
    yield from cells(f"L.UpSampling{rank}D", form, "", f"size={3 if rank == 1 else each(3, 2)} | {_FIRST}")
    yield from cells(f"L.SpatialDropout{rank}D", form, "1e-9", f"seed=1 | {_FIRST}")
    if rank == 2:
        yield from cells("L.UpSampling2D", form, "interpolation='bilinear'", f"size=3 | {_FIRST}")
        for method in ("bicubic", "lanczos3", "area"):
            yield Cell(f"L.UpSampling2D(interpolation={method!r})", form, trains=False)
        yield Cell("L.UpSampling2D(interpolation='gaussian')", form, trains=False, apart=REFUSED)
    if rank < 3:
        depthwise = f"{window} | depth_multiplier=2 | activation='tanh' | use_bias=False"
        parts = _parts("depthwise", "bias")
        yield from cells(f"L.DepthwiseConv{rank}D", form, f"{each(2, 3)}", f"{depthwise} | {parts}")
        parts = _parts("depthwise", "pointwise", "bias")
        yield from cells(f"L.SeparableConv{rank}D", form, size, f"{depthwise} | {causal} | {parts}")
        local = f"strides=2 | {_FIRST} | !implementation=2 | !implementation=3 | {_KERNEL}"
        yield from cells(f"L.LocallyConnected{rank}D", form, f"2, {each(3, 5)}", local)


def _recurrent() -> Iterator[Cell]:
    parts = _parts("kernel", "recurrent", "bias")
    own = {"SimpleRNN": "", "GRU": f"{_GATED} | reset_after=True | reset_after=False"}
    own["LSTM"] = f"{_GATED} | unit_forget_bias=False"
    for name, variants in own.items():
        yield from cells(f"L.{name}", SEQUENCE, "4, return_sequences=True", f"{_RNN} | {variants} | {parts}")
        yield from cells(f"L.{name}", SEQUENCE, "4", "go_backwards=True")
        yield from cells("L.RNN", SEQUENCE, f"L.{name}Cell(4)", "return_sequences=True, go_backwards=True")
        yield _calling(f"L.{name}(4, return_state=True)", "L.concatenate(list({}(x)))", SEQUENCE)
        state = "[L.SimpleRNN(4)(x)" + (", L.SimpleRNN(4)(x)]" if name == "LSTM" else "]")
        yield _calling(f"L.{name}(4, return_sequences=True)", f"{{}}(x, initial_state={state})", SEQUENCE)
    yield from cells("L.RNN", SEQUENCE, "[L.LSTMCell(3), L.GRUCell(4)]", "return_sequences=True")
    yield Cell("L.RNN(L.StackedRNNCells([L.SimpleRNNCell(3), L.SimpleRNNCell(4)]))", SEQUENCE)
    modes = "merge_mode='sum' | merge_mode='mul' | merge_mode='ave'"
    backward = "backward_layer=L.GRU(2, return_sequences=True, go_backwards=True)"
    yield from cells("L.Bidirectional", SEQUENCE, "L.SimpleRNN(2, return_sequences=True)", f"{modes} | {backward}")
    for inner in (
        "L.LSTM(2)",
        "L.GRU(2, return_sequences=True)",
        "L.LSTM(2, return_sequences=True, activation='relu')",
        "L.SimpleRNN(2, go_backwards=True, return_sequences=True)",
        "L.SimpleRNN(2, activity_regularizer=R.l2(0.1), kernel_regularizer=R.l2(0.1))",
    ):
        yield Cell(f"L.Bidirectional({inner})", SEQUENCE)
    yield _calling("L.Bidirectional(L.SimpleRNN(2), merge_mode=None)", "L.subtract(list({}(x)))", SEQUENCE)
    yield _calling("L.Bidirectional(L.GRU(2, return_state=True))", "L.concatenate(list({}(x)))", SEQUENCE)
    convolutional = (
        f"padding='same' | strides=2 | dilation_rate=2 | {_FIRST} | return_sequences=True, go_backwards=True | "
        "activation='relu', recurrent_activation='sigmoid' | use_bias=False | unit_forget_bias=False | stateful=True | "
        f"dropout=1e-9, recurrent_dropout=1e-9 | {parts}"
    )
    yield from cells("L.ConvLSTM2D", VOLUME, "2, (2, 2)", convolutional)
    yield from cells("L.ConvLSTM2D", VOLUME, "2, (3, 3)", "padding='same', return_sequences=True")
    yield from cells("L.ConvLSTM1D", IMAGE, "2, 2", "strides=2, padding='same', return_sequences=True")
    yield from cells("L.ConvLSTM3D", FILM, "2, 2", "strides=2, padding='same', return_sequences=True")
    yield _calling("L.ConvLSTM2D(2, (1, 1))", "{}(L.TimeDistributed(L.Reshape((2, 1, 2)))(x))", SEQUENCE)
    yield from cells("L.Masking", SEQUENCE, "", "mask_value=1.0", Values.PADDED)


def _attention() -> Iterator[Cell]:
    yield from cells("L.Attention", SEQUENCE, "", "use_scale=True | score_mode='concat' | causal=True", inputs=2)
    yield from cells("L.AdditiveAttention", SEQUENCE, "", "use_scale=False | causal=True", inputs=2)
    for name in ("Attention", "AdditiveAttention"):
        yield Cell(f"L.{name}(dropout=1e-9)", SEQUENCE, inputs=3)
        yield _calling(f"L.{name}()", "{}(x, use_causal_mask=True)", SEQUENCE, 2)
        yield _calling(f"L.{name}()", "{}(x, return_attention_scores=True)[1]", SEQUENCE, 2)
    variants = f"value_dim=5 | dropout=1e-9 | use_bias=False | output_shape=(2, 3) | {_parts('kernel', 'bias')}"
    for cell in cells("L.MultiHeadAttention", SEQUENCE, "2, 3", variants):
        yield _calling(cell.layer, "{}(x[0], x[1])", SEQUENCE, 2)
    for call in ("{}(x, x, use_causal_mask=True)", "{}(x, value=x, key=L.Dense(3)(x))"):
        yield _calling("L.MultiHeadAttention(2, 2)", call, SEQUENCE)
    yield _calling("L.MultiHeadAttention(2, 2)", "{}(x, x, return_attention_scores=True)[1]", SEQUENCE)
    for axes in ("None", "(2,)", "1"):
        yield _calling(f"L.MultiHeadAttention(2, 2, attention_axes={axes})", "{}(x, x)", IMAGE)


def _merging_and_reshaping() -> Iterator[Cell]:
    for name in "Add Average Maximum Minimum Multiply Subtract".split():
        yield from (Cell(f"L.{name}()", form, inputs=2) for form in (VECTOR, SEQUENCE, IMAGE))
        yield _calling(f"L.{name}()", "{}([x, L.GlobalAveragePooling1D()(x)])", SEQUENCE)
        yield _calling(f"L.{name}()", "{}([L.Dense(1)(x), x])", SEQUENCE)
    yield from (Cell(f"L.{name}()", SEQUENCE, inputs=3) for name in ("Average", "Maximum"))
    for form in (VECTOR, SEQUENCE, IMAGE):
        yield from cells("L.Concatenate", form, "", "axis=1", inputs=2)
        yield from cells("L.Dot", form, "-1", "normalize=True", inputs=2)
        yield from cells("L.Flatten", form, "", _FIRST)
        for mode in ("sum", "mul", "concat", "ave", "max"):
            yield Cell(f"L.Merge(mode={mode!r})", form, inputs=2)
    yield from (Cell(f"L.Dot({axes})", SEQUENCE, inputs=2) for axes in ("1", "(1, 1), normalize=True", "[2, -1]"))
    merges = "mode='concat', concat_axis=1 | mode='dot', dot_axes=1 | mode='dot' | !mode='cos'"
    yield from cells("L.Merge", SEQUENCE, "", merges, inputs=2)
    yield from (Cell(f"L.Reshape({shape})", SEQUENCE) for shape in ((4, 5), (-1,), (-1, 2, 2), (5, 4)))
    yield from (Cell(f"L.Permute({dims})", form) for dims, form in (((2, 1), SEQUENCE), ((3, 1, 2), IMAGE)))
    yield Cell("L.RepeatVector(5)", VECTOR)
    yield from (Cell(f"L.{name}()", SEQUENCE) for name in ("Layer", "Identity"))


def _elementwise() -> Iterator[Cell]:
    for name in sorted(catalog.ACTIVATIONS):
        yield Cell(f"L.Activation({name!r})", SEQUENCE)
    for source in ("L.LeakyReLU(0.1)", "K.relu", "tf.nn.relu6", "tf.nn.leaky_relu", "tf.nn.softmax", "tf.nn.swish"):
        yield Cell(f"L.Dense(4, activation={source})", SEQUENCE, apart="functions as activations")
    yield from cells("L.ELU", SEQUENCE, "", "alpha=0.3")
    yield from cells("L.LeakyReLU", SEQUENCE, "", "alpha=0.05 | alpha=1.5")
    shared = "shared_axes=[1] | shared_axes=[1, 2]"
    yield from cells("L.PReLU", SEQUENCE, "", f"{shared} | {_parts('alpha', activity=False)}")
    relu = "max_value=0.5 | negative_slope=0.2 | threshold=0.3 | max_value=0.8, negative_slope=0.2, threshold=0.3"
    yield from cells("L.ReLU", SEQUENCE, "", f"{relu} | max_value=6")
    yield from cells("L.ThresholdedReLU", SEQUENCE, "", "theta=0.3")
    yield from cells("L.Softmax", SEQUENCE, "", "axis=1 | axis=[1, 2]")
    yield from cells("L.ActivityRegularization", SEQUENCE, "", "l1=0.01 | l2=0.02")
    for name in ("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise"):
        yield from cells(f"L.{name}", SEQUENCE, "0.3", "seed=1 | noise_shape=(None, 1, 4)", trains=False)
        yield Cell(f"L.{name}(0.0)", SEQUENCE)
    yield from (Cell("L.Dropout(1e-9)", form) for form in (VECTOR, SEQUENCE, IMAGE))


def _normalization() -> Iterator[Cell]:
    parts = _parts("gamma", "beta", activity=False)
    starts = "moving_mean_initializer='ones', moving_variance_initializer='ones'"
    for form in (VECTOR, SEQUENCE, IMAGE):
        yield from cells("L.BatchNormalization", form, "", f"{_SCALED} | axis=1 | momentum=0.5 | trainable=False")
    rare = "renorm=True, renorm_momentum=0.5 | renorm=True, renorm_clipping={'rmax': 1.1} | synchronized=True"
    yield from cells("L.BatchNormalization", IMAGE, "", f"{parts} | {starts} | {rare} | fused=False")
    yield from cells("L.BatchNormalization", VOLUME, "", "axis=2 | !axis=[1, 2] | !virtual_batch_size=3")
    for form in (VECTOR, SEQUENCE):
        yield from cells("L.LayerNormalization", form, "", f"{_SCALED} | axis=1 | epsilon=1e-6")
    yield from cells("L.LayerNormalization", IMAGE, "", f"axis=[1, 2] | axis=[1, 3] | axis=[3, 1] | {parts}")
    yield from cells("L.UnitNormalization", SEQUENCE, "", "axis=1 | axis=[1, 2]")
    for name, base in (("L.Group", "2"), ("addons().layers.Group", "2"), ("addons().layers.Instance", "")):
        yield from cells(f"{name}Normalization", IMAGE, base, f"{_SCALED} | axis=2 | {parts}")
        yield from cells(f"{name}Normalization", SEQUENCE, base)
    yield from (Cell(f"L.GroupNormalization({groups})", IMAGE) for groups in (1, -1))
    response = f"epsilon=0.1 | axis=[1] | learned_epsilon=True | {parts}"
    yield from cells("addons().layers.FilterResponseNormalization", IMAGE, "", response)
    yield from cells("addons().layers.WeightNormalization", VECTOR, "L.Dense(4)", "data_init=False")
    yield from cells("addons().layers.SpectralNormalization", VECTOR, "L.Dense(4)")
    yield from cells("addons().layers.GELU", SEQUENCE, "", "approximate=False")
    yield from cells("addons().layers.Maxout", SEQUENCE, "2")


def layer_cells() -> Iterator[Cell]:
    yield from _dense()
    for rank, form in enumerate((SEQUENCE, IMAGE, VOLUME), 1):
        yield from _spatial(rank, form)
    for family in (_recurrent, _attention, _merging_and_reshaping, _elementwise, _normalization):
        yield from family()
