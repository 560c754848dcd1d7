"""Where a model has penalties. Old releases miscounted those in nested models, wrappers and shared layers."""

from collections import Counter

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.config.graph import graph_of
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.origin import Origin


def keys_for_weights(layer: Layer) -> list[str]:
    """The settings with which the layer itself penalizes its weights."""
    return [
        key
        for key, value in layer.settings.items()
        if value and catalog.part_of(key) is catalog.Part.REGULARIZER and key != "activity_regularizer"
    ]


def on_weights(root: Layer) -> bool:
    return any(map(keys_for_weights, root.walk()))


def on_activity(root: Layer) -> bool:
    return any(
        layer.kind == "ActivityRegularization" or layer.settings.get("activity_regularizer") for layer in root.walk()
    )


def on_nested_weights(outermost: Model) -> bool:
    return any(on_weights(model) for model in outermost.models() if model is not outermost)


def on_nested_activity(outermost: Model) -> bool:
    return any(on_activity(model) for model in outermost.models() if model is not outermost)


def on_deferred_activity(outermost: Model) -> bool:
    """Whether a Sequential that declared no input has such a penalty."""
    sequentials = (model for model in outermost.models() if model.is_sequential)
    return any(on_activity(model) for model in sequentials if model.was_deferred or not model.input_shape)


def on_distributed_activity(outermost: Model) -> bool:
    """Whether a model inside a TimeDistributed has such a penalty."""
    wrappers = (layer for layer in outermost.walk() if layer.kind == "TimeDistributed")
    return any(on_activity(model) for layer in wrappers for model in layer.models())


def on_wrapped_activity(model: Model, origin: Origin) -> bool:
    """Where all activity penalties were summed, an outermost TimeDistributed was no exception."""
    spared = () if origin.has(changes.ACTIVITY_PENALTY_IS_AVERAGED) else model.layers
    return any(
        on_activity(layer)
        for layer in model.walk()
        if layer.kind == "Bidirectional" or (layer.kind == "TimeDistributed" and layer not in spared)
    )


def shared(model: Model) -> list[Layer]:
    """The layers that several models or wrappers hold."""
    return [layer for layer in model.walk() if layer.shared_id is not None]


def reached_twice(outermost: Model) -> bool:
    """Whether a penalty lies in a model or a wrapper that runs twice: calling one model calls those in it again."""
    if any(on_weights(layer) or on_activity(layer) for layer in shared(outermost)):
        return True
    for model in outermost.models():
        calls = Counter(call.layer for call in graph_of(model).calls if on_weights(call.layer))
        for layer, count in calls.items():
            is_nested, holds_a_model = model is not outermost, any(layer.models())
            if (holds_a_model and is_nested) or (count > 1 and (layer.children or is_nested)):
                return True
    return False
