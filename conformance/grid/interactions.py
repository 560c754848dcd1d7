"""Where two features meet. Each alone is in the grid, and random models seldom draw both."""

import re
from collections.abc import Iterator
from dataclasses import replace

from conformance.design import Form, Input, Step, Values
from conformance.grid.cell import STATEFUL, Cell
from conformance.grid.layers import layer_cells

TOKENS = Input(Form.SEQUENCE, Values.TOKENS)
_WITH_STEPS = {Form.VECTOR: Form.SEQUENCE, Form.SEQUENCE: Form.IMAGE, Form.IMAGE: Form.VOLUME}
_PENALTY, _ACTIVITY = "kernel_regularizer=R.l2(0.05)", "activity_regularizer=R.l2(0.01)"
_LIMIT = "kernel_constraint=C.MinMaxNorm(0.3, 0.4, 0.5)"
"""It moves a weight halfway, so that applying it twice shows."""
_SETTINGS = (_PENALTY, _ACTIVITY, _LIMIT, "trainable=False", f"trainable=False, {_PENALTY}, {_LIMIT}")
_HOLDERS = (
    "L.TimeDistributed(L.Dense(4, {}))",
    "L.TimeDistributed(Sequential([L.Dense(4, input_dim=4, {}), L.BatchNormalization()]))",
    "L.Bidirectional(L.SimpleRNN(2, return_sequences=True, {}))",
    "L.RNN(L.GRUCell(4, {}))",
    "L.RNN([L.SimpleRNNCell(3, {}), L.SimpleRNNCell(4)])",
)
_OPEN = (
    "L.TimeDistributed(L.Dense(4), {}) | L.Bidirectional(L.SimpleRNN(2), {}) | L.RNN(L.SimpleRNNCell(4), {}) | "
    "L.BatchNormalization({}) | L.LayerNormalization({}) | L.PReLU({}) | L.Activation('tanh', {}) | L.Flatten({})"
)
_DEEP_HOLDERS = (
    "around(around(L.Dense(4, {})))",
    "Sequential([Sequential([L.Dense(4, input_shape=(5, 4), {})])])",
    "frozen(around(around(L.Dense(4, {}))))",
    "around(L.TimeDistributed(L.Dense(4, {})))",
    "around(around(L.SimpleRNN(4, return_sequences=True, {})))",
    "around(L.Bidirectional(L.SimpleRNN(2, return_sequences=True, {})))",
    "L.TimeDistributed(Sequential([Sequential([L.Dense(4, input_dim=4, {})])]))",
    "Sequential([L.SimpleRNN(4, return_sequences=True, {})])",
)
_TWO_USES = (
    "layer(L.Dense(4)(layer(x)))",
    "L.add([L.TimeDistributed(layer)(x), L.TimeDistributed(layer)(L.Dense(4)(x))])",
    "L.add([L.TimeDistributed(layer)(x), L.RepeatVector(5)(layer(L.SimpleRNN(4)(x)))])",
)
_SHARED = (
    *(f"L.Dense(4, {setting})" for setting in _SETTINGS),
    "L.BatchNormalization()",
    f"Sequential([L.Dense(4, input_shape=(4,), {_PENALTY}, {_LIMIT})])",
)
_NORMALIZING = (
    "L.BatchNormalization()",
    "L.BatchNormalization(trainable=False)",
    "L.TimeDistributed(L.BatchNormalization())",
    "around(L.BatchNormalization())",
    "frozen(around(L.BatchNormalization()))",
    "around(lambda x: L.BatchNormalization()(x, training=True))",
    "around(lambda x: L.BatchNormalization()(x, training=False))",
    "Sequential([around(L.BatchNormalization())])",
)
_ALL = 0.9999999
_MASK = "L.Lambda(lambda x: K.greater(x[..., 0], 0))(x)"
_CALLS = (
    "L.SimpleRNN(4)(L.Lambda(lambda x: x * 2, mask=lambda x, mask: mask)(x))",
    "L.SimpleRNN(4)(L.Lambda(lambda x: x * 2, mask=lambda x, mask: None)(x))",
    "L.Lambda(lambda x: x[0] * x[1], mask=lambda x, masks: masks[1])([L.Lambda(lambda x: 2 * x)(x), x])",
    *(f"{layer}(x{phase})" for layer in _NORMALIZING for phase in (", training=True", ", training=False", "")),
    *(f"{'around(' * depth}L.BatchNormalization(){')' * depth}(x)" for depth in (2, 3)),
    "frozen(around(frozen(around(L.BatchNormalization()))))(x)",
    "frozen(Sequential([frozen(Sequential([L.BatchNormalization(input_shape=(5, 4))]))]))(x)",
    "L.Dropout(0.5)(x, training=False)",
    "around(L.Dropout(0.5))(x, training=False)",
    "L.SimpleRNN(4, dropout=0.5)(x, training=False)",
    f"L.RNN([L.SimpleRNNCell(2), L.SimpleRNNCell(2, dropout={_ALL})])(x, training=True)",
    f"L.TimeDistributed(Sequential([L.Dropout({_ALL}, input_shape=(4,))]))(x, training=True)",
    *(
        f"{layer}(x, mask={_MASK})"
        for layer in (
            "L.SimpleRNN(4, return_sequences=True)",
            "L.Bidirectional(L.SimpleRNN(2))",
            "L.GlobalAveragePooling1D()",
            "around(L.SimpleRNN(4))",
        )
    ),
    f"L.Attention()([x, x], mask=[{_MASK}, None])",
    "L.Bidirectional(L.SimpleRNN(2))(x, initial_state=[L.SimpleRNN(2)(x), L.SimpleRNN(2)(x)])",
    "L.SimpleRNN(4)([x, L.SimpleRNN(4)(x)])",
    "around(lambda x: L.SimpleRNN(4)(x, initial_state=L.SimpleRNN(4)(x)))(x)",
    "L.multiply(list(around(lambda x: [L.Dense(4)(x), x])(x)))",
    "(lambda both: L.multiply([both(x)[1], both(L.Dense(4)(x))[0]]))(around(lambda x: [L.Dense(4)(x), L.Dense(4)(x)]))",
    f"(lambda layer: (layer(L.Input((5, 4))), layer(x))[1])(L.Dense(4, {_ACTIVITY}))",
    f"(lambda model: (model(L.Input((5, 4))), model(x))[1])(around(L.Dense(4, {_ACTIVITY})))",
    f"(lambda layer: around(layer)(layer(x)))(L.Dense(4, {_PENALTY}, {_LIMIT}))",
    f"(lambda layer: frozen(around(layer))(around(layer)(x)))(L.Dense(4, {_PENALTY}))",
)
"""The arguments of a call, and layers that are called in more places than one."""
_DROPPING = (
    *(f"L.{name}({_ALL})" for name in ("Dropout", "SpatialDropout1D", "AlphaDropout")),
    *(f"{outer}(L.Dropout({_ALL}))" for outer in ("frozen", "around", "L.TimeDistributed")),
    f"frozen(around(L.Dropout({_ALL})))",
    f"L.TimeDistributed(Sequential([L.Dropout({_ALL}, input_shape=(4,))]))",
    f"lambda x: L.Dropout({_ALL})(around(L.Dense(4))(x, training=False))",
    f"lambda x: L.Dropout({_ALL})(L.Dropout(1e-9)(x, training=True))",
    f"lambda x: L.Attention(dropout={_ALL})([x, x])",
    f"lambda x: L.MultiHeadAttention(2, 2, dropout={_ALL})(x, x)",
    *(
        form.format(f"2, {key}={_ALL}")
        for key in ("dropout", "recurrent_dropout")
        for form in (
            "L.SimpleRNN({})", "L.GRU({}, implementation=1)", "L.GRU({}, reset_after=False, implementation=1)",
            "L.LSTM({})", "L.Bidirectional(L.SimpleRNN({}))", "L.RNN([L.SimpleRNNCell({}), L.SimpleRNNCell(2)])",
            "lambda x: L.ConvLSTM2D({}, kernel_size=1)(L.TimeDistributed(L.Reshape((2, 1, 2)))(x))",
            "lambda x: L.Bidirectional(L.ConvLSTM2D({}, kernel_size=1))(L.TimeDistributed(L.Reshape((2, 1, 2)))(x))",
        )
    ),
)  # fmt: skip
"""A rate this high drops everything, so it shows where and when a dropout acts, without any randomness."""

OPTIMIZERS = (
    "O.SGD(0.05, 0.6, clipnorm=0.1) | O.Adam(0.02, epsilon=0.01, clipvalue=0.03) | O.Nadam(0.02, epsilon=0.01) | "
    "O.RMSprop(0.02, momentum=0.6, epsilon=0.01, global_clipnorm=0.1) | O.Adadelta(1.0, epsilon=0.01) | "
    "O.Adam(0.02, epsilon=0.01, weight_decay=0.3, use_ema=True, ema_momentum=0.5, ema_overwrite_frequency=4) | "
    "addons().optimizers.SGDW(0.05, 0.05) | addons().optimizers.Lookahead(O.SGD(0.05, 0.5), 4, 0.3) | "
    "addons().optimizers.LazyAdam(0.02, epsilon=0.01)"
).split(" | ")
"""Between them, they treat rows, constraints and missing gradients in each way that any does."""


def _distributed() -> Iterator[Cell]:
    """The first cell of each class."""
    first: dict[str, Cell] = {}
    for cell in layer_cells():
        is_plain = cell.trains and cell.inputs == 1 and not (cell.apart or cell.probe) and cell.values is Values.REAL
        if is_plain and cell.takes in _WITH_STEPS:
            first.setdefault(re.sub(r"\(.*", "", cell.layer.removeprefix("addons()")), cell)
    return (Cell(f"L.TimeDistributed({cell.layer})", _WITH_STEPS[cell.takes]) for cell in first.values())


def wrapped_and_shared() -> Iterator[Cell]:
    yield from _distributed()
    yield from (Cell(holder.format(setting), Form.SEQUENCE) for holder in _HOLDERS for setting in _SETTINGS)
    for holder in _DEEP_HOLDERS:
        yield from (Cell(holder.format(setting), Form.SEQUENCE, apart="deep") for setting in _SETTINGS[:4])
    for setting in ("trainable=False", "dtype='float64'"):
        yield from (Cell(layer.format(setting), Form.SEQUENCE, apart=setting) for layer in _OPEN.split(" | "))
    for layer in _SHARED:
        for uses in _TWO_USES[layer.startswith("Sequential") :]:  # A model takes no steps by itself.
            yield Cell(f"lambda x, layer={layer}: {uses}", Form.SEQUENCE, probe=layer, apart="shared")


def calls() -> Iterator[Cell]:
    yield from (Cell(f"lambda x: {call}", Form.SEQUENCE, apart="calls") for call in _CALLS)
    yield from (Cell(layer, Form.SEQUENCE, apart="dropping") for layer in _DROPPING)
    for layer in ("L.Bidirectional({})", "frozen({})"):
        yield Cell(layer.format("L.SimpleRNN(2, stateful=True)"), Form.SEQUENCE, apart=STATEFUL)


_MAY_BE_IDLE = (
    "L.Activation('linear')",
    "L.Dropout(0.0)",
    "L.GaussianDropout(0.0)",
    "L.Lambda(lambda x: x)",
    "L.Lambda(lambda x: K.cast(x, 'float32'))",
    "L.Flatten()",
    "Sequential([L.Activation('linear', input_shape=(4,))])",
)
_HIDING = (
    "L.TimeDistributed({user})",
    "L.TimeDistributed(Sequential([L.Dense(4, input_dim=4), {user}, L.Dense(4)]))",
    *(f"L.TimeDistributed(Sequential([L.Dense(4, input_dim=4), {{user}}, {last}]))" for last in _MAY_BE_IDLE),
    "lambda x: L.Dropout(0.0)(L.TimeDistributed(Sequential([L.Dense(4, input_dim=4), {user}, L.Dense(4)]))(x))",
    "Sequential([{user}, L.Dense(4)])",
    "Sequential([L.Dense(4), {user}])",
    "around(lambda x: L.Dense(4)({user}(x)))",
    "lambda x: L.SimpleRNN(4)(x, initial_state={user}(L.SimpleRNN(4)(x)))",
    "lambda x: L.Bidirectional(L.SimpleRNN(4))(x, initial_state=[{user}(L.SimpleRNN(4)(x))] * 2)",
)
_HIDING_RNNS = (
    "L.RNN([L.SimpleRNNCell(2, {rate}), L.SimpleRNNCell(2)])",
    "L.RNN([L.SimpleRNNCell(2), L.SimpleRNNCell(2, {rate})])",
    "lambda x: L.LSTM(2, {rate}, return_state=True)(x)[2]",
    "lambda x: L.Bidirectional(L.SimpleRNN(2, {rate}, return_state=True))(x)[2]",
    "lambda x: L.ConvLSTM2D(2, {rate}, kernel_size=1, return_state=True)(L.Reshape((5, 2, 1, 2))(x))[1]",
)


def phases() -> Iterator[Cell]:
    """One layer that shows its need for the phase gives it to the whole model, so each of these must run alone."""
    users = f"L.Dropout({_ALL})", "L.BatchNormalization()"
    yield from (Cell(form.format(user=user), Form.SEQUENCE) for form in _HIDING for user in users)
    yield from (Cell(form.format(rate=f"dropout={_ALL}"), Form.SEQUENCE) for form in _HIDING_RNNS)


_SUM = "L.Lambda(lambda x: K.sum(x, -1, keepdims=True))"
_ON_OTHER_INPUTS = (
    "around(L.Conv1D(2, 2), (9, 4))",
    "around(around(L.GRU(2), (7, 4)), (7, 4))",
    "around(L.Dense(2), (4,))",
    "lambda x: L.add([x, around(L.Lambda(lambda x: K.cast(2 * x, 'float32')), dtype='int32')(x)])",
    "Sequential([L.Dense(2, input_dim=4), L.Activation('softmax')])",
    "Sequential([L.TimeDistributed(L.Dense(2), input_shape=(9, 4))])",
    f"lambda x: around({_SUM}, (5,))(L.Dense(1)(x))",
    f"lambda x: around({_SUM}, (20, 1))(L.Flatten()(x))",
    *(
        f"lambda x, model={model}: L.add([model(x), model(L.Lambda(lambda x: x[:, 1:])(x))])"
        for model in ("around(L.GRU(2))", "Sequential([L.GRU(2, input_shape=(5, 4))])", "Sequential([L.GRU(2)])")
    ),
)


def on_other_inputs() -> Iterator[Cell]:
    """Nested models that are called on something else than they declare."""
    yield from (Cell(source, Form.SEQUENCE) for source in _ON_OTHER_INPUTS)
    yield Cell("around(L.Conv1D(2, 2), (9, 4))", Form.SEQUENCE, Values.OPEN, apart="open")


_OVER_MASKED_STEPS = (
    "L.TimeDistributed(L.SimpleRNN(4))(L.Masking()({0}))",
    "L.SimpleRNN(4)(L.TimeDistributed(L.SimpleRNN(4))(L.Masking()({0})))",
    "L.TimeDistributed(L.GRU(4))(L.TimeDistributed(L.Masking())({0}))",
    "L.TimeDistributed(Sequential([L.Masking(input_shape=(2, 2)), L.SimpleRNN(4)]))({0})",
)
_WORDS = "L.Lambda(lambda x: x * K.cast(x[..., :1] > 0, 'float32'))(L.Reshape((5, 2, 2))(x))"
"""Steps within steps, about half of which are padding."""


def with_a_fixed_batch() -> Iterator[Cell]:
    """TimeDistributed has other code for that."""
    nested = [Cell(f"lambda x: {form.format(_WORDS)}", Form.SEQUENCE) for form in _OVER_MASKED_STEPS]
    for cell in (*wrapped_and_shared(), *calls(), *nested):
        if "TimeDistributed" in cell.layer and "float64" not in cell.layer:
            yield replace(cell, apart=STATEFUL)


def _summed(*tables: Step) -> tuple[Step, ...]:
    return *tables, Step("sum", "L.Add()", tuple(table.name for table in tables))


def uses_of_weights() -> Iterator[tuple[str, tuple[Step, ...]]]:
    """Models on `TOKENS` for each of `OPTIMIZERS`, with their labels."""

    def table(name: str, settings: str = "") -> Step:
        return Step(name, f"L.Embedding(7, 4, {settings})", (TOKENS.name,))

    penalty = "embeddings_regularizer=R.l2(0.05)"
    yield "a table with a penalty", _summed(table("plain"), table("penalized", penalty))
    yield "a table with a constraint", (table("limited", f"{penalty}, {_LIMIT.replace('kernel', 'embeddings')}"),)
    yield (
        "shared and frozen weights",
        (
            Step("others", "L.Lambda(lambda x: x[:, ::-1])", (TOKENS.name,)),
            *_summed(
                table("one", _ACTIVITY),
                Step("again", "", ("others",), shares="one"),
                table("idle", f"{penalty}, trainable=False"),
            ),
            Step("first", f"L.Dense(4, {_LIMIT})", ("sum",)),
            Step("second", "", ("first",), shares="first"),
            Step("frozen", f"L.Dense(4, {_LIMIT})", ("second",), frozen=True),
        ),
    )
    yield (
        "weights without a gradient",
        (
            table("unused"),
            Step("limited", f"L.Dense(4, {_LIMIT})", ("unused",)),
            Step("stopped", "L.Lambda(lambda x: K.stop_gradient(x))", ("limited",)),
            Step("used", "L.Dense(4)", ("stopped",)),
        ),
    )
