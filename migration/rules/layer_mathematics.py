"""Rules for layers whose numbers would silently change in Keras 3."""

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.config.catalog import Part
from legacy_opt.files.config.layers import PADDING_BEFORE, Family, names_in
from migration.rules import steepening
from migration.rules.draft import Draft, Rule
from migration.rules.layer_arguments import window_and_strides
from migration.rules.recipe import COMPAT, Function, ModelRecipe, Recipe, named_in

_SMALLEST_FUSED_EPSILON = 1.001e-5
"""From here on, Keras 2 gave LayerNormalization to a kernel that centres first, as Keras 3 does."""
_NEED_ONE_CALL = ("Embedding", "Masking", "ActivityRegularization", "BatchNormalization", "SpectralNormalization")
_TAKE_SEVERAL = (*names_in(Family.MERGE), "Dot", "Attention", "AdditiveAttention")


def _hard_sigmoid(draft: Draft) -> bool:
    keys = [
        key
        for key, value in draft.config.items()
        if catalog.part_of(key) is Part.ACTIVATION and value == "hard_sigmoid"
    ]
    if draft.stock and keys and steepening.can_steepen(draft, keys):
        steepening.steepen(draft)
        return False
    draft.config.update({key: Function(COMPAT, "hard_sigmoid") for key in keys})
    return bool(keys)


def _corner_sampling(draft: Draft) -> bool:
    is_old = not draft.origin.has(changes.HALF_PIXEL_UPSAMPLING)
    return is_old and draft.config.get("interpolation") == "bilinear" and draft.become(COMPAT, "CornerUpSampling2D")


def _matmul_dot(draft: Draft) -> bool:
    is_same = draft.has_few_axes or draft.origin.has(changes.BATCH_DOT_CONTRACTS)
    return not is_same and draft.become(COMPAT, "MatmulDot")


def _dilated_kernel(draft: Draft) -> bool:
    is_dilated = draft.config.get("dilation_rate", 1) not in (1, [1, 1])
    has_channels_first = draft.config.get("data_format") == "channels_first" and not draft.stock
    return (is_dilated or has_channels_first) and draft.become(COMPAT, "DilatedConv2DTranspose")


def _recurrent_noise(draft: Draft) -> bool:
    if draft.config.get("dropout") or draft.config.get("recurrent_dropout"):
        draft.findings.note(
            "Dropout in recurrent layers keeps its rates, but not its masks: releases differ in whether each gate "
            "draws its own. The noise can be stronger or weaker than it was."
        )
    return False


def _state_on_jax(draft: Draft) -> bool:
    if draft.config.get("stateful"):
        draft.findings.note(
            "On JAX, Keras 3 forgets the state of a stateful RNN after each batch of `predict`, `evaluate` and "
            "`fit`. Call the model directly there, or use TensorFlow or PyTorch."
        )
    return False


def _stacked_states(draft: Draft) -> bool:
    cells = [part.name for part in named_in(draft.config.get("cell"))]
    if draft.config.get("stateful") and "StackedRNNCells" in cells and "LSTMCell" in cells:
        draft.findings.note(
            "Keras 3's `reset_state()` fails on stacked LSTM cells. "
            "Assign zeros to each of `keras.tree.flatten(layer.states)` instead."
        )
    return False


def _folded_time(draft: Draft) -> bool:
    """The stock wrapper is exact only around a plain layer whose steps do not affect each other."""
    inner = draft.config["layer"]
    is_plain = not isinstance(inner, ModelRecipe) and all(
        part.is_stock
        and part.name not in _NEED_ONE_CALL
        and part.name not in _TAKE_SEVERAL
        and not (isinstance(part, Recipe) and part.config.get("activity_regularizer"))
        and not (isinstance(part, Recipe) and isinstance(part.config.get("layer"), ModelRecipe))
        for part in named_in(inner)
    )
    # Where the statistics ignored masks, the layer inside has our class by now.
    normalizes = any(part.is_stock and part.name == "BatchNormalization" for part in named_in(inner))
    is_told = draft.masked and normalizes and draft.origin.has(changes.BATCH_STATISTICS_TAKE_MASK)
    options = {"step_masks": True} if is_told else {}
    return (draft.masked or not is_plain) and draft.become(COMPAT, "TimeDistributed", **options)


def _no_inner_masks(draft: Draft) -> bool:
    parts = [part for part in named_in(draft.config["layer"]) if isinstance(part, Recipe)]
    makes = any(part.name == "Masking" or part.config.get("mask_zero") for part in parts)
    takes = draft.masked and any("stateful" in part.config or part.name == "GlobalAveragePooling1D" for part in parts)
    is_needed = (makes or takes) and not draft.origin.has(changes.TIME_DISTRIBUTED_TAKES_MASK)
    return is_needed and draft.become(COMPAT, "TimeDistributed", inner_masks=False)


def _statistics_ignore_mask(draft: Draft) -> bool:
    if not draft.masked:
        return False
    if draft.origin.has(changes.BATCH_STATISTICS_TAKE_MASK):
        # The fused kernel, which images and volumes got, went on ignoring it.
        is_unfused = any(map(draft.config.get, ("renorm", "synchronized"))) or draft.config.get("dtype") == "float64"
        if is_unfused or draft.config.get("axis") not in (3, 4):
            return False
        draft.findings.note(
            "On images, BatchNormalization ignored its mask unless it had `fused=False`, which no file shows. "
            "It is taken to have ignored it."
        )
    return draft.become(COMPAT, "BatchNormalization")


def _frozen_uses_batch(draft: Draft) -> bool:
    infers = draft.origin.has(changes.FROZEN_BATCHNORM_INFERS)  # But only by the layer's own flag.
    if (infers and not draft.frozen_by_holder) or draft.config.get("trainable", True):
        return False
    if not draft.trains:
        draft.findings.note(
            "In training, frozen BatchNormalization layers now use their moving statistics; they used the batch's."
        )
        return False
    is_updated = draft.origin.has(changes.FROZEN_BATCHNORM_UPDATES) or (
        draft.in_a_frozen_model and draft.origin.has(changes.FROZEN_MODELS_UPDATE_STATISTICS)
    )
    updates = {"frozen_updates": True} if infers or is_updated else {}
    return draft.become(COMPAT, "BatchNormalization", frozen_uses_batch=True, **updates)


def _moving_statistics(draft: Draft) -> bool:
    if draft.trains and (draft.config.get("trainable", True) or draft.config.get("frozen_updates")):
        draft.findings.note(
            "BatchNormalization follows Keras 3's rule. Old releases updated its moving statistics by slightly "
            "different rules, so those can drift as training goes on; trainable weights do not."
        )
    return False


def _rounded_offset(draft: Draft) -> bool:
    """Over several features, the order of the operations matters no more than any other rounding."""
    was_fused = draft.config.get("epsilon", 1e-3) >= _SMALLEST_FUSED_EPSILON
    return draft.sizes.get("beta") == 1 and not was_fused and draft.become(COMPAT, "FoldedLayerNormalization")


def _tied_maxima(draft: Draft) -> bool:
    if not (draft.trains and draft.origin.has(changes.TIED_MAXIMA_EACH_GET_THE_GRADIENT)):
        return False
    if draft.kind.startswith("Global"):
        draft.drop("keepdims")  # It came after Theano, and only today's classes write it.
        return draft.become(COMPAT, "TiedGlobalMaxPooling")
    sizes = window_and_strides(draft)
    if draft.config.get("padding") == "same":  # `shifted-pooling` has taken those whose windows are not centred.
        draft.config[PADDING_BEFORE] = [(size - 1) // 2 for size in sizes["pool_size"]]
    draft.drop("padding", "mode")
    return draft.become(COMPAT, "TiedMaxPooling", **sizes)


def _penalized_output(draft: Draft) -> bool:
    """Keras 3's SimpleRNN ignores the penalty, and its MultiHeadAttention puts it on each inner product."""
    if not draft.config.get("activity_regularizer"):
        return False
    own = "MaskedSimpleRNN" if draft.kind == "SimpleRNN" else "MaskKeepingMultiHeadAttention"
    return draft.module == COMPAT or draft.become(COMPAT, own)


RULES = (
    Rule("hard-sigmoid", None, _hard_sigmoid, "hard_sigmoid keeps its slope of 0.2; Keras 3's is 1/6"),
    Rule(
        "corner-sampling",
        ["UpSampling2D"],
        _corner_sampling,
        "bilinear upsampling keeps TensorFlow 1's sampling points",
    ),
    Rule("matmul-dot", ["Dot"], _matmul_dot, "above three axes, Dot takes all leading ones for the batch"),
    Rule(
        "dilated-kernel",
        ["Conv2DTranspose"],
        _dilated_kernel,
        "on a CPU, the stock layer takes no dilation or channels_first",
    ),
    Rule("recurrent-noise", names_in(Family.RECURRENT, Family.CELL) - {"SimpleRNN", "SimpleRNNCell"}, _recurrent_noise),
    Rule("state-on-jax", names_in(Family.RECURRENT), _state_on_jax),
    Rule("stacked-states", {"RNN"}, _stacked_states),
    Rule(
        "folded-time",
        ["TimeDistributed"],
        _folded_time,
        "all steps go through the inner layer as one batch, and masks go on",
    ),
    Rule("no-inner-masks", ["TimeDistributed"], _no_inner_masks, "no mask goes into the inner layer, or comes out"),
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
        "tied-maxima",
        [f"{kind}MaxPooling{rank}D" for kind in ("", "Global") for rank in "123"],
        _tied_maxima,
        "each of the values that tie for a maximum gets the whole gradient, as on Theano",
        training_only=True,
    ),
    Rule(
        "penalized-output",
        ["SimpleRNN", "MultiHeadAttention"],
        _penalized_output,
        "the activity penalty applies to the layer's output; Keras 3 leaves it out, or applies it inside",
        training_only=True,
    ),
)
