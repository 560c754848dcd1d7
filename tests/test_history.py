"""Each entry in the table of history is pinned by the real stacks, on both sides. This needs no framework.

Observations, from the stacks right next to each boundary, pin when a behaviour held.
Recordings that the entry decides, from a release with it and from one without, pin how we compute it.
"""

import functools
import json
import re
from unittest import mock

import pytest

from legacy_opt.files import changes, old_faults
from legacy_opt.files.concerns.touching import touches
from legacy_opt.files.concerns.traits import Traits
from legacy_opt.files.origin import Origin
from legacy_opt.files.reader import open_source
from legacy_opt.files.supplied import NOTHING
from migration.rules.plan import make_plan
from tests.recording.boundaries import ENTRIES, origin_of, stacks_by_entry
from tests.support.cases import DATA, Case

OBSERVED = json.loads((DATA / "observations.json").read_text())
RECORDED = {
    "TF2_FUNCTIONS": "tf21-changed-functions tf114-changed-functions",
    "SWITCH_BROADCASTS": "tf21-changed-functions tf114-changed-functions",
    "BATCH_DOT_CONTRACTS": "tf210-sampling tf115-dot-4d k224-dot-4d",
    "STANDARDIZATION_KEEPS_DTYPE": "tf21-whole-numbers k224-whole-numbers tf114-changed-functions",
    "ACCURACY_LOOKS_BEHIND_SIGMOID": "k224-theano-saturated-sigmoids k224-saturated-sigmoids",
    "L2_NORMALIZE_HAS_HIGH_FLOOR": "k224-theano-tiny-norms k224-tiny-norms",
    "TIED_MAXIMA_EACH_GET_THE_GRADIENT": "k224-tied-maxima k224-theano-tied-maxima",
    "AVERAGE_COUNTS_PADDING": "k208-theano-placed-windows k224-theano-placed-windows",
    "SHARED_PENALTIES_REPEAT": "tf112-penalty-in-two-holders tf21-penalty-in-two-holders tf22-penalty-in-two-holders",
    "DICTIONARIES_GO_BY_NAME": "tf20-nested-on-a-dictionary tf21-nested-on-a-dictionary",
    "MODELS_CONFORM_INPUTS": "tf21-nested-with-an-axis-too-many tf22-nested-with-an-axis-too-many",
    "HALF_PIXEL_UPSAMPLING": "tf115-k-resize-bilinear k224-upsampling-bilinear",
    "SEPARABLE_CONV_DILATES": "k220-characters-and-dilation k208-characters-and-dilation",
    "TRANSPOSED_CONV_DILATES": "tf113-last-output-and-dilation tf112-last-output-and-dilation",
    "MASKED_STEPS_REPEAT_OUTPUT": "k225-masked-start k224-masked-start",
    "KEPT_STATE_OVERRIDES_GIVEN": "tf22-kept-state k224-kept-state",
    "TIME_DISTRIBUTED_TAKES_MASK": "k220-characters-and-dilation k208-characters-and-dilation",
    "BIDIRECTIONAL_ZEROES_LAST_OUTPUT": "tf113-last-output-and-dilation tf112-last-output-and-dilation",
    "BIDIRECTIONAL_ZEROES_MASKED_STEPS": "tf113-masked-tagger k231-bidirectional-masked",
    "CUDNN_PATH_CARRIES_OUTPUTS": "tf21-masked-tagger tf22-masked-tagger",
    "SOFTMAX_TAKES_MASK": "tf210-attention-on-padding tf23-masked-softmax-h5",
    "ATTENTION_TAKES_MASK": "tf210-attention-on-padding tf24-masked-attention",
    "BATCH_STATISTICS_TAKE_MASK": "tf215-masked-batchnorm tf24-masked-batchnorm",
    "FROZEN_BATCHNORM_INFERS": "tf20-nadam-activity tf113-frozen-batchnorm",
    "FROZEN_BATCHNORM_UPDATES": "k212-nadam-activity k224-frozen-base",
    "STATISTICS_ARE_DEBIASED": "k213-moving-statistics k212-moving-statistics k231-tf21-moving-statistics",
    "FUSED_VARIANCE_IS_STORED": "k213-moving-statistics k212-moving-statistics",
    "VARIANCE_IS_CORRECTED": "k224-moving-statistics k213-moving-statistics",
    "FUSED_KERNEL_RAISES_EPSILON": "k224-tiny-epsilon tf21-tiny-epsilon tf215-tiny-epsilon",
    "VOLUMES_ARE_FUSED": "tf25-statistics-of-volumes tf26-statistics-of-volumes",
    "BATCHNORM_IS_NEVER_FUSED": "k231-tf21-moving-statistics k224-tiny-epsilon",
    "RELU_PASSES_MASK": "tf215-masks-through-plain-layers tf24-masks-through-plain-layers",
    "UNCHANGED_TENSORS_KEEP_MASKS": "tf21-masks-through-plain-layers k224-masks-through-plain-layers",
    "NORMALIZATION_DIVIDES_BY_VARIANCE": "tf20-early-normalization tf24-normalization-adapted",
    "INVERSION_ADDS_THE_MEAN_FIRST": "tf210-inverted-normalizations tf211-inverted-normalizations",
    "HASHING_SAVES_UNUSED_SALT": "tf25-hashing tf26-hashing",
    "BINS_INCLUDE_UPPER_BOUNDARY": "tf24-values-on-boundaries tf210-values-on-boundaries",
    "RANDOM_CROP_CROPS_FIRST": "tf210-crop-and-contrast tf24-crop-and-contrast",
    "RANDOM_CONTRAST_CLIPS": "tf210-crop-and-contrast tf24-crop-and-contrast",
    "CONTRASTS_EACH_IMAGE": "tf210-crop-and-contrast tf24-crop-and-contrast",
    "CROPS_EACH_IMAGE": "tf210-crop-and-contrast tf24-crop-and-contrast",
    "ACTIVITY_PENALTY_IS_AVERAGED": "tf113-activity tf14-activity k231-activity-regularizer",
    "CROSSENTROPY_LOOKS_FOR_LOGITS": "tf21-control-ce k224-saturated-crossentropy",
    "ACTIVATIONS_KEEP_LOGITS": "tf24-saturated-steps tf23-softmax-from-logits",
    "SOFTMAX_LAYER_IS_ONE_OPERATION": "k231-softmax-layer-on-steps tf115-softmax-layer-on-steps",
    "SOFTMAX_LAYER_KEEPS_LOGITS": "tf214-losses-after-layers tf210-losses-after-layers",
    "LAST_OPERATION_OVERRIDES_FROM_LOGITS": "tf210-losses-after-layers tf29-losses-after-layers",
    "SMOOTHS_OVER_SECOND_AXIS": "tf22-losses-after-layers tf29-losses-after-layers",
    "SMOOTHS_ALONG_GIVEN_AXIS": "tf214-losses-after-layers tf210-losses-after-layers",
    "HUBER_IS_AVERAGED": "tf22-losses-after-layers tf21-losses-after-layers",
    "HINGE_CONVERTS_LABELS": "k231-hinge-on-zeros k224-hinge-on-zeros",
    "COSINE_IS_AVERAGED": "k208-cosine-proximity k224-cosine-proximity",
    "COSINE_IS_POSITIVE": "tf115-cosine-proximity k224-cosine-proximity",
    "MASKED_LOSS_COUNTS_ALL_STEPS": "tf210-masked-tagger tf215-masked-tagger k231-masked-loss k224-masked-tagger",
    "ZERO_WEIGHTS_DO_NOT_COUNT": "k224-logged-weights k231-logged-weights",
    "LOSS_IS_DIVIDED_BY_WEIGHTS": "tf113-logged-weights tf21-logged-weights",
    "WEIGHTED_MEANS_SUM_OVER_STEPS": "k231-logged-weighted-pixels tf115-logged-weighted-pixels",
    "IMAGE_LOSSES_SUM_OVER_SAMPLES": "tf112-loss-of-images tf114-loss-of-images",
    "FIRST_LOSS_CLASSES": "tf113-logged-temporal-weights k224-logged-temporal-weights",
    "METRICS_ARE_BATCH_AVERAGES": "k224-logged-weights k231-logged-weights",
    "OUTPUT_LOSSES_IGNORE_BATCH_SIZES": "tf21-logged-two-heads tf210-logged-two-heads",
    "BINARY_ACCURACY_ROUNDS": "k224-logged-regression tf113-logged-regression",
    "ACCURACY_FOLLOWS_TARGETS": "tf22-logged-weights tf21-logged-weights",
    "COSINE_METRIC_IS_POSITIVE": "k231-logged-weights k224-logged-weights",
    "LOGS_NAME_FUNCTIONS": "k224-logged-regression k231-logged-regression tf21-logged-regression",
    "LOGS_KEEP_CLASS_NAMES": "tf21-logged-classes-and-losses tf22-logged-classes-and-losses",
    "LOGS_MARK_WEIGHTED_REPEATS": "tf22-logged-weights tf21-logged-weights",
    "CLIPNORM_IS_PER_TENSOR": "tf112-clipped-tensors tf14-global-clipnorm",
    "CLIP_BY_NORM_KEEPS_ROWS": "tf113-clipped-table tf112-clipped-table",
    "CLIP_BY_VALUE_KEEPS_ROWS": "k224-clipped-table tf113-clipped-table",
    "IGNORES_CLIPPING": "tf21-sgd-clipnorm tf22-rmsprop-clip",
    "CLIPS_IF_COMPILED_FOR_WEIGHTS": "tf20-clipping-beside-weighted-metrics tf21-clipping-beside-weighted-metrics",
    "CROSSENTROPY_LOOKS_THROUGH_COPIES": "tf22-dropout-after-softmax tf23-dropout-after-softmax",
    "ACCURACY_IGNORES_LOSS_CLASSES": "tf113-logged-loss-class tf114-logged-loss-class",
    "PLAIN_METRICS_IGNORE_MASKS": "tf22-logged-masked-metrics tf23-logged-masked-metrics",
    "NESTED_MODELS_DROP_MASKS": "tf113-masks-after-models tf114-masks-after-models",
    "IDLE_LAYERS_DROP_MASKS": "tf113-masks-after-models tf114-masks-after-models",
    "BACKWARD_PENALTIES_ARE_LOST": "k208-penalized-halves k216-penalized-halves k220-penalized-halves",
    "METRICS_TAKE_NEAREST_THRESHOLD": "k231-logged-targets tf22-logged-targets tf23-logged-targets",
    "WEIGHTS_HIDE_LOGITS": "tf20-sure-beside-weighted-metrics tf21-sure-beside-weighted-metrics",
    "ADDONS_GROUPS_RUNS_OF_VALUES": "tf20-bare-addons-layers tf210-addons-layers",
    "TRIPLETS_SQUARE_L2": "tf22-tfa010-default-triplets tf22-default-triplets",
    "SPARSE_CROSSENTROPY_SCALES_FIRST": "k224-theano-unscaled-classes k224-unscaled-classes",
    "NESTED_ACTIVITY_PENALTIES_ARE_LOST": "k122-nested-activity k216-nested-activity",
    "FTRL_SCALES_ITS_SLOT": "tf23-shrinking-ftrl tf25-shrinking-ftrl tf26-shrinking-ftrl",
    "DISTRIBUTED_STATISTICS_STAND_STILL": "k206-distributed-statistics k208-distributed-statistics",
    "DISTRIBUTED_MODELS_LOSE_UPDATES": "tf112-distributed-model-statistics tf22-distributed-model-statistics",
    "WRAPPED_MODELS_HIDE_THE_PHASE": "k224-dropout-in-a-wrapped-model tf113-dropout-in-a-wrapped-model",
    "STACKED_CELLS_HIDE_THE_PHASE": "k224-dropout-in-a-first-cell k231-dropout-in-a-first-cell",
    "DEFERRED_MODELS_HIDE_THE_PHASE": "tf112-dropout-without-an-input-shape k224-dropout-without-an-input-shape",
    "FROZEN_MODELS_UPDATE_STATISTICS": "tf113-statistics-in-a-frozen-base k224-statistics-in-a-frozen-base",
    "DEEP_MODELS_LOSE_UPDATES": "tf19-twice-nested-statistics tf112-twice-nested-statistics",
    "ONLY_IMPLEMENTATION_0_DROPS_INPUTS": "k202-dropped-inputs k203-dropped-inputs",
    "VARIANCE_KEEPS_EPSILON": "k224-large-epsilon k224-theano-large-epsilon",
    "RECURRENT_DROPOUT_TAKES_THE_OTHER_RATE": "k212-dropped-state k213-dropped-state",
    "CLIPS_VALUES_FIRST": "tf24-sgd-clipnorm-clipvalue tf23-clip-order",
}
"""For each entry that concerns models, cases from both sides. `test_recordings.py` holds both engines to them."""
ONLY_IN_LEGACY_OPT = (
    "STATISTICS_ARE_DEBIASED",
    "FUSED_VARIANCE_IS_STORED",
    "VARIANCE_IS_CORRECTED",
    "VARIANCE_KEEPS_EPSILON",
)
"""These decide no conversion, which follows Keras 3 and has a note. Their cases must be models that they touch."""
ONLY_OBSERVED = {
    "LOSES_INTERPOLATION": "The file lacks what the model did, so it gets a gap and no numbers.",
    "LOSES_INVERSION": "Likewise.",
    "SIGMOID_GATES": "Configs hold the activation, so only custom code takes the default. test_sublayers.py has that.",
    "APPLY_GRADIENTS_CLIPS": "Only the user's code calls it. tf23-own-step and tf25-own-step have both sides.",
    "RNN_DROPOUT_IS_DRAWN_ONCE": "It shapes random noise, which no recording can hold.",
    "RECURRENT_KERNEL_TAKES_W_PENALTY": "Only Keras 1 has these keys, and one stack. k122-recurrent-penalties has it.",
    "GROUP_STATISTICS_TAKE_MASK": "With it, a mask of the usual shape is an error. tf213-masked-groups lacks it.",
}


def opened(name):
    case = Case(name)
    options = {key: value for key, value in (case.arguments | case.told).items() if key != "code"}
    return open_source(case.source, **options)


@functools.cache
def outcome(name, flipped=None):
    """The origin of a case, and what its conversion would build and note if every release lied about `flipped`."""
    has = Origin.has
    with (
        mock.patch.object(Origin, "has", lambda origin, change: has(origin, change) != (change is flipped)),
        opened(name) as source,
    ):
        plan = make_plan(source)
        found = plan.model, plan.training, list(plan.findings.rules), plan.findings.notes
        return source.origin, re.sub(r" at 0x\w+", "", repr(found))


def matters_to(entry, name):
    if entry not in ONLY_IN_LEGACY_OPT:
        return outcome(name)[1] != outcome(name, ENTRIES[entry])[1]
    with opened(name) as source:
        return touches(ENTRIES[entry], Traits(source, NOTHING)) and "statistics" in Case(name).spec


@pytest.mark.parametrize("entry", ENTRIES)
def test_the_stacks_next_to_each_boundary_answered_as_the_table_says(entry):
    """If a stack is missing, write the entry's function in `observations`, and record them again."""
    wanted = {stack: origin_of(stack).has(ENTRIES[entry]) for stack in stacks_by_entry()[entry]}
    assert set(wanted.values()) == {True, False}
    assert OBSERVED.get(entry) == wanted


def test_each_entry_that_concerns_models_has_recordings_or_a_reason():
    for_models = {name for name, change in ENTRIES.items() if change.concerns is not changes.NO_MODEL}
    reported = [name for name, change in ENTRIES.items() if change in old_faults.NOT_REPEATED]
    assert sorted([*ONLY_OBSERVED, *{*RECORDED, *reported}]) == sorted(for_models)


@pytest.mark.parametrize("entry", RECORDED)
def test_an_entry_decides_recordings_on_both_sides(entry):
    names = RECORDED[entry].split()
    assert [name for name in names if not matters_to(entry, name)] == []
    assert {outcome(name)[0].has(ENTRIES[entry]) for name in names} == {True, False}
