"""What a model has inside its TimeDistributed wrappers, which old releases ran in several ways."""

from legacy_opt.files.config.masks import MaskFlow
from legacy_opt.files.config.tree import Layer, Model


def wrappers(model: Model) -> list[Layer]:
    return [layer for layer in model.walk() if layer.kind == "TimeDistributed"]


def with_a_fixed_batch(model: Model) -> list[Layer]:
    """Every wrapper, if an input of the model declares the size of the batch."""
    is_fixed = any(layer.input_shape and layer.input_shape[0] for layer in model.layers)
    return wrappers(model) if is_fixed else []


def normalizing(root: Layer) -> list[Layer]:
    return [layer for layer in root.walk() if layer.kind == "BatchNormalization"]


def normalizes_in_a_model(wrapper: Layer) -> bool:
    return any(map(normalizing, wrapper.models()))


def has_inner_masks(wrapper: Layer, masks: MaskFlow) -> bool:
    """Whether a layer inside makes a mask, or could use one."""
    return any(
        part.kind == "Masking"
        or part.settings.get("mask_zero")
        or (wrapper in masks.reached and ("stateful" in part.settings or part.kind == "GlobalAveragePooling1D"))
        for part in wrapper.walk()
    )
