"""Which models the changes to the penalties of regularizers touch."""

from legacy_opt.files import changes
from legacy_opt.files.concerns.traits import Conditions, Traits
from legacy_opt.files.config import catalog, penalties


def _shows_a_second_run(traits: Traits) -> bool:
    model = traits.source.model
    has_several = sum(layer.kind == "InputLayer" for layer in model.layers) > 1
    return has_several and (
        penalties.on_weights(model) or penalties.on_activity(model) or any(layer.ends_masks for layer in model.layers)
    )


CONDITIONS: Conditions = {
    changes.ACTIVITY_PENALTY_IS_AVERAGED: lambda traits: penalties.on_activity(traits.source.model),
    changes.NESTED_ACTIVITY_PENALTIES_MISS: lambda traits: penalties.on_nested_activity(traits.source.model),
    changes.NESTED_ACTIVITY_PENALTIES_ARE_LOST: lambda traits: penalties.on_nested_activity(traits.source.model),
    changes.ORTHOGONAL_PENALTY_IS_SIGNED: lambda traits: any(
        key.endswith("regularizer") and catalog.object_name(value) == "OrthogonalRegularizer"
        for layer in traits.source.model.walk()
        for key, value in layer.settings.items()
    ),
    changes.SEVERAL_INPUTS_REPEAT_THE_MODEL: _shows_a_second_run,
    changes.BIDIRECTIONAL_LOSES_ACTIVITY: lambda traits: any(
        map(penalties.on_activity, traits.layers_of("Bidirectional"))
    ),
    changes.NESTED_WEIGHT_PENALTIES_DOUBLE: lambda traits: penalties.on_nested_weights(traits.source.model),
    changes.DISTRIBUTED_ACTIVITY_IS_LOST: lambda traits: any(
        map(penalties.on_activity, traits.layers_of("TimeDistributed"))
    ),
    changes.DEFERRED_MODELS_LOSE_ACTIVITY: lambda traits: penalties.on_deferred_activity(traits.source.model),
    changes.DEEP_MODELS_LOSE_ACTIVITY: lambda traits: any(
        map(penalties.on_activity, traits.source.model.twice_nested())
    ),
    changes.DEEP_SEQUENTIALS_LOSE_ACTIVITY: lambda traits: any(
        inner.is_sequential and penalties.on_activity(inner)
        for nested in traits.source.model.twice_nested()
        for inner in nested.models()
    ),
    changes.NESTED_PENALTIES_REPEAT: lambda traits: penalties.reached_twice(traits.source.model),
    changes.SHARED_PENALTIES_REPEAT: lambda traits: any(
        map(penalties.on_weights, penalties.shared(traits.source.model))
    ),
    changes.SHARED_ACTIVITY_REPEATS: lambda traits: any(
        map(penalties.on_activity, penalties.shared(traits.source.model))
    ),
    changes.DISTRIBUTED_MODELS_LOSE_ACTIVITY: lambda traits: penalties.on_distributed_activity(traits.source.model),
    changes.DISTRIBUTED_MODELS_AVERAGE_ACTIVITY: lambda traits: penalties.on_distributed_activity(traits.source.model),
    changes.BACKWARD_PENALTIES_ARE_LOST: lambda traits: any(
        map(penalties.on_weights, traits.layers_of("Bidirectional"))
    ),
    changes.RECURRENT_KERNEL_TAKES_W_PENALTY: lambda traits: any(
        map(penalties.on_weights, (*traits.layers_of("LSTM"), *traits.layers_of("GRU")))
    ),
    changes.WRAPPERS_MISCOUNT_ACTIVITY: lambda traits: penalties.on_wrapped_activity(
        traits.source.model, traits.source.origin
    ),
    changes.MERGED_ACTIVITY_IS_PENALIZED: lambda traits: any(
        layer.settings.get("merge_mode") in ("sum", "mul", "ave") and penalties.on_activity(layer)
        for layer in traits.layers_of("Bidirectional")
    ),
}
