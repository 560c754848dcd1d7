"""What people did to a loaded model before they trained it on, as lines of Python about `model`.

After any of them the model is compiled again. Each keeps the number and the shapes of its inputs and outputs.
"""

_HEAD = "head = lambda y, i=0: L.Dense(K.int_shape(y)[-1], activation='sigmoid', name='head' + str(i))"
_INPUTS = (
    "xs = [L.Input(batch_shape=K.int_shape(x), dtype=K.dtype(x), name='x' + str(i)) "
    "for i, x in enumerate(model.inputs)]"
)
_CALL = "call = lambda **more: (lambda y: y if isinstance(y, list) else [y])(model(xs if xs[1:] else xs[0], **more))"
_AS_BASE = _HEAD, _INPUTS, _CALL
_FREEZE_HALF = "for layer in model.layers[: len(model.layers) // 2]: layer.trainable = False"


def _with_heads(inputs: str, outputs: str) -> str:
    return f"model = Model({inputs}, [head(y, i)(y) for i, y in enumerate({outputs})])"


_OF_ANY_MODEL = [
    ("pass",),
    (_FREEZE_HALF,),
    ("for layer in model.layers: layer.trainable = True",),
    ("model.trainable = True", _FREEZE_HALF),
    ("model = Model(model.inputs, model.outputs)",),
    ("clone = keras.models.clone_model(model)", "clone.set_weights(model.get_weights())", "model = clone"),
    (_HEAD, _with_heads("model.inputs", "model.outputs")),
    (_HEAD, "model.trainable = False", _with_heads("model.inputs", "model.outputs")),
    (*_AS_BASE, "model = Model(xs, call())"),
    (*_AS_BASE, _with_heads("xs", "call()")),
    (*_AS_BASE, _FREEZE_HALF, _with_heads("xs", "call()")),
    (*_AS_BASE, "model.trainable = False", _with_heads("xs", "call()")),
    (*_AS_BASE, _with_heads("xs", "call(training=False)")),
    (*_AS_BASE, "call()", _INPUTS, _with_heads("xs", "call()")),
    (*_AS_BASE, _with_heads("xs", "[L.Average()(list(pair)) for pair in zip(call(), call())]")),
]
_OF_A_SEQUENTIAL = [
    (_HEAD, "model.add(head(model.outputs[0]))"),
    (_HEAD, "last = head(model.outputs[0])", "model.pop()", "model.add(last)"),
    (_HEAD, "model = Sequential([model, head(model.outputs[0])], name='outer')"),
    (_HEAD, "model.trainable = False", "model = Sequential([model, head(model.outputs[0])], name='outer')"),
    (_HEAD, "model = Sequential(model.layers + [head(model.outputs[0])])"),
    (_HEAD, _INPUTS, "y = xs[0]", "for layer in model.layers: y = layer(y)", _with_heads("xs", "[y]")),
]


def edits(*, sequential: bool) -> list[tuple[str, ...]]:
    return _OF_ANY_MODEL + 2 * _OF_A_SEQUENTIAL if sequential else _OF_ANY_MODEL
