"""Keeps predictions exact with the stock `hard_sigmoid`, whose slope is 1/6 and not 1/5, by larger weights."""

import numpy as np

from legacy_opt.files.weights.weight import Weight
from migration.rules.draft import Draft
from migration.rules.recipe import ModelRecipe, Recipe, named_in

FACTOR = 1.2
_LINEAR = ("Dense", "Conv1D", "Conv2D", "Conv3D", "Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose")
_GATES = {"LSTM": (FACTOR, FACTOR, 1.0, FACTOR), "GRU": (FACTOR, FACTOR, 1.0)}
"""The candidate has another activation."""


def _gates_of(draft: Draft) -> tuple[float, ...] | None:
    return next((gates for name, gates in _GATES.items() if name in draft.kind), None)


def can_steepen(draft: Draft, keys: list[str]) -> bool:
    """`keys` are the settings that are `hard_sigmoid`."""
    if keys == ["recurrent_activation"]:
        return _gates_of(draft) is not None
    return keys == ["activation"] and draft.kind in (*_LINEAR, "Activation")


def steepen(draft: Draft) -> None:
    """An Activation has no weights, so `calls` puts a Rescaling before it."""
    draft.factors = dict.fromkeys(("kernel", "recurrent_kernel", "bias"), _gates_of(draft) or (FACTOR,))
    reason = "the input of the stock hard_sigmoid is 1.2 times the old one, which keeps predictions exact"
    draft.findings.applied("steeper-weights", reason, draft.config.get("name"))
    if draft.trains and draft.kind != "Activation":
        draft.findings.drift("The weights before a hard_sigmoid are 1.2 times as large, so they train differently.")


def factors_for(model: ModelRecipe, weights: list[Weight]) -> dict[Weight, np.ndarray]:
    """Each weight that is to be rescaled, with a factor for each place of its last axis."""
    found = {}
    for recipe in named_in(model):
        if isinstance(recipe, Recipe) and recipe.factors and (address := recipe.address):
            # One recipe makes both directions of a Bidirectional, unless each has its own.
            twins = [address, *([address.parent.child("backward_layer")] if recipe.has_twin else [])]
            for weight in weights:
                if any(map(weight.address.is_within, twins)) and (
                    parts := recipe.factors.get(str(weight.address.role))
                ):
                    width = weight.array.shape[-1]
                    found[weight] = np.repeat(parts, width // len(parts)).astype(weight.array.dtype)
    return found
