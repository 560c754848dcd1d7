"""Constants where a layer takes a tensor, as in `Add()([x, positions])`. Keras 3 takes only tensors there."""

import numpy as np

from legacy_opt.files.config import functions
from legacy_opt.files.config.graph import TENSOR_KEYWORDS, Call, Ref, Structure, refs_in
from migration.rules import expressions
from migration.rules.recipe import Step

_DTYPES = {"bool": (bool,), "int32": (int,), "float32": (int, float)}


def as_layers(call: Call, name: str) -> tuple[list[Step], Call]:
    """The steps that give each constant of `call`, and the call on their results. `name` is its layer's new name."""
    steps: list[Step] = []
    if call.layer.needs_code:  # It gets its arguments as they were saved.
        return steps, call

    def given(value: Structure) -> Structure:
        if refs_in(value) or (dtype := _dtype_of(value)) is None:
            return value
        dtype = "float64" if dtype == "float32" and functions.dtype_of(call.layer) == "float64" else dtype
        own = f"{name}_call_{call.number}_constant_{len(steps)}"
        # A functional model has no layer without an input, so it gets one that it ignores.
        steps.append(Step((own, 0), expressions.constant(own, value, dtype), call.refs[0], {}))
        return Ref(own, 0, 0)

    is_mixed = isinstance(call.inputs, list) and refs_in(call.inputs)
    inputs = [given(item) for item in call.inputs] if is_mixed else given(call.inputs)
    tensors = {key: given(call.kwargs[key]) for key in TENSOR_KEYWORDS if isinstance(call.kwargs.get(key), list)}
    return steps, call._replace(inputs=inputs, kwargs=call.kwargs | tensors)


def _dtype_of(value: Structure) -> str | None:
    """None for anything but numbers in the form of an array."""
    items = list(np.array(value, object).flat)
    return next((dtype for dtype, types in _DTYPES.items() if all(isinstance(item, types) for item in items)), None)
