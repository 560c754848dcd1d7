"""Which role each stored optimizer array has, under Keras 3's names for slots."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from legacy_opt.files.source import Array, OptimizerState
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import Generation

Shape = tuple[int, ...]
Groups = list[tuple[str, ...]]
"""Each group covers all weights in turn, with its slots side by side for each weight."""

_OLD_NAMES = {"m": "momentum", "v": "velocity", "vhat": "velocity_hat", "rms": "velocity", "mg": "average_gradient",
              "accum_grad": "accumulated_grad", "accum_var": "accumulated_delta_var"}  # fmt: skip
_MOMENTS = ("momentum", "velocity")
_SLOTS = {
    **dict.fromkeys(("SGD", "Addons>SGDW", "LARSOptimizer", "Lion"), ("momentum",)),
    **dict.fromkeys(("Adam", "AdamW", "AdaBound", "Nadam"), _MOMENTS),
    **{f"Addons>{name}": _MOMENTS for name in ("AdamW", "LAMB", "RectifiedAdam", "AdaBelief")},
    "RMSprop": ("velocity",),
    "Adagrad": ("accumulator",),
    "Adadelta": ("accumulated_grad", "accumulated_delta_var"),
    "Adamax": ("momentum", "norm"),
    "Ftrl": ("accumulator", "linear"),
    "Adafactor": ("rows", "columns", "velocity"),
}
_OF_WRAPPERS = {"Addons>Lookahead": "slow", "Addons>MovingAverage": "average"}
_STEPS_TO_UNDERFLOW = 100_000


class Slot(NamedTuple):
    """`weight` is a position in the list of trained weights."""

    weight: int
    name: str
    array: Array


def slot_name(old: str, spec: OptimizerSpec) -> str:
    return "norm" if (spec.core.name, old) == ("Adamax", "v") else _OLD_NAMES.get(old, old)


def is_idle(name: str, spec: OptimizerSpec) -> bool:
    """Whether the old optimizer kept this slot, though no step depended on it."""
    settings = spec.core.settings
    if name == "velocity_hat":
        return not (settings.get("amsgrad") or settings.get("amsbound"))
    return name == "momentum" and spec.core.name == "SGD" and not settings["momentum"]


def _groups(spec: OptimizerSpec) -> Groups:
    core, settings = spec.core, spec.core.settings
    slots = _SLOTS[core.name]
    if (
        slots == ("momentum",)
        and core.generation is Generation.V2
        and core.name != "LARSOptimizer"
        and not settings["momentum"]
    ):
        slots = ()
    side_by_side = core.generation is Generation.KERAS_211 or core.name == "Ftrl"
    extras = {
        "velocity_hat": settings.get("amsgrad") or core.name == "AdaBound",
        "momentum": core.name == "RMSprop" and settings.get("momentum"),
        "average_gradient": settings.get("centered"),
    }
    before = [_OF_WRAPPERS[part.name] for part in spec.chain if part.name in _OF_WRAPPERS] + ["ema"] * bool(
        settings.get("use_ema")
    )
    own: Groups = [slots] if side_by_side else [(slot,) for slot in slots]
    return [*((name,) for name in before), *own, *((name,) for name, kept in extras.items() if kept)]


def _shape(name: str, weight: Shape) -> Shape | None:
    if name in ("rows", "columns"):
        return None if len(weight) < 2 else weight[:-1] if name == "rows" else (*weight[:-2], weight[-1])
    return weight


def split_scalars(spec: OptimizerSpec, listed: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """The counter and Nadam's product, where a list starts with them, and the rest."""
    most = 2 if spec.core.name == "Nadam" and len(listed) % 2 == 0 else 1
    count = next((index for index, array in enumerate(listed[:most]) if array.shape != ()), min(most, len(listed)))
    return list(listed[:count]), list(listed[count:])


def by_position(spec: OptimizerSpec, arrays: Sequence[Array], shapes: Sequence[Shape]) -> list[Slot] | None:
    """The roles of a `get_weights()` list, less its scalars. None if it does not fit weights of these `shapes`."""
    places = [
        (index, name, shape)
        for group in _groups(spec)
        for index, weight in enumerate(shapes)
        for name in group
        if (shape := _shape(name, weight)) is not None
    ]
    has_dummies = (
        spec.generation is Generation.GET_UPDATES and spec.core.name == "Adam" and is_idle("velocity_hat", spec)
    )
    if has_dummies and len(arrays) == len(places) + len(shapes):
        arrays = arrays[: len(places)]
    if [shape for _, _, shape in places] != [array.shape for array in arrays]:
        return None
    return [Slot(index, name, array) for (index, name, _), array in zip(places, arrays, strict=True)]


def nadam_product(spec: OptimizerSpec, state: OptimizerState, weight_count: int) -> float:
    """As stored, or else recomputed from the counter."""
    core, stored = spec.core, split_scalars(spec, state.listed)[0][1:]
    if "momentum_cache" in state.scalars or stored:
        return float((state.scalars.get("momentum_cache") or stored[0]).read())
    speed = core.settings.get("schedule_decay", core.settings.get("decay", 1.0))
    steps = 1 + np.arange(min(state.steps or 0, _STEPS_TO_UNDERFLOW))
    product = float(np.prod(core.settings["beta_1"] * (1 - 0.96 ** (speed * steps) / 2)))
    return product**weight_count if core.generation is Generation.KERAS_211 else product
