"""Which models the changes to optimizers and their clipping touch."""

from collections import Counter

from legacy_opt.files import changes
from legacy_opt.files.concerns.traits import Conditions, Traits
from legacy_opt.files.training.optimizers import Generation


def _clips_at_zero(traits: Traits) -> bool:
    chain = traits.source.optimizer.chain if traits.source.optimizer else []
    settings = [part.settings for part in chain if part.generation is Generation.GET_UPDATES]
    return any(found.get(key) == 0 for found in settings for key in ("clipnorm", "clipvalue"))


def _has_experimental_adamw(traits: Traits) -> bool:
    chain = traits.source.optimizer.chain if traits.source.optimizer else []
    return any(part.generation is Generation.KERAS_211 and part.name == "AdamW" for part in chain)


def _clips_each_norm_of_a_table(traits: Traits) -> bool:
    is_per_tensor = traits.source.origin.has(changes.CLIPNORM_IS_PER_TENSOR)
    return is_per_tensor and traits.trains_a_table and traits.optimizer_sets(Generation.GET_UPDATES, "clipnorm")


def _clips_rows_of_a_penalized_table(traits: Traits) -> bool:
    origin, chain = traits.source.origin, traits.source.optimizer.chain if traits.source.optimizer else []
    keeps_rows = {"clipnorm": changes.CLIPNORM_IS_PER_TENSOR, "clipvalue": changes.CLIP_BY_VALUE_KEEPS_ROWS}
    clips = any(part.settings.get(limit) and origin.has(keeps_rows[limit]) for part in chain for limit in keeps_rows)
    return clips and any(weight.is_table and weight.penalized for weight in traits.source.trained)


def _applies_gradients_to_shared_weights(traits: Traits) -> bool:
    source = traits.source
    if source.optimizer is None or source.optimizer.generation is Generation.GET_UPDATES:
        return False
    holders = Counter(source.listed_weights)
    return any(holders[weight] > 1 for weight in source.trained)


def _ignores_clipping(traits: Traits) -> bool:
    chain = traits.source.optimizer.chain if traits.source.optimizer else []
    return any(part.limits for part in chain)


def _may_clip_by_hand(traits: Traits) -> bool:
    specs = [traits.source.optimizer, *(further.spec for further in traits.source.further.values())]
    return any(spec and spec.limits and spec.applied_by_hand is not False for spec in specs)


CONDITIONS: Conditions = {
    changes.ADAMW_KEEPS_ONLY_THE_DECAY: _has_experimental_adamw,
    changes.FTRL_SCALES_ITS_SLOT: lambda traits: traits.optimizer_sets(
        Generation.V2, "l2_shrinkage_regularization_strength"
    ),
    changes.CLIPNORM_IS_PER_TENSOR: lambda traits: traits.optimizer_sets(Generation.GET_UPDATES, "clipnorm"),
    changes.LIMITS_OF_ZERO_CLIP_ALL: _clips_at_zero,
    changes.CLIP_BY_NORM_KEEPS_ROWS: _clips_each_norm_of_a_table,
    changes.CLIP_BY_VALUE_KEEPS_ROWS: lambda traits: (
        traits.trains_a_table and traits.optimizer_sets(Generation.GET_UPDATES, "clipvalue")
    ),
    changes.PENALTIES_ARE_CLIPPED_APART: _clips_rows_of_a_penalized_table,
    changes.SHARED_WEIGHTS_STEP_TWICE: _applies_gradients_to_shared_weights,
    changes.IGNORES_CLIPPING: _ignores_clipping,
    changes.CLIPS_IF_COMPILED_FOR_WEIGHTS: lambda traits: _ignores_clipping(traits) and traits.is_compiled_for_weights,
    changes.APPLY_GRADIENTS_CLIPS: _may_clip_by_hand,
    changes.CLIPS_VALUES_FIRST: lambda traits: traits.optimizer_sets(Generation.V2, "clipnorm", "clipvalue"),
}
