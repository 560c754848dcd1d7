"""Rules for layers whose numbers would silently change in Keras 3."""

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.config.catalog import Part
from legacy_opt.files.config.layers import Family, names_in
from migration.rules.draft import Draft, Rule
from migration.rules.recipe import COMPAT, Function, ModelRecipe, Recipe, named_in

_SMALLEST_FUSED_EPSILON = 1.001e-5
"""From here on, Keras 2 gave LayerNormalization to a kernel that centres first, as Keras 3 does."""


def _hard_sigmoid(draft: Draft) -> bool:
    keys = [
        key
        for key, value in draft.config.items()
        if catalog.part_of(key) is Part.ACTIVATION and value == "hard_sigmoid"
    ]
    draft.config.update({key: Function(COMPAT, "hard_sigmoid") for key in keys})
    return bool(keys)


def _corner_sampling(draft: Draft) -> bool:
    is_old = not draft.origin.has(changes.HALF_PIXEL_UPSAMPLING)
    return is_old and draft.config.get("interpolation") == "bilinear" and draft.become(COMPAT, "CornerUpSampling2D")


def _merged_masks(draft: Draft) -> bool:
    if not draft.masked:
        return False
    if draft.kind == "Concatenate":
        return draft.become(COMPAT, "MaskedConcatenate")
    return draft.become(COMPAT, "MaskedMerge", mode=draft.kind.lower())


def _bidirectional_mask(draft: Draft) -> bool:
    return bool(
        draft.masked
        and draft.config["layer"].config.get("return_sequences")
        and draft.become(COMPAT, "MaskedBidirectional")
    )


def _carried_outputs(draft: Draft) -> bool:
    """In TensorFlow 2.0 and 2.1, the code path for layers that cuDNN could run forgot to zero."""
    inner, origin = draft.config["layer"], draft.origin
    usual = {
        "activation": "tanh",
        "recurrent_activation": "sigmoid",
        "recurrent_dropout": 0,
        "unroll": False,
        "use_bias": True,
        "reset_after": True,
    }
    fits_cudnn = inner.name in ("LSTM", "GRU") and all(
        inner.config.get(key, value) == value for key, value in usual.items()
    )
    carries = not origin.has(changes.BIDIRECTIONAL_ZEROES_MASKED_STEPS) or (
        fits_cudnn and origin.has(changes.CUDNN_PATH_CARRIES_OUTPUTS)
    )
    return draft.name == "MaskedBidirectional" and carries and draft.become(COMPAT, draft.name, carry_outputs=True)


def _softmax_ignores_mask(draft: Draft) -> bool:
    return (
        draft.masked and not draft.origin.has(changes.SOFTMAX_TAKES_MASK) and draft.become(COMPAT, "MaskBlindSoftmax")
    )


def _attention_ignores_mask(draft: Draft) -> bool:
    is_old = not draft.origin.has(changes.ATTENTION_TAKES_MASK)
    return draft.masked and is_old and draft.become(COMPAT, "MaskBlindMultiHeadAttention")


def _attention_keeps_masks(draft: Draft) -> bool:
    return draft.masked and draft.module != COMPAT and draft.become(COMPAT, "MaskKeepingMultiHeadAttention")


def _nearest_is_assumed(draft: Draft) -> bool:
    if "interpolation" not in draft.config and draft.origin.has(changes.LOSES_INTERPOLATION):
        draft.findings.note(
            "This tf.keras did not save UpSampling2D's interpolation. It is taken to be nearest, "
            "as that release took it on loading."
        )
    return False


def _folded_time(draft: Draft) -> bool:
    """The stock wrapper is exact only around a plain layer whose steps do not affect each other."""
    inner = draft.config["layer"]
    is_plain = not isinstance(inner, ModelRecipe) and all(
        part.is_stock
        and part.name not in ("Embedding", "Masking", "ActivityRegularization", "BatchNormalization")
        and not (isinstance(part, Recipe) and part.config.get("activity_regularizer"))
        and not (isinstance(part, Recipe) and isinstance(part.config.get("layer"), ModelRecipe))
        for part in named_in(inner)
    )
    return (draft.masked or not is_plain) and draft.become(COMPAT, "TimeDistributed")


def _statistics_ignore_mask(draft: Draft) -> bool:
    return (
        draft.masked
        and not draft.origin.has(changes.BATCH_STATISTICS_TAKE_MASK)
        and draft.become(COMPAT, "BatchNormalization")
    )


def _frozen_uses_batch(draft: Draft) -> bool:
    if draft.origin.has(changes.FROZEN_BATCHNORM_INFERS) or draft.config.get("trainable", True):
        return False
    if not draft.trains:
        draft.findings.note(
            "In training, frozen BatchNormalization layers now use their moving statistics; they used the batch's."
        )
        return False
    return draft.become(COMPAT, "BatchNormalization", frozen_uses_batch=True)


def _moving_statistics(draft: Draft) -> bool:
    if draft.trains and draft.config.get("trainable", True):
        draft.findings.note(
            "BatchNormalization stays the stock layer. Old releases updated its moving statistics by slightly "
            "different rules, so those can drift as training goes on; trainable weights do not."
        )
    return False


def _rounded_offset(draft: Draft) -> bool:
    """Over several features, the order of the operations matters no more than any other rounding."""
    was_fused = draft.config.get("epsilon", 1e-3) >= _SMALLEST_FUSED_EPSILON
    return draft.sizes.get("beta") == 1 and not was_fused and draft.become(COMPAT, "FoldedLayerNormalization")


def _summed_activity(draft: Draft) -> bool:
    if draft.origin.has(changes.ACTIVITY_PENALTY_IS_AVERAGED):
        return False
    if draft.kind == "ActivityRegularization":
        penalty = Recipe("keras.regularizers", "L1L2", {key: draft.config.pop(key, 0.0) for key in ("l1", "l2")})
        draft.become("keras.layers", "Activation", activation="linear", activity_regularizer=penalty)
    if not draft.config.get("activity_regularizer"):
        return False
    draft.config["activity_regularizer"] = Recipe(
        COMPAT, "SumOverBatch", {"regularizer": draft.config["activity_regularizer"]}
    )
    return True


RULES = (
    Rule("hard-sigmoid", None, _hard_sigmoid, "hard_sigmoid keeps its slope of 0.2; Keras 3's is 1/6"),
    Rule(
        "corner-sampling",
        ["UpSampling2D"],
        _corner_sampling,
        "bilinear upsampling keeps TensorFlow 1's sampling points",
    ),
    Rule("merged-masks", names_in(Family.MERGE), _merged_masks, "a step stays masked if any input masks it"),
    Rule("nearest-is-assumed", ["UpSampling2D"], _nearest_is_assumed),
    Rule(
        "bidirectional-mask",
        ["Bidirectional"],
        _bidirectional_mask,
        "the mask goes on with the sequences; Keras 3 drops it",
    ),
    Rule(
        "carried-outputs",
        ["Bidirectional"],
        _carried_outputs,
        "masked steps repeat the last output; Keras 3 zeroes them",
    ),
    Rule("softmax-ignores-mask", ["Softmax"], _softmax_ignores_mask, "Softmax did not apply masks"),
    Rule(
        "attention-ignores-mask",
        ["MultiHeadAttention"],
        _attention_ignores_mask,
        "MultiHeadAttention did not apply masks",
    ),
    Rule(
        "attention-keeps-masks",
        ["MultiHeadAttention"],
        _attention_keeps_masks,
        "its inputs keep their masks for other layers; Keras 3 removes them",
    ),
    Rule(
        "folded-time",
        ["TimeDistributed"],
        _folded_time,
        "all steps go through the inner layer as one batch, and masks go on",
    ),
    Rule(
        "statistics-ignore-mask",
        ["BatchNormalization"],
        _statistics_ignore_mask,
        "batch statistics include masked steps",
        training_only=True,
    ),
    Rule(
        "frozen-uses-batch",
        ["BatchNormalization"],
        _frozen_uses_batch,
        "a frozen BatchNormalization trains on batch statistics",
        training_only=True,
    ),
    Rule("moving-statistics", ["BatchNormalization"], _moving_statistics),
    Rule(
        "rounded-offset",
        ["LayerNormalization"],
        _rounded_offset,
        "over one feature, the output is beta, rounded more coarsely the larger the input; Keras 3 does not round it",
    ),
    Rule(
        "summed-activity",
        None,
        _summed_activity,
        "activity penalties sum over the batch; Keras 3 averages",
        training_only=True,
    ),
)
