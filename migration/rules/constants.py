"""Constants where a layer takes a tensor, as in `Add()([x, positions])`. Keras 3 takes only tensors there."""

import numpy as np

from legacy_opt.files.config.graph import TENSOR_KEYWORDS, Call, Ref, Structure, refs_in
from migration.rules import expressions
from migration.rules.recipe import Step

_DTYPES = {"b": "bool", "i": "int32", "f": "float32"}


def as_layers(call: Call, name: str) -> tuple[list[Step], Call]:
    """The steps that give each constant of `call`, and the call on their results. `name` is its layer's new name."""
    steps: list[Step] = []

    def given(value: Structure) -> Structure:
        if refs_in(value) or (dtype := _DTYPES.get(np.asarray(value).dtype.kind)) is None:
            return value
        own = f"{name}_call_{call.number}_constant_{len(steps)}"
        # A functional model has no layer without an input, so it gets one that it ignores.
        steps.append(Step((own, 0), expressions.constant(own, value, dtype), call.refs[0], {}))
        return Ref(own, 0, 0)

    is_mixed = isinstance(call.inputs, list) and refs_in(call.inputs)
    inputs = [given(item) for item in call.inputs] if is_mixed else given(call.inputs)
    kwargs = {key: given(value) if key in TENSOR_KEYWORDS else value for key, value in call.kwargs.items()}
    return steps, call._replace(inputs=inputs, kwargs=kwargs)
