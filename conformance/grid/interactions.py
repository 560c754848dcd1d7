"""Where two features meet. Each alone is in the grid, and random models seldom draw both."""

import re
from collections.abc import Iterator

from conformance.design import Form, Input, Step, Values
from conformance.grid.cell import Cell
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
    for setting in ("trainable=False", "dtype='float64'"):
        yield from (Cell(layer.format(setting), Form.SEQUENCE, apart=setting) for layer in _OPEN.split(" | "))
    for layer in _SHARED:
        for uses in _TWO_USES[layer.startswith("Sequential") :]:  # A model takes no steps by itself.
            yield Cell(f"lambda x, layer={layer}: {uses}", Form.SEQUENCE, probe=layer, apart="shared")


def _summed(*tables: Step) -> tuple[Step, ...]:
    return *tables, Step("sum", "L.Add()", tuple(table.name for table in tables))


def uses_of_weights() -> Iterator[tuple[str, tuple[Step, ...]]]:
    """Models on `TOKENS` for each of `OPTIMIZERS`, with their labels."""

    def table(name: str, settings: str = "", shares: str | None = None) -> Step:
        return Step(name, f"L.Embedding(7, 4, {settings})", (TOKENS.name,), shares=shares)

    penalty = "embeddings_regularizer=R.l2(0.05)"
    yield "a table with a penalty", _summed(table("plain"), table("penalized", penalty))
    yield "a table with a constraint", (table("limited", f"{penalty}, {_LIMIT.replace('kernel', 'embeddings')}"),)
    yield (
        "shared and frozen weights",
        (
            *_summed(
                table("one", _ACTIVITY), table("again", shares="one"), table("idle", f"{penalty}, trainable=False")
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
