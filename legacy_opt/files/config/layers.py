"""One record for each layer class of Keras 2. A class without a record needs the user's code."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from legacy_opt.files.config import layer_shapes as shapes
from legacy_opt.files.config.layer_shapes import OutputRule, WeightRule


class Family(Enum):
    """Classes that rules treat alike."""

    OTHER = auto()
    AUGMENTATION = auto()
    CELL = auto()
    CONVOLUTION = auto()
    LOOKUP = auto()
    MERGE = auto()
    OPERATION = auto()
    RECURRENT = auto()


class Masks(Enum):
    """What a layer does with a mask in Keras 2."""

    DROPS = auto()
    PASSES = auto()
    PASSES_WITH_SEQUENCES = auto()
    """It passes the mask on if it has `return_sequences`."""
    MAKES = auto()
    MAKES_OF_ZEROS = auto()
    """It makes a mask if it has `mask_zero`."""
    AS_INNER = auto()
    PASSES_OR_AS_INNER = auto()


@dataclass(frozen=True)
class LayerRecord:
    """What is known of one class.

    Attributes:
        keys: The settings that any release saved for it, besides `COMMON_KEYS`. A `!` in the table marks those
            that are `required`. None leaves them open, where a reader of its own takes the config apart.
        weights: The weights that it holds itself.
        sublayers: The attributes under which it keeps a copy of `weights` each, in place of holding them itself.
        output: The shape of its first output.
        noise: The settings that make it random in training. At zero, it is not.
        refusal: Why neither engine can rebuild it, and what to do.
    """

    name: str
    keys: frozenset[str] | None
    required: frozenset[str]
    output: OutputRule = shapes.unknown
    weights: WeightRule = shapes.no_weights
    sublayers: tuple[str, ...] = ()
    masks: Masks = Masks.DROPS
    noise: tuple[str, ...] = ()
    family: Family = Family.OTHER
    refusal: str | None = None


COMMON_KEYS = frozenset(
    "name trainable dtype dynamic autocast activity_regularizer batch_input_shape input_shape input_dim "
    "input_length".split()
)


def _layers(
    names: str,
    keys: str | None = "",
    output: OutputRule = shapes.unknown,
    weights: WeightRule = shapes.no_weights,
    *,
    sublayers: tuple[str, ...] = (),
    masks: Masks = Masks.DROPS,
    noise: tuple[str, ...] = (),
    family: Family = Family.OTHER,
    refusal: str | None = None,
) -> Iterator[LayerRecord]:
    words = (keys or "").split()
    accepted = None if keys is None else COMMON_KEYS | {word.rstrip("!") for word in words}
    required = frozenset(word.rstrip("!") for word in words if word.endswith("!"))
    for name in names.split():
        yield LayerRecord(name, accepted, required, output, weights, sublayers, masks, noise, family, refusal)


def _elementwise(
    names: str, keys: str = "", weights: WeightRule = shapes.no_weights, noise: tuple[str, ...] = ()
) -> Iterator[LayerRecord]:
    return _layers(names, keys, shapes.unchanged, weights, masks=Masks.PASSES, noise=noise)


def _parts(*weights: str) -> str:
    return " ".join(f"{name}_{kind}" for name in weights for kind in ("initializer", "regularizer", "constraint"))


PADDING_BEFORE, COUNTS_PADDING = "padding_before", "counts_padding"
"""Settings that the reader adds for Theano's `same` padding, and that `legacy_opt` saves again."""
_KERNEL = f"activation use_bias {_parts('kernel', 'bias')}"
_WINDOW = f"kernel_size! strides padding {PADDING_BEFORE} data_format dilation_rate groups {_KERNEL}"
_SCALED = f"axis epsilon center scale {_parts('gamma', 'beta')}"
_CELL = f"{_KERNEL} {_parts('recurrent')} dropout recurrent_dropout implementation enable_caching_device"
_LSTM = f"{_CELL} recurrent_activation unit_forget_bias"
_GRU = f"{_CELL} recurrent_activation reset_after"
_LOOP = "return_sequences return_state go_backwards stateful unroll time_major zero_output_for_mask num_constants"
_DROPOUT = "rate! noise_shape seed"
_ENCODED = "output_mode sparse"
_WORDS = f"max_tokens vocabulary vocabulary_size has_input_vocabulary idf_weights pad_to_max_tokens {_ENCODED}"
_LOOKUP = f"{_WORDS} num_oov_indices mask_token oov_token invert vocabulary_dtype"
_FILLED = "fill_mode fill_value interpolation"
_RNN_NOISE = ("dropout", "recurrent_dropout")


def _recurrent(
    name: str, keys: str, weights: WeightRule, output: OutputRule = shapes.recurrent
) -> Iterator[LayerRecord]:
    return _layers(
        name,
        f"{keys} {_LOOP}",
        output,
        weights,
        sublayers=("cell",),
        masks=Masks.PASSES_WITH_SEQUENCES,
        noise=_RNN_NOISE,
        family=Family.RECURRENT,
    )


def _cell(name: str, keys: str, gates: int) -> Iterator[LayerRecord]:
    weights = shapes.recurrent_weights(gates)
    return _layers(name, f"units! {keys}", weights=weights, noise=_RNN_NOISE, family=Family.CELL)


def _augmentation(name: str, keys: str, output: OutputRule = shapes.same_rank) -> Iterator[LayerRecord]:
    return _layers(name, f"{keys} seed rng_type", output, family=Family.AUGMENTATION)


def _spatial(rank: int) -> Iterator[LayerRecord]:
    def convolution(name: str, keys: str, weights: WeightRule, output: OutputRule) -> Iterator[LayerRecord]:
        return _layers(name, f"{_WINDOW} {keys}", output, weights, family=Family.CONVOLUTION)

    windowed, resized = shapes.windowed(rank), shapes.resized(rank)
    yield from convolution(f"Conv{rank}D", "filters!", shapes.convolution_weights(rank), windowed)
    transposed = shapes.convolution_weights(rank, transposed=True)
    yield from convolution(f"Conv{rank}DTranspose", "filters! output_padding", transposed, resized)
    yield from _recurrent(
        f"ConvLSTM{rank}D", f"filters! {_WINDOW} {_LSTM}", shapes.convolutional_lstm_weights(rank), shapes.unknown
    )
    pooling = f"pool_size strides padding {PADDING_BEFORE} {COUNTS_PADDING} data_format"
    yield from _layers(f"MaxPooling{rank}D AveragePooling{rank}D", pooling, windowed)
    yield from _layers(
        f"GlobalMaxPooling{rank}D GlobalAveragePooling{rank}D", "data_format keepdims", shapes.globally_pooled(rank)
    )
    yield from _layers(f"ZeroPadding{rank}D", "padding data_format", resized)
    yield from _layers(f"Cropping{rank}D", "cropping data_format", resized)
    yield from _layers(f"UpSampling{rank}D", "size data_format interpolation", resized)
    yield from _elementwise(f"SpatialDropout{rank}D", f"{_DROPOUT} data_format", noise=("rate",))
    if rank < 3:
        depthwise = f"depth_multiplier {_parts('depthwise')}"
        separable = shapes.depthwise_weights(rank, pointwise=True)
        yield from convolution(
            f"DepthwiseConv{rank}D", f"filters {depthwise}", shapes.depthwise_weights(rank), windowed
        )
        yield from convolution(
            f"SeparableConv{rank}D", f"filters! {depthwise} {_parts('pointwise')}", separable, windowed
        )
        yield from _layers(
            f"LocallyConnected{rank}D", f"filters! {_WINDOW} implementation", resized, shapes.kernel_and_bias
        )


_TABLE = (
    # Wiring
    *_layers("InputLayer Lambda AddLoss AddMetric", None),
    *_layers(
        "TFOpLambda SlicingOpLambda TensorFlowOpLayer InstanceProperty InstanceMethod", None, family=Family.OPERATION
    ),
    *_layers("Layer Identity", "", shapes.unchanged),
    *_layers("TimeDistributed", "layer!", masks=Masks.PASSES_OR_AS_INNER),
    *_layers("Bidirectional", "layer! backward_layer merge_mode num_constants", masks=Masks.AS_INNER),
    *_layers("SpectralNormalization", "layer! power_iterations", weights=shapes.only("vector_u")),
    # Products
    *_layers("Dense", f"units! {_KERNEL}", shapes.dense, shapes.dense_weights, masks=Masks.PASSES),
    *_layers("EinsumDense", f"equation! output_shape! bias_axes {_KERNEL}", weights=shapes.einsum_weights),
    *_layers("Highway", _KERNEL, shapes.unchanged, shapes.highway_weights),
    *_layers("MaxoutDense", f"units! pieces! {_KERNEL}", shapes.dense, shapes.kernel_and_bias),
    *_layers(
        "Embedding",
        f"input_dim! output_dim! mask_zero sparse {_parts('embeddings')}",
        shapes.embedded,
        shapes.embedding_weights,
        masks=Masks.MAKES_OF_ZEROS,
    ),
    *_spatial(1),
    *_spatial(2),
    *_spatial(3),
    # Sequences
    *_recurrent("SimpleRNN", f"units! {_CELL}", shapes.recurrent_weights(1)),
    *_recurrent("GRU", f"units! {_GRU}", shapes.recurrent_weights(3)),
    *_recurrent("LSTM", f"units! {_LSTM}", shapes.recurrent_weights(4)),
    *_recurrent("CuDNNLSTM", f"units! {_LSTM}", shapes.recurrent_weights(4, biases=2)),
    *_layers("RNN", f"cell! {_LOOP}", masks=Masks.PASSES_WITH_SEQUENCES, family=Family.RECURRENT),
    *_cell("SimpleRNNCell", _CELL, 1),
    *_cell("GRUCell", _GRU, 3),
    *_cell("LSTMCell", _LSTM, 4),
    *_layers("StackedRNNCells", "cells!"),
    *_layers("Masking", "mask_value", shapes.unchanged, masks=Masks.MAKES),
    *_layers(
        "Attention",
        "use_scale score_mode causal dropout",
        shapes.same_rank,
        shapes.attention_weights,
        masks=Masks.PASSES,
        noise=("dropout",),
    ),
    *_layers(
        "AdditiveAttention",
        "use_scale causal dropout",
        shapes.same_rank,
        shapes.additive_attention_weights,
        masks=Masks.PASSES,
        noise=("dropout",),
    ),
    *_layers(
        "MultiHeadAttention",
        "num_heads! key_dim! value_dim dropout output_shape attention_axes query_shape key_shape value_shape "
        f"softmax_robust_masking use_bias {_parts('kernel', 'bias')}",
        weights=shapes.kernel_and_bias,
        sublayers=("_query_dense", "_key_dense", "_value_dense", "_output_dense"),
        masks=Masks.PASSES,
        noise=("dropout",),
    ),
    # Merging and reshaping
    *_layers(
        "Add Average Maximum Minimum Multiply Subtract", "", shapes.broadcast, masks=Masks.PASSES, family=Family.MERGE
    ),
    *_layers("Concatenate", "axis", shapes.concatenated, masks=Masks.PASSES, family=Family.MERGE),
    *_layers("Dot", "axes! normalize", shapes.dot),
    *_layers("Flatten", "data_format", shapes.flattened),
    *_layers("Reshape", "target_shape!", shapes.reshaped),
    *_layers("Permute", "dims!", shapes.permuted),
    *_layers("RepeatVector", "n!", shapes.repeated),
    # Activations and noise
    *_elementwise("Activation", "activation!"),
    *_elementwise("ELU LeakyReLU", "alpha"),
    *_elementwise("PReLU", f"shared_axes {_parts('alpha')}", shapes.only("alpha")),
    *_elementwise("ReLU", "max_value negative_slope threshold"),
    *_elementwise("ThresholdedReLU", "theta"),
    *_elementwise("Softmax", "axis robust_masking"),
    *_elementwise("ActivityRegularization", "l1 l2"),
    *_elementwise("Dropout AlphaDropout GaussianDropout", _DROPOUT, noise=("rate",)),
    *_elementwise("GaussianNoise", "stddev! seed", noise=("stddev",)),
    # Normalization
    *_elementwise(
        "BatchNormalization",
        f"{_SCALED} momentum moving_mean_initializer moving_variance_initializer renorm renorm_clipping "
        "renorm_momentum fused virtual_batch_size adjustment synchronized",
        shapes.batch_normalization_weights,
    ),
    *_elementwise("LayerNormalization", _SCALED, shapes.scale_and_center),
    *_elementwise("GroupNormalization", f"groups {_SCALED}", shapes.scale_and_center),
    *_elementwise("UnitNormalization", "axis"),
    *_elementwise("Addons>GroupNormalization", f"groups! {_SCALED}", shapes.scale_and_center),
    *_elementwise("Addons>EarlyGroupNormalization", f"groups! {_SCALED}", shapes.scale_and_center),
    *_elementwise("Addons>InstanceNormalization", f"groups {_SCALED}", shapes.scale_and_center),
    *_layers(
        "Addons>FilterResponseNormalization",
        f"epsilon! axis! learned_epsilon learned_epsilon_constraint {_parts('gamma', 'beta')}",
        shapes.unchanged,
        shapes.filter_response_weights,
    ),
    # Addons and `keras.applications`
    *_layers("Addons>SpectralNormalization", "layer! power_iterations", weights=shapes.only("vector_u")),
    *_layers("Addons>WeightNormalization", "layer! data_init copies", weights=shapes.weight_normalization_weights),
    *_elementwise("Addons>GELU", "approximate"),
    *_layers("Addons>Maxout", "num_units! axis", shapes.same_rank),
    *_layers("Addons>StochasticDepth", "survival_probability!", shapes.broadcast, family=Family.AUGMENTATION),
    *_layers("LayerScale", "init_values! projection_dim!", shapes.unchanged, shapes.only("gamma")),
    *_layers("StochasticDepth", "drop_path_rate!", shapes.unchanged, family=Family.AUGMENTATION),
    *_layers("CustomScaleLayer", "scale!", shapes.broadcast),
    # Preprocessing
    *_layers("DenseFeatures", None),
    *_layers("Normalization", "axis mean variance invert", shapes.same_rank, shapes.normalization_weights),
    *_layers("Rescaling", "scale! offset", shapes.same_rank),
    *_layers("Resizing", "height! width! interpolation crop_to_aspect_ratio", shapes.same_rank),
    *_layers("CenterCrop", "height! width!", shapes.same_rank),
    *_layers("CategoryEncoding", f"num_tokens {_ENCODED}"),
    *_layers("Discretization", f"bin_boundaries num_bins epsilon {_ENCODED}"),
    *_layers("Hashing", f"num_bins! mask_value salt {_ENCODED}"),
    *_layers("HashedCrossing", f"num_bins! {_ENCODED}"),
    *_layers("IntegerLookup", _LOOKUP, family=Family.LOOKUP),
    *_layers("StringLookup", f"{_LOOKUP} encoding", family=Family.LOOKUP),
    *_layers(
        "TextVectorization",
        f"{_WORDS} standardize split ngrams output_sequence_length ragged encoding",
        family=Family.LOOKUP,
    ),
    *_augmentation("RandomBrightness", "factor! value_range"),
    *_augmentation("RandomContrast", "factor!"),
    *_augmentation("RandomCrop", "height! width!"),
    *_augmentation("RandomFlip", "mode"),
    *_augmentation("RandomHeight RandomWidth", "factor! interpolation"),
    *_augmentation("RandomRotation", f"factor! {_FILLED}"),
    *_augmentation("RandomTranslation RandomZoom", f"height_factor! width_factor {_FILLED}"),
    # Gone
    *_layers(
        "RandomFourierFeatures",
        None,
        refusal="it was experimental, and is gone from Keras 3. Replace it with a Dense layer and `cos`",
    ),
)
RECORDS = {record.name: record for record in _TABLE}
STATISTICS = frozenset(
    "moving_mean moving_variance moving_stddev renorm_mean renorm_stddev adapt_mean adapt_variance "
    "count vector_u initialized first_kernel first_bias".split()
)
"""The weights that no gradient changes."""


def names_in(*families: Family) -> frozenset[str]:
    return frozenset(name for name, record in RECORDS.items() if record.family in families)


def is_random_in_training(layer: object) -> bool:
    """For a layer object of any Keras whose randomness no setting turns off."""
    return type(layer).__name__ in {*names_in(Family.AUGMENTATION), "DropPath"}


def noise_keys(class_name: str) -> tuple[str, ...]:
    """The noise settings of a class. For one without a record, the names that Keras's own layers use."""
    if class_name in RECORDS:
        return RECORDS[class_name].noise
    return ("rate",) if "Dropout" in class_name else (*_RNN_NOISE, "stddev")


def turn_noise_off(layer: object) -> None:
    """Zero the noise settings of a layer object of any Keras, which may keep one under a private name."""
    attributes = vars(layer)
    for key in noise_keys(type(layer).__name__):
        attributes.update({name: 0.0 for name in (key, f"_{key}") if isinstance(attributes.get(name), float)})
