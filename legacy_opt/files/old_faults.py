"""Rare mistakes of old releases that neither engine repeats. A model that one of them touched is never verified."""

from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.concerns.touching import touches
from legacy_opt.files.concerns.traits import Traits
from legacy_opt.files.config import phase_marks
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied

_IN_PREDICTIONS = (
    changes.STACKED_STATES_ARE_REVERSED,
    changes.STACKED_CELLS_GIVE_FIRST_STATE,
    changes.BIDIRECTIONAL_REVERSES_THE_BATCH,
    changes.BIDIRECTIONAL_HIDES_ITS_STATE,
    changes.BIDIRECTIONAL_IS_NEVER_RESET,
    changes.DEFERRED_MODELS_GET_NO_MASK,
    changes.DEFERRED_POOLING_IGNORES_MASKS,
    changes.WRAPPED_MODELS_IGNORE_TRAINING,
    changes.STACKED_CELLS_IGNORE_TRAINING,
    changes.FIXED_BATCHES_RUN_BY_STEPS,
    changes.FIXED_BATCHES_KEEP_OUTER_MASKS,
    changes.TRANSPOSED_CONV_3D_IS_PLAIN,
    changes.GRU_MIXES_UP_ITS_GATES,
    changes.BATCHNORM_TOLD_TO_INFER_DOES_NOT,
    changes.DIVISION_CUTS_TOWARDS_ZERO,
    changes.MEAN_OF_WHOLE_NUMBERS_IS_EXACT,
    changes.POOLING_IS_OFF_CENTRE,
    changes.REPEATS_JUMBLE_OPEN_AXES,
    changes.REVERSE_SKIPS_NEGATIVE_AXES,
    changes.EXTREMES_OF_NO_AXIS_TAKE_ALL,
    changes.ALIGNED_NEAREST_ROUNDS_DOWN,
    changes.LEAKY_RELU_TAKES_THE_LARGER,
    changes.OP_LAYERS_SAVE_ONE_VALUE,
    changes.INSTANCES_MISS_THEIR_AXIS,
)
_IN_TRAINING = (
    *phase_marks.WAYS_TO_HIDE,
    changes.BIDIRECTIONAL_LOSES_STATE_IN_TRAINING,
    changes.SEVERAL_INPUTS_REPEAT_THE_MODEL,
    changes.NESTED_WEIGHT_PENALTIES_DOUBLE,
    changes.DISTRIBUTED_ACTIVITY_IS_LOST,
    changes.DEFERRED_MODELS_LOSE_ACTIVITY,
    changes.DEEP_MODELS_LOSE_ACTIVITY,
    changes.DEEP_SEQUENTIALS_LOSE_ACTIVITY,
    changes.NESTED_PENALTIES_REPEAT,
    changes.SHARED_ACTIVITY_REPEATS,
    changes.DISTRIBUTED_MODELS_LOSE_ACTIVITY,
    changes.DISTRIBUTED_MODELS_AVERAGE_ACTIVITY,
    changes.WRAPPERS_MISCOUNT_ACTIVITY,
    changes.BIDIRECTIONAL_LOSES_ACTIVITY,
    changes.STATES_ARE_LOST_IN_TRAINING,
    changes.MERGED_ACTIVITY_IS_PENALIZED,
    changes.NESTED_ACTIVITY_PENALTIES_MISS,
    changes.ORTHOGONAL_PENALTY_IS_SIGNED,
    changes.PENALTIES_ARE_CLIPPED_APART,
    changes.LIMITS_OF_ZERO_CLIP_ALL,
    changes.SHARED_WEIGHTS_STEP_TWICE,
    changes.ADAMW_KEEPS_ONLY_THE_DECAY,
    changes.WEIGHTED_MEANS_HANG_ON_KNOWN_SIZES,
    changes.WEIGHTED_MEANS_SUM_OVER_ROWS,
    changes.WEIGHTED_MEANS_SUM_OVER_SAMPLES,
    changes.WEIGHTED_SUMS_AVERAGE_PIXELS,
    changes.IGNORED_CLASS_COUNTS,
    changes.LOSSES_SHIFT_TO_EARLIER_OUTPUTS,
    changes.AUC_LEAVES_OUT_NEGATIVE_VALUES,
    changes.SPECTRAL_NORM_IS_NEVER_APPLIED,
    changes.NOVOGRAD_MIXES_UP_ROWS,
    changes.F_SCORES_IGNORE_WEIGHTS,
)
NOT_REPEATED = (*_IN_PREDICTIONS, *_IN_TRAINING)


def find_faults(source: Source, supplied: Supplied) -> Iterator[Problem]:
    traits = Traits(source, supplied)
    for change in NOT_REPEATED:
        if source.origin.has(change) and touches(change, traits):
            yield Problem(
                f"The release that saved this file made a mistake that is not repeated here: {change.what}",
                "The model now computes what later releases did. Judge it on your own data.",
                training_only=change in _IN_TRAINING,
            )
