"""Which models the changes to TensorFlow Addons touch."""

from legacy_opt.files import changes
from legacy_opt.files.concerns.traits import Conditions, Traits
from legacy_opt.files.config.early_addons_layers import GROUPED


def _steps_a_table_with_novograd(traits: Traits) -> bool:
    spec = traits.source.optimizer
    return spec is not None and spec.core.name == "Addons>NovoGrad" and traits.trains_a_table


def _has_euclidean_triplets(traits: Traits) -> bool:
    objectives = *filter(None, traits.compiled.losses), *traits.compiled.all_metrics
    return any(each.triplet_distance not in (None, "angular") for each in objectives)


def _weighs_an_f_score(traits: Traits) -> bool:
    return any(metric.name in changes.F_SCORES for metrics in traits.compiled.weighted_metrics for metric in metrics)


def _normalizes_instances_from_the_end(traits: Traits) -> bool:
    """A GroupNormalization took the same path if each group had one channel."""
    channels = {weight.layer: weight.parts[0].size for weight in traits.source.weights}
    for layer in traits.source.model.walk():
        if layer.kind in GROUPED and layer.settings.get("axis", -1) < -1:
            groups = layer.settings.get("groups", -1)
            if groups in (-1, channels.get(layer.name, groups)):
                return True
    return False


CONDITIONS: Conditions = {
    changes.TRIPLETS_SQUARE_L2: _has_euclidean_triplets,
    changes.NOVOGRAD_MIXES_UP_ROWS: _steps_a_table_with_novograd,
    changes.F_SCORES_IGNORE_WEIGHTS: _weighs_an_f_score,
    changes.INSTANCES_MISS_THEIR_AXIS: _normalizes_instances_from_the_end,
}
