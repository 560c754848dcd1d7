"""Rules for arguments that Keras 3 renamed or dropped. The mathematics stays the same."""

from dataclasses import replace

import numpy as np

from legacy_opt.files import changes
from legacy_opt.files.config.layers import PADDING_BEFORE, Family, names_in
from migration.rules.draft import Draft, NotConvertibleError, Rule
from migration.rules.recipe import COMPAT

_DEPTHWISE = [f"{kind}Conv{rank}D" for kind in ("Depthwise", "Separable") for rank in "12"]
_CONVOLUTIONS_WITHOUT_GROUPS = (*_DEPTHWISE, *(f"Conv{rank}DTranspose" for rank in "123"))
_LOST_INTERPOLATIONS = ("gaussian", "mitchellcubic")
_LOOKUPS = names_in(Family.LOOKUP)


def _graph_arguments(draft: Draft) -> bool:
    """The Input holds the shape now; `dynamic` was about TF1 graphs."""
    return draft.drop("batch_input_shape", "dynamic", "input_length")


def _unused_kernel_arguments(draft: Draft) -> bool:
    if draft.config.pop("groups", 1) != 1:
        raise NotConvertibleError("has `groups`, which Keras 3 lacks for this class")
    if "Transpose" not in draft.kind:  # Inherited from Conv, and never read.
        draft.drop("kernel_initializer", "kernel_regularizer", "kernel_constraint")
    if draft.kind.startswith("Depthwise"):
        draft.drop("filters")
    return True


def _stride_with_dilation(draft: Draft) -> bool:
    if all(np.max(draft.config.get(key, 1)) > 1 for key in ("strides", "dilation_rate")):
        raise NotConvertibleError(
            "has both a stride and a dilation, which Keras no longer takes. TensorFlow then took its outputs from "
            "unevenly spaced places"
        )
    return False


def _padded_before(draft: Draft) -> bool:
    """`calls` puts a layer in front that pads."""
    is_causal = draft.kind == "SeparableConv1D" and draft.config.get("padding") == "causal"
    if not (draft.drop(PADDING_BEFORE) or is_causal):
        return False
    draft.config["padding"] = "valid"
    return True


def window_and_strides(pooling: Draft) -> dict[str, list[int]]:
    """Both settings, with a number for each axis."""
    window, rank = pooling.config.get("pool_size", 2), int(pooling.kind[-2])
    return {key: np.resize(pooling.config.get(key) or window, rank).tolist() for key in ("pool_size", "strides")}


def _shifted_pooling(draft: Draft) -> bool:
    if PADDING_BEFORE not in draft.config:
        return False
    draft.drop("padding")
    mode = "max" if "Max" in draft.kind else "average"
    return draft.become(COMPAT, "ShiftedPooling", mode=mode, **window_and_strides(draft))


def _rnn_arguments(draft: Draft) -> bool:
    """Dropout apart, `implementation` only grouped the same products differently. The planner handles `time_major`."""
    if draft.config.pop("num_constants", None):
        raise NotConvertibleError("takes `constants`, which Keras 3 dropped")
    if draft.masked and draft.config.get("time_major"):
        raise NotConvertibleError("is `time_major` and gets a mask, which Keras 3 would read by samples")
    drops_state = draft.config.get("implementation") == 2 and draft.config.get("recurrent_dropout")
    if drops_state and draft.kind in ("GRU", "GRUCell") and draft.origin.has(changes.RNN_DROPOUT_IS_DRAWN_ONCE):
        draft.findings.note(
            "With `implementation=2`, a GRU's recurrent dropout also hit the state that it carries from step to step. "
            "Now only the gates get that noise, so training is less noisy at the same rate."
        )
    if draft.kind.startswith("ConvLSTM"):
        draft.drop("unroll")
    return draft.drop("implementation", "time_major", "enable_caching_device")


def _opposite_direction(draft: Draft) -> bool:
    """Keras 3 makes the second layer go backwards even if the first does."""
    first = draft.config["layer"]
    if not first.config.get("go_backwards") or draft.config.get("backward_layer"):
        return False
    changed = {"go_backwards": False, "name": f"backward_{first.config.get('name')}"}
    draft.config["backward_layer"] = replace(first, config=first.config | changed)
    return True


def _one_axis(draft: Draft) -> bool:
    axis = draft.config.get("axis", -1)
    if isinstance(axis, list):
        if len(axis) != 1:
            raise NotConvertibleError("keeps statistics along several axes, and Keras 3 takes one")
        draft.config["axis"] = axis[0]
    if draft.config.pop("virtual_batch_size", None) or draft.config.pop("adjustment", None):
        raise NotConvertibleError("uses `virtual_batch_size` or `adjustment`, which Keras 3 dropped")
    return draft.drop("fused")


def _negative_slope(draft: Draft) -> bool:
    draft.config["negative_slope"] = draft.config.pop("alpha", 0.3)
    return True


def _beyond_range(draft: Draft) -> bool:
    if draft.kind == "GaussianNoise":
        stddev = draft.config["stddev"]
        return (isinstance(stddev, list) or stddev > 1) and draft.become(COMPAT, "StrongGaussianNoise")
    return draft.config["negative_slope"] < 0 and draft.become(COMPAT, "ReflectingReLU")


def _statistics_without_leading_axes(draft: Draft) -> bool:
    """A mean such as `x.mean(0, keepdims=True)` was broadcast. Keras 3 takes no more axes than it normalizes."""
    axis = draft.config.get("axis", -1)
    rank, changed = 0 if axis is None else np.size(axis), False
    for key in ("mean", "variance"):
        while isinstance(values := draft.config.get(key), list) and len(values) == 1 and np.ndim(values) > rank:
            draft.config[key], changed = values[0], True
    return changed


def _whole_turns(draft: Draft) -> bool:
    """A factor such as 30 was often meant as degrees. It is in turns, and whole ones give every angle."""
    factor = draft.config["factor"]
    lower, upper = factor if isinstance(factor, list) else (-factor, factor)
    if max(abs(lower), abs(upper)) <= 1:
        return False
    if upper == lower or (upper - lower) % 1:
        raise NotConvertibleError("turns by more than a circle, and Keras 3 takes a `factor` from -1 to 1")
    draft.config["factor"] = 0.5
    return True


def _thresholded_relu(draft: Draft) -> bool:
    return draft.become("keras.layers", "ReLU", threshold=draft.config.pop("theta", 1.0))


def _preprocessing(draft: Draft) -> bool:
    if draft.config.get("ragged"):
        raise NotConvertibleError("has ragged outputs, which Keras 3 models do not carry")
    if draft.kind == "CategoryEncoding" and draft.config.get("output_mode") == "tf_idf":
        raise NotConvertibleError("has the `tf-idf` mode, which moved to TextVectorization")
    if draft.kind == "Discretization" and draft.config.get("bin_boundaries") is None:
        raise NotConvertibleError("has no bin boundaries in the file")
    if draft.kind == "Discretization":
        draft.config["num_bins"] = None
    if draft.kind in _LOOKUPS and draft.config.get("output_mode", "int") in ("int", None):
        draft.drop("pad_to_max_tokens")
    if draft.kind == "StringLookup":
        draft.drop("vocabulary_dtype")
    return draft.drop("trainable", "dtype")


def _addons_groups(draft: Draft) -> bool:
    groups = -1 if "Instance" in draft.kind else draft.config["groups"]
    return draft.become("keras.layers", "GroupNormalization", groups=groups)


def _locally_connected(draft: Draft) -> bool:
    if draft.config.pop("implementation", 1) != 1 or draft.config.pop("padding", "valid") != "valid":
        raise NotConvertibleError("stores its kernel in the layout of `implementation` 2 or 3. Save it with 1")
    return draft.become(COMPAT, "LocallyConnected")


def _addons_filter_response(draft: Draft) -> bool:
    return draft.become(COMPAT, "FilterResponseNormalization")


def _sparse_embedding(draft: Draft) -> bool:
    if draft.config.pop("sparse", False):
        raise NotConvertibleError("returns sparse tensors, which Keras 3's Embedding cannot")
    return False


def _interpolation(draft: Draft) -> bool:
    if (method := draft.config.get("interpolation")) in _LOST_INTERPOLATIONS:
        raise NotConvertibleError(f"resizes by the method {method!r}, which Keras 3 dropped")
    return False


def _refuse_resizing_augmentation(draft: Draft) -> bool:
    raise NotConvertibleError(f"is a {draft.kind}, which Keras 3 dropped. Move it into the input pipeline")


_PREPROCESSING = (*_LOOKUPS, "CategoryEncoding", "Discretization", "Hashing", "HashedCrossing")
RULES = (
    Rule("graph-arguments", None, _graph_arguments),
    Rule("unused-kernel-arguments", _CONVOLUTIONS_WITHOUT_GROUPS, _unused_kernel_arguments),
    Rule("stride-with-dilation", _DEPTHWISE, _stride_with_dilation),
    Rule("pad-first", names_in(Family.CONVOLUTION), _padded_before, "the padding moved into a layer in front"),
    Rule(
        "shifted-pooling",
        [f"{kind}Pooling{rank}D" for kind in ("Max", "Average") for rank in "123"],
        _shifted_pooling,
        "the windows of `same` padding lie where Theano put them",
    ),
    Rule("rnn-arguments", names_in(Family.RECURRENT, Family.CELL), _rnn_arguments),
    Rule("opposite-direction", ["Bidirectional"], _opposite_direction),
    Rule("one-axis", ["BatchNormalization"], _one_axis),
    Rule("negative-slope", ["LeakyReLU"], _negative_slope),
    Rule("beyond-range", ["GaussianNoise", "LeakyReLU"], _beyond_range, "Keras 3's class refuses this value"),
    Rule("whole-turns", ["RandomRotation"], _whole_turns, "a factor of several turns became one, with the same angles"),
    Rule("statistics-without-leading-axes", ["Normalization"], _statistics_without_leading_axes),
    Rule("sparse-embedding", ["Embedding"], _sparse_embedding),
    Rule(
        "attention-shapes",
        ["MultiHeadAttention"],
        lambda d: d.drop("query_shape", "key_shape", "value_shape", "softmax_robust_masking"),
    ),
    Rule(
        "spatial-dropout-arguments",
        [f"SpatialDropout{rank}D" for rank in "123"],
        lambda draft: draft.drop("trainable", "noise_shape"),
    ),
    Rule("random-generator", names_in(Family.AUGMENTATION), lambda draft: draft.drop("rng_type")),
    Rule("softmax-masking", ["Softmax"], lambda draft: draft.drop("robust_masking")),
    Rule("preprocessing-arguments", _PREPROCESSING, _preprocessing),
    Rule("identity", ["Layer"], lambda draft: draft.become("keras.layers", "Identity")),
    Rule("interpolation", ["Resizing", "UpSampling2D"], _interpolation),
    Rule("resizing-augmentation", ["RandomHeight", "RandomWidth"], _refuse_resizing_augmentation),
    Rule("thresholded-relu", ["ThresholdedReLU"], _thresholded_relu, "ThresholdedReLU is now ReLU(threshold)"),
    Rule(
        "addons-normalization",
        ["Addons>GroupNormalization", "Addons>InstanceNormalization"],
        _addons_groups,
        "the Addons layer is now the stock GroupNormalization",
    ),
    Rule(
        "dropped-layer",
        ["Highway", "MaxoutDense"],
        lambda draft: draft.become(COMPAT, draft.kind),
        "Keras 3 has no such layer",
    ),
    Rule(
        "dropped-layer", ["LocallyConnected1D", "LocallyConnected2D"], _locally_connected, "Keras 3 has no such layer"
    ),
    Rule("dropped-layer", ["Addons>FilterResponseNormalization"], _addons_filter_response, "Keras 3 has no such layer"),
    Rule(
        "cudnn-two-biases",
        ["CuDNNLSTM"],
        lambda draft: draft.become(COMPAT, "CuDNNLSTM"),
        "CuDNNLSTM trained two biases for each gate; with --no-optimizer it becomes a stock LSTM",
    ),
)
