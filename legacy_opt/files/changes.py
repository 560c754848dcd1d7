"""The table of history: each way in which the releases of Keras differ, and which releases had it.

Keras had two lines. Standalone Keras ran from 1.0 to 2.3, and tf.keras goes by the release of its TensorFlow.
Code asks `origin.has(ENTRY)`, and compares no version itself. The table holds no formula: `legacy_opt.loading`
and `migration.rules` each write their own, so that the check is a second opinion.
"""

from dataclasses import dataclass

Version = tuple[int, ...]


@dataclass(frozen=True)
class Releases:
    """The releases of one line from `since`, up to but without `until`, and apart from any `but`."""

    since: Version = ()
    until: Version | None = None
    but: Version | None = None

    def __contains__(self, version: Version) -> bool:
        return self.since <= version and (self.until is None or version < self.until) and version != self.but


ALWAYS = Releases()
NEVER = Releases(until=())


def since(*version: int) -> Releases:
    return Releases(since=version)


def until(*version: int) -> Releases:
    return Releases(until=version)


@dataclass(frozen=True)
class Subject:
    """What a model must have for a change to matter to it. Any one entry is enough.

    Attributes:
        layers: Layer classes.
        masked_layers: Layer classes that a mask can reach.
        operations: Functions in a Lambda or op layer, by their names in `expressions.allowed`.
        objectives: Loss classes, and the names of metrics. A loss function counts as its class.
    """

    layers: tuple[str, ...] = ()
    masked_layers: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    objectives: tuple[str, ...] = ()


NO_MODEL = Subject()
"""For a change that only concerns old code, or how a file is read."""


@dataclass(frozen=True)
class Change:
    """A behaviour that some releases had and others lacked.

    Attributes:
        what: What the releases that have it do.
        standalone: Those among the releases of standalone Keras.
        tensorflow: Those among the releases of TensorFlow, for tf.keras.
        runtime: For a change in TensorFlow's own functions: the releases that have it, under either Keras.
        standalone_on: For standalone Keras of any release: the releases of TensorFlow on which it has it.
        other_backends: The releases of standalone Keras that have it on Theano and CNTK, if those are others.
        in_graph: The releases of TensorFlow 2 that have it without eager execution, if those are others.
        without_v2: The same with all of TensorFlow 2's behaviour off, if those are not the ones of `in_graph`.
        in_compat: The same for code on `tensorflow.compat.v1`, if those are not the ones of `without_v2`.
        eager_in_v1: Whether TensorFlow 1.15 has it after `enable_eager_execution()`, if that makes a difference.
        addons: For a change in TensorFlow Addons: the releases of that which have it.
        concerns: The models that it matters to. None leaves that to the package `concerns`, or else means all.
    """

    what: str
    standalone: Releases = NEVER
    tensorflow: Releases = NEVER
    runtime: Releases = NEVER
    standalone_on: Releases = NEVER
    other_backends: Releases | None = None
    in_graph: Releases | None = None
    without_v2: Releases | None = None
    in_compat: Releases | None = None
    eager_in_v1: Releases | None = None
    addons: Releases = NEVER
    concerns: Subject | None = None


# Versions

STORED_VERSIONS: dict[str, tuple[Version, ...]] = {
    "2.0.8-tf": ((1, 4),),
    "2.1.2-tf": ((1, 5),),
    "2.1.3-tf": ((1, 6),),
    "2.1.4-tf": ((1, 7),),
    "2.1.5-tf": ((1, 8),),
    "2.1.6-tf": ((1, 12), (1, 11), (1, 10), (1, 9)),
    # From 1.15 to 2.2, the version depended on whether TensorFlow 2's behaviour was on when Keras was imported.
    "2.2.4-tf": ((2, 1), (2, 0), (1, 15), (1, 14), (1, 13), (2, 2)),
    "2.3.0-tf": ((2, 2), (2, 1), (2, 0)),
    "2.4.0": ((2, 4), (2, 3)),
}
"""The releases of TensorFlow that stored each version, the likeliest first. Later ones stored their own."""
RUNS_ON_TF2 = since(2, 2, 5)
"""The releases of standalone Keras that ran on TensorFlow 2 as well."""
EARLY_KERAS_RAN_ON: dict[Releases, Version] = {
    until(2): (0, 12),
    Releases((2,), (2, 1, 3), but=(2, 0, 7)): (1, 4),
    Releases((2, 0, 7), (2, 0, 8)): (1, 3),
}
"""The TensorFlow of their time. Later releases of standalone Keras are taken to have run on 1.15."""

# Execution and files

TENSORFLOW_2 = Change("Sessions are only in `tf.compat.v1`.", tensorflow=since(2, 0), concerns=NO_MODEL)
EAGER_EXECUTION = Change(
    "Models run eagerly.", tensorflow=since(2, 0), in_graph=NEVER, eager_in_v1=ALWAYS, concerns=NO_MODEL
)
HAS_AN_EAGER_LOOP = Change(
    "With eager execution, `fit` has a loop of its own.", tensorflow=since(1, 15), concerns=NO_MODEL
)
TF2_FUNCTIONS = Change(
    "Functions are those of TensorFlow 2, where `tf.image.resize` samples from the centres of pixels, "
    "`tf.where` broadcasts, and `tf.nn.dropout` takes the share to drop.",
    runtime=since(2, 0),
    in_compat=NEVER,
)
KERAS_1_SPELLING = Change(
    "Configs and weights have the names and layouts of Keras 1.", standalone=until(2), concerns=NO_MODEL
)
SLOTS_SORTED_BY_NAME = Change(
    "The optimizer has the weights in the order of their names.", standalone=until(2, 0, 6), concerns=NO_MODEL
)
SAVES_WEIGHTS_AS_H5 = Change(
    "`save_weights` writes H5, whatever the file is called.", standalone=ALWAYS, concerns=NO_MODEL
)
WINDOWS_REPLACES_BACKSLASHES = Change(
    "On Windows, each byte 0x5C of a Lambda's code is saved as 0x2F.", tensorflow=ALWAYS, concerns=NO_MODEL
)
NAMES_COUNT_FROM_ONE = Change(
    "The first unnamed Dense layer is `dense_1`, and not `dense`.", standalone=ALWAYS, concerns=NO_MODEL
)
TAKES_KERAS_1_KERNEL_SIZE = Change(
    "`Conv2D(32, 3, 3)` has a 3x3 kernel, and not a stride of 3.", standalone=ALWAYS, concerns=NO_MODEL
)
TRACES_LOSE_ADDED_LOSSES = Change(
    "The functions in a SavedModel compute what a layer gave to `add_loss`, and do not return it.",
    tensorflow=Releases((1, 15), (2, 3)),
    concerns=NO_MODEL,
)
MODELS_HAND_OUT_THEIR_LIST = Change(
    "`model.layers.pop()` shortens the `layers` of a functional model, and leaves its graph as it is.",
    standalone=ALWAYS,
    tensorflow=until(1, 10),
    concerns=NO_MODEL,
)
SEQUENTIALS_HAND_OUT_THEIR_LIST = Change(
    "So it does those of a Sequential that knows its input.",
    standalone=until(2, 2),
    tensorflow=until(1, 8),
    concerns=NO_MODEL,
)
FLATTEN_FOLLOWS_THE_SETTING = Change(
    "Without a `data_format`, Flatten takes the global one. Before, it never moved the channels.",
    standalone=since(2, 2),
    tensorflow=since(1, 9),
    concerns=NO_MODEL,
)
LOOKUPS_MASK_BY_DEFAULT = Change(
    "Unless told otherwise, StringLookup keeps index 0 for the empty string, and IntegerLookup for 0.",
    tensorflow=Releases((2, 3), (2, 6)),
    concerns=NO_MODEL,
)
COUNTS_ARE_PADDED_BY_DEFAULT = Change(
    "Unless told otherwise, TextVectorization pads its counts to `max_tokens`.",
    tensorflow=Releases((2, 1), (2, 5)),
    concerns=NO_MODEL,
)
TRANSFORMS_FILL_WITH_ZEROS = Change(
    "Unless told otherwise, RandomRotation and RandomTranslation fill with zeros, and do not reflect.",
    tensorflow=Releases((2, 2), (2, 3)),
    concerns=NO_MODEL,
)
SALT_COMES_SECOND = Change(
    "The second argument of Hashing is the salt.", tensorflow=Releases((2, 3), (2, 5)), concerns=NO_MODEL
)
GAMMA_COMES_FIRST = Change(
    "The first setting of the binary focal cross-entropy is `gamma`.",
    tensorflow=Releases((2, 8), (2, 10)),
    concerns=NO_MODEL,
)
ATTENTION_DROPS_ITS_PENALTY = Change(
    "MultiHeadAttention takes an `activity_regularizer`, and neither applies nor saves it.",
    tensorflow=Releases((2, 4), (2, 8)),
    concerns=NO_MODEL,
)
EPSILON_IS_SMALLER_BY_DEFAULT = Change(
    "Unless told otherwise, optimizers have an epsilon of 1e-8, and not that of the backend.",
    standalone=until(2, 1, 3),
    tensorflow=until(1, 6),
    concerns=NO_MODEL,
)
DECAY_HAS_NO_POSITION = Change(
    "SGD and Adam, though they have `get_updates`, take `decay` and `epsilon` only by name.",
    standalone=since(2, 3),
    concerns=NO_MODEL,
)

# Functions

SWITCH_BROADCASTS = Change(
    "In `K.switch`, a vector selects along the last axis, and not rows.",
    tensorflow=since(2, 1),
    standalone_on=since(2, 0),
    concerns=Subject(operations=("K.switch",)),
)
BATCH_DOT_CONTRACTS = Change(
    "`K.batch_dot` and Dot sum over the given axes, and keep all others of both sides. "
    "Before, they took all leading axes for the batch.",
    standalone=since(2, 2, 5),
    tensorflow=since(2, 0),
    other_backends=ALWAYS,
)
STANDARDIZATION_KEEPS_DTYPE = Change(
    "`per_image_standardization` turns whole numbers into whole numbers.", runtime=Releases((1, 15), (2, 5))
)
AVERAGE_COUNTS_PADDING = Change(
    "An average pooling over one or two axes counts the zeros of its `same` padding.",
    other_backends=Releases((2, 0, 4), (2, 1, 5)),
    concerns=Subject(layers=("AveragePooling1D", "AveragePooling2D")),
)
TIED_MAXIMA_EACH_GET_THE_GRADIENT = Change(
    "Where several values tie for a maximum, each gets the whole gradient.",
    other_backends=ALWAYS,
    concerns=Subject(
        layers=tuple(f"{kind}MaxPooling{rank}D" for kind in ("", "Global") for rank in "123"),
        operations=("K.max", "K.min", "K.theano.max", "K.theano.min"),
    ),
)
REPEATS_JUMBLE_OPEN_AXES = Change(
    "Along a negative axis whose size the model leaves open, `K.repeat_elements` can put values in a wrong order.",
    standalone=since(2, 0, 7),
    tensorflow=ALWAYS,
    other_backends=NEVER,
)
REVERSE_SKIPS_NEGATIVE_AXES = Change("`K.reverse` does nothing along a negative axis.", other_backends=ALWAYS)
EXTREMES_OF_NO_AXIS_TAKE_ALL = Change("With `axis=[]`, `K.max` and `K.min` reduce every axis.", other_backends=ALWAYS)
POOLING_IS_OFF_CENTRE = Change(
    "With `same` padding, `K.pool2d` starts its first window further over the edge.", other_backends=ALWAYS
)
L2_NORMALIZE_HAS_HIGH_FLOOR = Change(
    "`K.l2_normalize` takes a sum of squares to be at least 1e-7, and not 1e-12.",
    other_backends=since(2, 0, 7),
    concerns=Subject(operations=("K.l2_normalize",)),
)
CROSSENTROPY_TAKES_OUTPUT_FIRST = Change(
    "The cross-entropies of `K` take the output before the target.", standalone=until(2, 0, 7), concerns=NO_MODEL
)
LOGITS_COME_FIRST = Change(
    "The cross-entropies of `tf.nn` take the logits before the labels.",
    standalone=until(2),
    other_backends=NEVER,
    concerns=NO_MODEL,
)
KEYWORDS_TAKE_THE_MASK = Change(
    "A `call` with `**kwargs` gets the mask, and not only one that names it.",
    tensorflow=since(1, 15),
    concerns=NO_MODEL,
)
LAMBDA_PASSES_THE_PHASE = Change(
    "A Lambda gives `training` to a function that names it.", tensorflow=since(1, 14), concerns=NO_MODEL
)
LAMBDA_SAVES_ITS_MASK = Change(
    "The config of a Lambda holds the function that it got as `mask=`.", tensorflow=since(1, 14), concerns=NO_MODEL
)
TRAINING_ALWAYS_SETS_THE_PHASE = Change(
    "In a training step, `K.learning_phase()` is 1. Before, a layer had to show a need for that, and later it stays 0.",
    tensorflow=Releases((1, 13), (2, 2)),
    in_graph=ALWAYS,
    concerns=NO_MODEL,
)
WRAPPED_MODELS_HIDE_THE_PHASE = Change(
    "A model trains in inference mode if all its dropout, noise and batch normalization lie in a TimeDistributed, "
    "before the last layer or on a fixed batch, or in a ConvLSTM2D that gives only its states.",
    standalone=since(2, 1, 3),
    tensorflow=Releases((1, 6), (1, 13)),
    other_backends=NEVER,
)
STACKED_CELLS_HIDE_THE_PHASE = Change(
    "A model trains in inference mode if all its dropout lies in stacked RNN cells, before the last of them.",
    standalone=Releases((2, 1, 3), (2, 3)),
    tensorflow=Releases((1, 6), (1, 13)),
    other_backends=NEVER,
)
DEFERRED_MODELS_HIDE_THE_PHASE = Change(
    "A model trains in inference mode if all its dropout, noise and batch normalization lie in a Sequential without "
    "an input shape, before the last layer.",
    tensorflow=Releases((1, 11), (1, 13)),
)
WRAPPED_MODELS_IGNORE_TRAINING = Change(
    "The `training` of a call does not reach a model inside a TimeDistributed.",
    standalone=since(2, 0, 6),
    tensorflow=Releases((1, 6), (1, 8)),
)
STACKED_CELLS_IGNORE_TRAINING = Change(
    "The `training` of a call does not reach stacked RNN cells.",
    standalone=since(2, 0, 9),
    tensorflow=Releases((1, 5), (2, 1)),
    other_backends=NEVER,
)
NORMALIZING_TAKES_AN_AXIS = Change(
    "`K.batch_normalization` takes an axis where it took its epsilon.",
    standalone=since(2, 2),
    tensorflow=since(1, 13),
    concerns=NO_MODEL,
)
CTC_ADDS_LESS = Change(
    "`K.ctc_batch_cost` adds 1e-8 to each probability, and not 1e-7.",
    standalone=until(2, 1, 3),
    tensorflow=until(1, 6),
    other_backends=NEVER,
    concerns=NO_MODEL,
)
MEAN_OF_WHOLE_NUMBERS_IS_EXACT = Change("`K.mean` of whole numbers is not rounded.", other_backends=ALWAYS)
DIVISION_CUTS_TOWARDS_ZERO = Change(
    "A quotient of whole numbers is cut towards zero, and a remainder has the sign of what was divided.",
    standalone=until(2),
    other_backends=NEVER,
)
ALIGNED_NEAREST_ROUNDS_DOWN = Change(
    "Resizing with `align_corners` takes the pixel before a position, and not the nearest.",
    standalone=until(2),
    other_backends=NEVER,
)
LEAKY_RELU_TAKES_THE_LARGER = Change(
    "A leaky ReLU gives the larger of x and alpha times x, which swaps its two sides if alpha is above 1.",
    runtime=until(1, 15),
)
SIGMOID_IS_COARSE = Change(
    "On a CPU, TensorFlow 1.13 to 2.0 computed a sigmoid only to about 1e-7, however small it was.",
    runtime=Releases((1, 13), (2, 1)),
    other_backends=NEVER,
    concerns=NO_MODEL,  # It is rounding, so it takes data to tell whether it matters.
)
OP_LAYERS_SAVE_ONE_VALUE = Change(
    "An operation between layers goes on reading a weight or drawing noise, and is saved with one value of that.",
    tensorflow=Releases(since=(1, 14), until=(2, 0)),
    in_graph=ALWAYS,
    eager_in_v1=NEVER,
)
RELU_CALLS_LEAKY_RELU = Change(
    "`K.relu` with a slope calls `tf.nn.leaky_relu`.",
    standalone=since(2, 1, 3),
    tensorflow=since(1, 12),
    other_backends=NEVER,
    concerns=NO_MODEL,
)

# Layers

SIGMOID_GATES = Change(
    "LSTM and GRU default to sigmoid gates, and not to hard_sigmoid.",
    standalone=since(2, 3),
    tensorflow=since(2, 0),
    in_compat=NEVER,
)
HALF_PIXEL_UPSAMPLING = Change(
    "Bilinear UpSampling2D and `K.resize_images` sample from the centres of pixels.", tensorflow=since(1, 15)
)
LOSES_INTERPOLATION = Change(
    "UpSampling2D takes `interpolation`, and leaves it out of its config.",
    tensorflow=Releases((1, 13), (1, 15)),
    concerns=Subject(layers=("UpSampling2D",)),
)
LOSES_INVERSION = Change(
    "Normalization takes `invert`, and leaves it out of its config.",
    tensorflow=Releases((2, 10), (2, 13)),
)
SEPARABLE_CONV_DILATES = Change(
    "SeparableConv2D applies its `dilation_rate`. Before, it only saved it.",
    standalone=since(2, 0, 9),
    tensorflow=ALWAYS,
    concerns=Subject(layers=("SeparableConv2D",)),
)
TRANSPOSED_CONV_DILATES = Change(
    "Conv2DTranspose applies its `dilation_rate`. Before, tf.keras only saved it.",
    standalone=since(2, 2, 3),
    tensorflow=since(1, 13),
    concerns=Subject(layers=("Conv2DTranspose",)),
)
TRANSPOSED_CONV_3D_IS_PLAIN = Change(
    "Conv3DTranspose is a plain convolution.", tensorflow=until(1, 6), concerns=Subject(layers=("Conv3DTranspose",))
)
GRU_MIXES_UP_ITS_GATES = Change(
    "With `implementation=1` and a bias, a GRU gives its candidate the input of its reset gate.",
    standalone=Releases((2,), (2, 0, 2)),
)
BATCHNORM_TOLD_TO_INFER_DOES_NOT = Change(
    "Called with `training=False`, BatchNormalization uses the statistics of the batch.",
    standalone=Releases((2,), (2, 0, 4)),
)
MASKED_STEPS_REPEAT_OUTPUT = Change(
    "At a masked step an RNN repeats its last output, or zeros at the start. "
    "Before, it gave its first state unless it was unrolled.",
    standalone=since(2, 2, 5),
    tensorflow=since(1, 13),
    other_backends=ALWAYS,
)
KEPT_STATE_OVERRIDES_GIVEN = Change(
    "A stateful RNN uses its `initial_state` only while the state that it keeps is all zeros.", tensorflow=since(2, 1)
)
STATES_ARE_LOST_IN_TRAINING = Change(
    "A stateful RNN carries its state on only while it predicts or evaluates.", tensorflow=Releases((1, 7), (1, 9))
)
STACKED_STATES_ARE_REVERSED = Change(
    "An RNN with several cells takes and returns the states of the last cell first.",
    standalone=Releases((2, 0, 9), (2, 2, 3)),
    tensorflow=Releases((1, 5), (1, 11)),
)
STACKED_CELLS_GIVE_FIRST_STATE = Change(
    "At a masked step, an RNN with several cells gives the state of the first cell, and not its own last output.",
    standalone=Releases((2, 2, 3), (2, 2, 5)),
    tensorflow=Releases((1, 11), (1, 13)),
    other_backends=NEVER,
)
TIME_DISTRIBUTED_TAKES_MASK = Change(
    "TimeDistributed gives a mask to its layer, and passes on one that the layer makes.",
    standalone=since(2, 2),
    tensorflow=since(1, 10),
)
FIXED_BATCHES_RUN_BY_STEPS = Change(
    "With a fixed batch size, TimeDistributed calls its layer for each step apart. Batch statistics are then those of "
    "one step, masks stay outside, and an activity penalty can count twice.",
    standalone=ALWAYS,
    tensorflow=until(1, 14),
)
FIXED_BATCHES_KEEP_OUTER_MASKS = Change(
    "With a fixed batch size, TimeDistributed passes on the mask that it got, and not that of its layer. "
    "In TensorFlow 1, it also calls a BatchNormalization, an LSTM or a GRU for each step apart.",
    tensorflow=Releases((1, 14), (2, 2)),
)
DISTRIBUTED_STATISTICS_STAND_STILL = Change(
    "The moving statistics inside a TimeDistributed are never updated.", standalone=until(2, 0, 7)
)
DISTRIBUTED_MODELS_LOSE_UPDATES = Change(
    "The moving statistics of a model inside a TimeDistributed are never updated.", tensorflow=Releases((1, 7), (1, 14))
)
DISTRIBUTED_MODELS_UPDATE_ONCE = Change(
    "The moving statistics of a model inside a TimeDistributed are not updated a second time while it finds its mask.",
    standalone=ALWAYS,
    tensorflow=Releases((2, 0), (2, 3)),
    eager_in_v1=ALWAYS,
    concerns=NO_MODEL,
)
NESTED_MODELS_DROP_MASKS = Change(
    "A model inside another passes no mask on to the layers after it.", tensorflow=Releases((1, 11), (1, 14))
)
MODELS_TAKE_ANY_SHAPE = Change(
    "A model can be called on another shape than it declares.", ALWAYS, until(2, 4), concerns=NO_MODEL
)
SEQUENTIALS_TAKE_ANY_SHAPE = Change(
    "A Sequential can be called on any shape that its first layer takes.", ALWAYS, until(2, 7), concerns=NO_MODEL
)
MODELS_CONFORM_INPUTS = Change(
    "A nested model casts an input to the dtype that it declares, and adds or removes a last axis of size 1.",
    tensorflow=since(2, 2),
)
DICTIONARIES_GO_BY_NAME = Change(
    "A nested model with a list of inputs takes a dictionary by their names, and not in the order of its keys.",
    tensorflow=since(2, 1),
)
DEFERRED_MODELS_GET_NO_MASK = Change(
    "A nested Sequential without an input shape does not give a mask to its first layer.",
    tensorflow=Releases((1, 14), (2, 3)),
)
DEFERRED_POOLING_IGNORES_MASKS = Change(
    "In a Sequential without an input shape, GlobalAveragePooling1D counts masked steps. Elsewhere it rejects a mask.",
    tensorflow=Releases((1, 11), (1, 13)),
    concerns=Subject(masked_layers=("GlobalAveragePooling1D",)),
)
IDLE_LAYERS_DROP_MASKS = Change(
    "A layer that returns its very input, such as a linear Activation, passes no mask on.",
    tensorflow=until(1, 14),
)
BIDIRECTIONAL_REVERSES_THE_BATCH = Change(
    "Around a `time_major` RNN, Bidirectional reverses the samples of its backward half, and not the steps.",
    tensorflow=Releases((1, 13), (2, 3)),
)
BIDIRECTIONAL_HIDES_ITS_STATE = Change(
    "A stateful Bidirectional carries its state on only while it trains, and the model's `reset_states` skips it.",
    standalone=since(2, 1, 4),
    tensorflow=Releases((1, 7), (2, 0)),
    in_graph=until(2, 2),
    eager_in_v1=NEVER,
)
BIDIRECTIONAL_IS_NEVER_RESET = Change(
    "A stateful Bidirectional carries its state on, but the model's `reset_states` skips it.",
    tensorflow=Releases((2, 0), (2, 2)),
    in_graph=NEVER,
    eager_in_v1=ALWAYS,
)
BIDIRECTIONAL_LOSES_STATE_IN_TRAINING = Change(
    "While it trains, a stateful Bidirectional does not carry on the state of its backward half, or of either.",
    standalone=Releases((2, 0, 3), (2, 1, 4)),
    tensorflow=until(1, 7),
)
BIDIRECTIONAL_ZEROES_LAST_OUTPUT = Change(
    "Bidirectional returns zeros for a direction that ends on a masked step, even without `return_sequences`.",
    tensorflow=Releases((1, 13), (1, 14)),
)
BIDIRECTIONAL_ZEROES_MASKED_STEPS = Change(
    "Bidirectional returns zeros at masked steps, and not the last output.",
    tensorflow=since(1, 13),
    concerns=Subject(masked_layers=("Bidirectional",)),
)
CUDNN_PATH_CARRIES_OUTPUTS = Change(
    "An LSTM or GRU that cuDNN could run repeats its last output at masked steps, even in a Bidirectional.",
    tensorflow=Releases((2, 0), (2, 2)),
    in_graph=NEVER,
    concerns=Subject(masked_layers=("Bidirectional",)),
)
SOFTMAX_TAKES_MASK = Change(
    "The Softmax layer leaves masked entries out.", tensorflow=since(2, 4), concerns=Subject(masked_layers=("Softmax",))
)
ATTENTION_TAKES_MASK = Change(
    "MultiHeadAttention applies the masks of its inputs.",
    tensorflow=since(2, 10),
    concerns=Subject(masked_layers=("MultiHeadAttention",)),
)
GROUP_STATISTICS_TAKE_MASK = Change(
    "GroupNormalization weighs its statistics by a mask.",
    tensorflow=since(2, 14),
    concerns=Subject(masked_layers=("GroupNormalization",)),
)
BATCH_STATISTICS_TAKE_MASK = Change(
    "BatchNormalization leaves masked steps out.",
    tensorflow=since(2, 12),
    concerns=Subject(masked_layers=("BatchNormalization",)),
)
FROZEN_BATCHNORM_INFERS = Change(
    "A frozen BatchNormalization uses its moving statistics in training too.", tensorflow=since(2, 0), in_compat=NEVER
)
RNN_DROPOUT_IS_DRAWN_ONCE = Change(
    "An RNN cell draws its dropout once for a sequence, and in `implementation=2` once for all gates.",
    standalone=ALWAYS,
    tensorflow=until(2, 2),
    without_v2=ALWAYS,
)
ONLY_IMPLEMENTATION_0_DROPS_INPUTS = Change(
    "An RNN with `implementation` 1 or 2 does not apply its `dropout`.",
    standalone=Releases((2, 0), (2, 0, 3)),
    concerns=Subject(layers=("SimpleRNN", "GRU", "LSTM")),
)
RECURRENT_DROPOUT_TAKES_THE_OTHER_RATE = Change(
    "Where an RNN cell has a `recurrent_dropout`, it drops its state at the rate of `dropout`.",
    standalone=Releases((2, 0, 9), (2, 1, 3)),
    tensorflow=Releases((1, 5), (1, 6)),
    concerns=Subject(layers=("SimpleRNN", "GRU", "LSTM", "SimpleRNNCell", "GRUCell", "LSTMCell")),
)
_BATCHNORM = Subject(layers=("BatchNormalization",))
FROZEN_BATCHNORM_UPDATES = Change(
    "A frozen BatchNormalization still updates its moving statistics.",
    standalone=until(2, 1, 3),
    tensorflow=until(1, 6),
    concerns=_BATCHNORM,
)
FROZEN_MODELS_UPDATE_STATISTICS = Change(
    "A BatchNormalization in a frozen model still updates its moving statistics, unless it is frozen itself.",
    tensorflow=Releases((1, 10), (1, 14)),
)
DEEP_MODELS_LOSE_UPDATES = Change(
    "The moving statistics in a model inside a nested model are never updated.", tensorflow=Releases((1, 7), (1, 10))
)
FLAG_REACHES_INNER_LAYERS = Change(
    "Setting a model's `trainable` sets that of every layer in it.", tensorflow=since(1, 14), concerns=NO_MODEL
)
STATISTICS_ARE_DEBIASED = Change(
    "Moving statistics average the batches seen so far, with no weight on their initial values.",
    standalone=Releases((2, 1, 3), (2, 3)),
    other_backends=NEVER,
    concerns=_BATCHNORM,
)
FUSED_VARIANCE_IS_STORED = Change(
    "For images, the moving variance follows the fused kernel's, which is divided by n - 1.",
    standalone=since(2, 1, 3),
    tensorflow=ALWAYS,
    concerns=_BATCHNORM,
)
VARIANCE_IS_CORRECTED = Change(
    "The moving variance is scaled by n / (n - 1 - epsilon).", standalone=since(2, 1, 4), concerns=_BATCHNORM
)
VARIANCE_KEEPS_EPSILON = Change(
    "The moving variance follows the batch's plus epsilon.", other_backends=ALWAYS, concerns=_BATCHNORM
)
FUSED_KERNEL_RAISES_EPSILON = Change(
    "On images, BatchNormalization uses an epsilon of at least 1.001e-5.",
    standalone=since(2, 2, 1),
    tensorflow=until(2, 12),
)
VOLUMES_ARE_FUSED = Change(
    "BatchNormalization gives volumes to the fused kernel, as it does images.", tensorflow=since(2, 6)
)
BATCHNORM_IS_NEVER_FUSED = Change(
    "BatchNormalization runs without the fused kernel, and so with the epsilon that it was given.",
    standalone_on=since(2, 0),
    other_backends=ALWAYS,
)
RELU_PASSES_MASK = Change(
    "The ReLU layer passes a mask on.",
    standalone=ALWAYS,
    tensorflow=since(2, 5),
    concerns=Subject(masked_layers=("ReLU",)),
)
UNCHANGED_TENSORS_KEEP_MASKS = Change(
    "A layer that returns its very input passes its mask on.",
    tensorflow=since(2, 0),
    in_graph=NEVER,
    eager_in_v1=ALWAYS,
)
SPECTRAL_NORM_IS_NEVER_APPLIED = Change(
    "The SpectralNormalization of Addons leaves its kernel as it is.",
    in_graph=since(2, 2),
    concerns=Subject(layers=("Addons>SpectralNormalization",)),
)
LOADING_IDLES_NORMALIZATION = Change(
    "After loading from H5, an adapted Normalization has its statistics, and does not use them.",
    tensorflow=Releases((2, 6), (2, 8)),
    concerns=NO_MODEL,
)
NORMALIZATION_DIVIDES_BY_VARIANCE = Change(
    "Normalization divides by the variance, and not by its root.",
    tensorflow=Releases((1, 15), (2, 1)),
    concerns=Subject(layers=("Normalization",)),
)
INVERSION_ADDS_THE_MEAN_FIRST = Change(
    "Normalization with `invert` adds the mean before it scales, and so does not undo a normalization.",
    tensorflow=Releases((2, 10), (2, 11)),
)
HASHING_SAVES_UNUSED_SALT = Change(
    "Hashing without a salt saves a default one, and does not use it.",
    tensorflow=Releases((2, 3), (2, 6)),
    concerns=Subject(layers=("Hashing",)),
)
BINS_INCLUDE_UPPER_BOUNDARY = Change(
    "Discretization puts a value on a boundary into the bin below.",
    tensorflow=Releases((2, 4), (2, 6)),
    concerns=Subject(layers=("Discretization",)),
)
RANDOM_CROP_CROPS_FIRST = Change(
    "In inference, RandomCrop crops and then resizes, and not the other way round.",
    tensorflow=since(2, 7),
    concerns=Subject(layers=("RandomCrop",)),
)
RANDOM_CONTRAST_CLIPS = Change(
    "RandomContrast keeps its result between 0 and 255.",
    tensorflow=since(2, 9),
    concerns=Subject(layers=("RandomContrast",)),
)
CONTRASTS_EACH_IMAGE = Change(
    "RandomContrast draws for each image, and not once for a batch.",
    tensorflow=Releases((2, 9), (2, 12)),
    concerns=Subject(layers=("RandomContrast",)),
)
CROPS_EACH_IMAGE = Change(
    "RandomCrop draws for each image, and not once for a batch.",
    tensorflow=Releases((2, 10), (2, 12)),
    concerns=Subject(layers=("RandomCrop",)),
)
SEVERAL_INPUTS_REPEAT_THE_MODEL = Change(
    "A model with several inputs runs again to find its masks. Each penalty then counts twice or more, and the loss "
    "gets a mask that a layer had dropped.",
    tensorflow=until(1, 7),
)
NESTED_WEIGHT_PENALTIES_DOUBLE = Change(
    "The penalty on a weight of a nested model counts twice.", tensorflow=Releases((1, 5), (1, 7))
)
DISTRIBUTED_ACTIVITY_IS_LOST = Change(
    "TimeDistributed leaves out the activity penalty of its layer.", tensorflow=until(1, 7)
)
DEFERRED_MODELS_LOSE_ACTIVITY = Change(
    "A Sequential without an input shape leaves out the activity penalties of its layers.", tensorflow=until(1, 14)
)
DEEP_MODELS_LOSE_ACTIVITY = Change(
    "A model inside a nested model leaves out its activity penalties.", tensorflow=Releases((1, 7), (1, 10))
)
DEEP_SEQUENTIALS_LOSE_ACTIVITY = Change(
    "A Sequential inside a nested model leaves out its activity penalties.", tensorflow=Releases((1, 11), (1, 14))
)
NESTED_PENALTIES_REPEAT = Change(
    "The penalties in a nested model or a wrapper are miscounted, if it is called twice or shares a layer.",
    standalone=until(2, 1, 4),
    tensorflow=until(1, 7),
)
SHARED_PENALTIES_REPEAT = Change(
    "The weight penalties of a layer count once for each model or wrapper that holds it.",
    tensorflow=Releases((1, 12), (2, 2)),
)
SHARED_ACTIVITY_REPEATS = Change(
    "The activity penalty of a layer that several models or wrappers hold counts more than once for each call.",
    tensorflow=Releases((1, 14), (2, 2)),
)
DISTRIBUTED_MODELS_LOSE_ACTIVITY = Change(
    "The activity penalties of a model inside a TimeDistributed do not count.",
    standalone=ALWAYS,
    tensorflow=until(1, 14),
)
DISTRIBUTED_MODELS_AVERAGE_ACTIVITY = Change(
    "The activity penalties of a model inside a TimeDistributed are, in some calls, divided by the number of steps.",
    tensorflow=Releases((1, 14), (2, 2)),
)
NESTED_ACTIVITY_PENALTIES_ARE_LOST = Change(
    "The activity penalties in a nested model do not count.", standalone=until(2, 0, 3)
)
NESTED_ACTIVITY_PENALTIES_MISS = Change(
    "In a nested model, an activity penalty applies to the input of its layer, and not to the output.",
    standalone=Releases((2, 0, 3), (2, 1, 4)),
    tensorflow=until(1, 7),
)
WRAPPERS_MISCOUNT_ACTIVITY = Change(
    "An activity penalty inside a Bidirectional does not count. One inside a TimeDistributed is summed over the "
    "batch, and before TensorFlow 1.13 counts twice in a nested model.",
    tensorflow=until(1, 15),
)
MERGED_ACTIVITY_IS_PENALIZED = Change(
    "An activity penalty inside a Bidirectional applies to the merged output, and not to each half.",
    standalone=since(2, 0, 3),
)
BIDIRECTIONAL_LOSES_ACTIVITY = Change(
    "A Bidirectional leaves out the activity penalty of its layer.", standalone=Releases((2,), (2, 0, 3))
)
BACKWARD_PENALTIES_ARE_LOST = Change(
    "In a Bidirectional, only the weights of the forward half are penalized.",
    standalone=Releases((2, 0, 3), (2, 2)),
    tensorflow=until(1, 7),
)
RECURRENT_KERNEL_TAKES_W_PENALTY = Change(
    "An LSTM or a GRU applies `W_regularizer` in place of `U_regularizer`, unless it has `consume_less='gpu'`.",
    standalone=Releases((1, 2), (2,)),
)
LAYERS_LIST_CONSTRAINTS = Change(
    "Training applies what a layer has in its dictionary `constraints`.", standalone=until(2, 0, 7), concerns=NO_MODEL
)
INITIAL_STATES_IN_THE_PLURAL = Change(
    "An RNN asks a subclass for `get_initial_states`, and not for `get_initial_state`.",
    standalone=until(2, 0, 4),
    concerns=NO_MODEL,
)
CONVOLUTIONS_HAVE_A_HOOK = Change(
    "A convolution calls the `convolution_op` of a subclass.", tensorflow=since(2, 7), concerns=NO_MODEL
)
ACTIVITY_PENALTY_IS_AVERAGED = Change("An activity penalty is divided by the batch size.", tensorflow=since(1, 13))
ORTHOGONAL_PENALTY_IS_SIGNED = Change(
    "OrthogonalRegularizer sums the products of the rows, and not their sizes.", tensorflow=Releases((2, 9), (2, 10))
)

# Losses and metrics

CROSSENTROPIES = ("BinaryCrossentropy", "CategoricalCrossentropy", "SparseCategoricalCrossentropy")
AT_A_TARGET = ("SensitivityAtSpecificity", "SpecificityAtSensitivity", "PrecisionAtRecall")
_COSINE = Subject(objectives=("CosineSimilarity", "cosine", "cosine_proximity", "cosine_similarity"))


CROSSENTROPY_LOOKS_FOR_LOGITS = Change(
    "A cross-entropy goes back to the logits where the last operation is its own softmax or sigmoid. "
    "Before, it always clipped the probabilities.",
    standalone=since(2, 3),
    tensorflow=since(1, 14),
    concerns=Subject(objectives=CROSSENTROPIES),
)
SPARSE_CROSSENTROPY_SCALES_FIRST = Change(
    "The sparse cross-entropy scales the outputs to a sum of 1 before it clips them, and not after.",
    other_backends=ALWAYS,
    concerns=Subject(objectives=("SparseCategoricalCrossentropy", "sparse_categorical_crossentropy")),
)
CROSSENTROPY_LOOKS_THROUGH_COPIES = Change(
    "A cross-entropy finds its softmax or sigmoid behind a copy too, such as that of a Dropout in evaluation.",
    tensorflow=Releases((2, 2), (2, 3)),
    in_graph=NEVER,
)
DICTIONARIES_ARE_FLATTENED = Change(
    "Unless the outputs are a flat list, a dictionary of losses or loss weights goes by the order of its keys.",
    tensorflow=since(2, 2),
    in_graph=NEVER,
    concerns=NO_MODEL,  # It takes the dictionary as it was saved to tell.
)
WEIGHTS_HIDE_LOGITS = Change(
    "If `compile` got `weighted_metrics` or `sample_weight_mode`, a cross-entropy clips the probabilities.",
    tensorflow=Releases((2, 0), (2, 1)),
    in_graph=NEVER,
)
ACTIVATIONS_KEEP_LOGITS = Change(
    "Softmax and sigmoid leave their logits on their output, for any cross-entropy to use.", tensorflow=since(2, 4)
)
SOFTMAX_LAYER_IS_ONE_OPERATION = Change(
    "A cross-entropy finds the logits of the Softmax layer on any number of axes, and not only on two.",
    tensorflow=since(1, 14),
)
SOFTMAX_LAYER_KEEPS_LOGITS = Change(
    "The Softmax layer, `K.softmax` and `K.sigmoid` leave their logits too. Before, only their operation showed them.",
    tensorflow=since(2, 14),
)
LAST_OPERATION_OVERRIDES_FROM_LOGITS = Change(
    "A cross-entropy goes back to the logits of the last operation even with `from_logits=True`.",
    tensorflow=since(2, 10),
)
SMOOTHS_OVER_SECOND_AXIS = Change(
    "Label smoothing takes the size of the second axis for the number of classes.",
    standalone=since(2, 3),
    tensorflow=Releases((1, 13), (2, 3)),
)
SMOOTHS_ALONG_GIVEN_AXIS = Change(
    "Label smoothing counts the classes along the `axis` of the loss, and not along the last.", tensorflow=since(2, 14)
)
HUBER_IS_AVERAGED = Change(
    "The Huber loss is a mean over the last axis. Before, `reduction='sum'` summed over that too.",
    tensorflow=since(2, 2),
)
HINGE_CONVERTS_LABELS = Change(
    "The hinge losses read labels of 0 as -1.",
    standalone=since(2, 3),
    tensorflow=since(1, 14),
    concerns=Subject(objectives=("Hinge", "SquaredHinge")),
)
COSINE_IS_AVERAGED = Change(
    "The cosine loss is a mean over the last axis, not a sum.", standalone=until(2, 0, 9), concerns=_COSINE
)
COSINE_IS_POSITIVE = Change(
    "The cosine loss lacks its minus sign.", tensorflow=Releases((1, 14), (2, 0)), concerns=_COSINE
)
MASKED_LOSS_COUNTS_ALL_STEPS = Change(
    "A masked loss is divided by all steps, and not by the unmasked ones.",
    standalone=since(2, 3),
    tensorflow=Releases((1, 14), (2, 11)),
)
LOSSES_SHIFT_TO_EARLIER_OUTPUTS = Change(
    "The losses go to the first outputs, also where those were to have none.",
    tensorflow=Releases((2, 0), (2, 2)),
    in_graph=NEVER,
    eager_in_v1=ALWAYS,
)
SUBLAYERS_KEEP_THEIR_PENALTIES = Change(
    "The penalties of a layer that another keeps in an attribute count.",
    standalone=since(2, 3),
    tensorflow=since(1, 13),
    concerns=NO_MODEL,
)
ASSIGNING_DROPS_A_WEIGHT = Change(
    "A weight leaves its layer when its attribute gets another value.", tensorflow=since(1, 14), concerns=NO_MODEL
)
LOSS_OBJECTS_ARE_NOT_CALLED = Change(
    "A model uses only the `call` of a loss object, and never its `__call__`.",
    tensorflow=Releases((1, 14), (2, 2)),
    in_graph=ALWAYS,
    concerns=NO_MODEL,
)
ZERO_WEIGHTS_DO_NOT_COUNT = Change(
    "A weighted loss is divided by the number of sample weights that are not zero.",
    standalone=until(2, 3),
    tensorflow=until(1, 11),
)
LOSS_IS_DIVIDED_BY_WEIGHTS = Change(
    "A weighted loss is divided by the sum of the sample weights.", tensorflow=Releases((1, 11), (1, 14))
)
IMAGE_LOSSES_SUM_OVER_SAMPLES = Change(
    "Without sample weights, the loss of an image or a volume is summed over the samples, and not averaged.",
    tensorflow=Releases((1, 11), (1, 14)),
)
WEIGHTED_SUMS_AVERAGE_PIXELS = Change(
    "With one weight for each sample, a loss with `reduction='sum'` is averaged over the pixels of an image.",
    tensorflow=Releases((1, 13), (1, 15)),
)
IGNORED_CLASS_COUNTS = Change(
    "A loss with `ignore_class` is divided by all samples, and not by those that it does not ignore.",
    in_graph=since(2, 10),
)
SAMPLE_WEIGHTS_GET_AN_AXIS = Change(
    "A vector of sample weights gets a second axis, and so applies to the samples of an image output.",
    tensorflow=Releases((2, 2), (2, 7)),
    in_graph=NEVER,
    concerns=NO_MODEL,
)
FIRST_LOSS_CLASSES = Change(
    "Only the loss classes and `mse` are divided by all samples and steps, whatever their weights and masks.",
    tensorflow=Releases((1, 13), (1, 14)),
)
CLASS_WEIGHTS_GO_BY_OUTPUT = Change(
    "`class_weight` may hold the weights of each output, and those count only if they are a dictionary.",
    standalone=ALWAYS,
    tensorflow=until(2, 2),
    concerns=NO_MODEL,
)
CLASS_WEIGHTS_YIELD = Change(
    "`class_weight` is ignored beside `sample_weight`.", until(2, 2, 5), until(1, 14), concerns=NO_MODEL
)
CLASS_WEIGHTS_REACH_SPLIT = Change(
    "`class_weight` applies to the samples of `validation_split` too.",
    standalone=ALWAYS,
    tensorflow=until(2, 2),
    in_graph=ALWAYS,
    concerns=NO_MODEL,
)
CLASS_WEIGHTS_REACH_VALIDATION_DATA = Change(
    "`class_weight` applies to `validation_data` too.",
    tensorflow=Releases((2, 0), (2, 2)),
    in_graph=NEVER,
    eager_in_v1=ALWAYS,
    concerns=NO_MODEL,
)
METRICS_ARE_BATCH_AVERAGES = Change(
    "A metric is weighted like a loss within each batch, and a log averages the batches by their sizes.",
    standalone=until(2, 3),
    tensorflow=until(1, 13),
)
OUTPUT_LOSSES_IGNORE_BATCH_SIZES = Change(
    "In the log of one output's loss, a short batch counts as much as a full one.",
    standalone=since(2, 3),
    tensorflow=Releases((1, 14), (2, 2)),
    in_graph=ALWAYS,
)
BINARY_ACCURACY_ROUNDS = Change(
    "Binary accuracy rounds the output, and does not compare it with 0.5.", standalone=ALWAYS, tensorflow=until(1, 11)
)
BY_ARGMAX = ("categorical_accuracy", "sparse_categorical_accuracy")
ACCURACY_LOOKS_BEHIND_SIGMOID = Change(
    "Of several sigmoids that round to 1, a categorical accuracy takes that with the largest logit, and not the first.",
    other_backends=ALWAYS,
)
ACCURACY_FOLLOWS_TARGETS = Change(
    "The shape of the targets decides what `accuracy` and `crossentropy` mean, and not the loss.",
    tensorflow=since(2, 2),
    in_graph=NEVER,
    concerns=Subject(objectives=("accuracy", "acc", "crossentropy", "ce")),
)
ACCURACY_IGNORES_LOSS_CLASSES = Change(
    "Only a loss function decides what `accuracy` and `crossentropy` mean. After a loss class they are categorical.",
    tensorflow=Releases((1, 13), (1, 14)),
)
PLAIN_METRICS_IGNORE_MASKS = Change(
    "A metric counts masked steps, unless it is among `weighted_metrics`.",
    standalone=until(2),
    tensorflow=Releases((2, 2), (2, 3)),
    in_graph=NEVER,
)
WEIGHTED_MEANS_SUM_OVER_STEPS = Change(
    "A weighted metric is summed over pixels, or over steps of unknown number.", standalone=since(2, 3)
)
WEIGHTED_MEANS_HANG_ON_KNOWN_SIZES = Change(
    "A weighted metric can also be summed over steps if it is your own, on Theano, or behind your own layer, a Lambda "
    "or a Reshape with -1.",
    standalone=since(2, 3),
)
WEIGHTED_MEANS_SUM_OVER_SAMPLES = Change(
    "Without sample weights, a weighted metric of an image or a volume is summed over the samples.",
    tensorflow=Releases((1, 11), (1, 14)),
)
WEIGHTED_MEANS_SUM_OVER_ROWS = Change(
    "With one weight for each sample, a weighted RootMeanSquaredError or Accuracy is summed over an image's rows.",
    tensorflow=Releases((2, 2), (2, 7)),
    in_graph=NEVER,
)
COSINE_METRIC_IS_POSITIVE = Change(
    "The cosine metric is the similarity, and not the loss.",
    standalone=since(2, 3),
    tensorflow=since(1, 14),
    concerns=_COSINE,
)
METRICS_TAKE_NEAREST_THRESHOLD = Change(
    "SensitivityAtSpecificity and its like take the threshold nearest to their target, even one that misses it.",
    standalone=since(2, 3),
    tensorflow=Releases((1, 13), (2, 3)),
    concerns=Subject(objectives=AT_A_TARGET),
)
LOGS_NAME_FUNCTIONS = Change(
    "Logs say `acc` for `accuracy`, `mean_absolute_error` for `mae`, and `weighted_` before each weighted metric.",
    standalone=until(2, 3),
    tensorflow=until(2, 0),
    without_v2=ALWAYS,
)
AUC_TAKES_LOGITS = Change("AUC has the argument `from_logits`.", tensorflow=since(2, 5), concerns=NO_MODEL)
AUC_LEAVES_OUT_NEGATIVE_VALUES = Change(
    "AUC takes outputs below 0 without an error, and no threshold accepts them.",
    standalone=since(2, 3),
    tensorflow=Releases((1, 14), (2, 0)),
    in_graph=until(2, 6),
    eager_in_v1=NEVER,
)
OUTPUT_NAMES_ARE_UNIQUE = Change(
    "Outputs of one layer, as of a nested model, have numbered names.", tensorflow=since(1, 14), concerns=NO_MODEL
)
LOGS_KEEP_CLASS_NAMES = Change(
    "A metric that is given by the name of its class is logged so: as `AUC`, and not as `auc`.",
    tensorflow=Releases((2, 0), (2, 2)),
    in_graph=ALWAYS,
    without_v2=NEVER,
)
LOGS_MARK_WEIGHTED_REPEATS = Change(
    "A weighted metric whose name is taken is logged with `weighted_` before it, and not with `_1` after it.",
    tensorflow=since(2, 2),
    in_graph=NEVER,
)
EARLY_STOPPING_ALWAYS_RESTORES = Change(
    "EarlyStopping goes back to the best weights also after a run that it did not stop.",
    tensorflow=since(2, 16),
    concerns=NO_MODEL,
)
VECTORS_BECOME_COLUMNS = Change(
    "`fit` and `predict` give a subclassed model an input of the shape (batch,) as (batch, 1).",
    standalone=ALWAYS,
    tensorflow=until(2, 7),
    concerns=NO_MODEL,
)
CHECKPOINTS_COUNT_SAMPLES = Change(
    "The `save_freq` of ModelCheckpoint is a number of samples, and not of batches.",
    tensorflow=Releases((1, 14), (2, 2)),
    concerns=NO_MODEL,
)
INITIALIZERS_REPEAT_THEMSELVES = Change(
    "An initializer without a seed takes one from Python's `random`, and gives the same values at each call.",
    tensorflow=since(2, 10),
    concerns=NO_MODEL,
)
AUGMENTATION_SWAPS_AXES = Change(
    "In `preprocessing.image`, `tx` and `zx` act along the width, so that ImageDataGenerator mixes up its shifts.",
    tensorflow=since(2, 9),
    concerns=NO_MODEL,
)

# Optimizers

OPTIMIZER_V2 = Change("Optimizers are no longer `get_updates` classes.", tensorflow=since(1, 14), concerns=NO_MODEL)
KERAS_211_OPTIMIZERS = Change(
    "The default optimizers are those with `update_step`.", tensorflow=since(2, 11), concerns=NO_MODEL
)
ADAGRAD_BY_NAME_STARTS_AT_ZERO = Change(
    'The optimizer "adagrad" starts its accumulators at 0, though `Adagrad()` starts them at 0.1.',
    tensorflow=Releases((1, 14), (2, 3)),
    concerns=NO_MODEL,
)
CLIPNORM_IS_PER_TENSOR = Change(
    "The `clipnorm` of a `get_updates` optimizer limits each gradient alone, and not all together.",
    tensorflow=since(1, 10),
)
LIMITS_OF_ZERO_CLIP_ALL = Change(
    "In a `get_updates` optimizer, a `clipnorm` or `clipvalue` of 0 leaves no gradient, and does not mean no limit.",
    tensorflow=since(1, 10),
)
CLIP_BY_NORM_KEEPS_ROWS = Change(
    "`clipnorm` takes each use of an embedding's row apart, and not their sum.", runtime=since(1, 13)
)
CLIP_BY_VALUE_KEEPS_ROWS = Change(
    "`clipvalue` limits each use of an embedding's row, and not their sum.", runtime=since(1, 14), other_backends=NEVER
)
SHARED_WEIGHTS_STEP_TWICE = Change(
    "An optimizer that applies gradients updates a weight once for each model or wrapper that holds it.",
    tensorflow=until(1, 15),
)
PENALTIES_ARE_CLIPPED_APART = Change(
    "Clipping takes the gradient of an embedding's penalty apart from the uses of its rows, and not their sum.",
    runtime=Releases((1, 13), (1, 15)),
    other_backends=NEVER,
)
IGNORES_CLIPPING = Change(
    "`fit` never applies `clipnorm` and `clipvalue`, though they are saved.",
    tensorflow=Releases((2, 0), (2, 2)),
    in_graph=NEVER,
    eager_in_v1=ALWAYS,
)
CLIPS_IF_COMPILED_FOR_WEIGHTS = Change(
    "`fit` clips after all, though it otherwise does not, if `compile` got `weighted_metrics` or `sample_weight_mode`.",
    tensorflow=Releases((2, 0), (2, 1)),
    in_graph=NEVER,
)
APPLY_GRADIENTS_CLIPS = Change(
    "An optimizer also clips the gradients that your own code gives to `apply_gradients`.", tensorflow=since(2, 4)
)
OPTIMIZERS_AGGREGATE = Change(
    "`apply_gradients` calls an optimizer's `_aggregate_gradients`.", tensorflow=since(2, 2), concerns=NO_MODEL
)
FIT_CALLS_MINIMIZE = Change(
    "An optimizer has the steps `_transform_loss` and `_transform_gradients`, and an eager `fit` calls its `minimize`.",
    tensorflow=since(2, 4),
    concerns=NO_MODEL,
)
CLIPS_VALUES_FIRST = Change("`clipvalue` applies before `clipnorm`.", tensorflow=since(2, 4))
EARLY_EXPERIMENTAL_OPTIMIZERS = Change(
    "`optimizers.experimental` has a draft of Keras 2.11's classes: RMSprop has another rule, "
    "SGD has slots only with momentum, and H5 files get no state.",
    tensorflow=Releases((2, 8), (2, 11)),
    concerns=NO_MODEL,
)
FTRL_SCALES_ITS_SLOT = Change(
    "With `l2_shrinkage_regularization_strength`, Ftrl keeps the linear slot of a dense weight times the rate.",
    tensorflow=Releases((2, 3), (2, 6)),
)
ADAMW_KEEPS_ONLY_THE_DECAY = Change(
    "The experimental AdamW shrinks each weight to the part that it should take away.",
    tensorflow=Releases((2, 9), (2, 10)),
)

# Habits of saving. They change no number, and tell releases with one stored version apart.


def _habit(
    what: str, tensorflow: Releases, *, in_graph: Releases | None = None, without_v2: Releases | None = None
) -> Change:
    return Change(what, tensorflow=tensorflow, in_graph=in_graph, without_v2=without_v2, concerns=NO_MODEL)


SAVES_OPTIMIZER_FIRST = _habit("The training config starts with the optimizer.", until(1, 15))
SAVES_LOSS_WEIGHTS_FIRST = _habit("`loss_weights` comes before `sample_weight_mode`.", since(2, 2))
SAVES_WEIGHTED_METRICS = Change(
    "The training config has `weighted_metrics`.", standalone=since(2, 2, 5), tensorflow=since(1, 11), concerns=NO_MODEL
)
SAVES_BUILT_METRICS = _habit(
    "Metrics that were named are saved as the objects that training made.", since(2, 4), in_graph=NEVER
)
SAVES_RAGGED = _habit("An InputLayer's config has `ragged`.", Releases((1, 15), but=(2, 0)))
SAVES_INTERPOLATION = Change(
    "UpSampling2D's config has `interpolation`.", since(2, 2, 3), since(1, 15), concerns=NO_MODEL
)
NAMES_BATCHNORM_V1 = _habit("BatchNormalization is saved as BatchNormalizationV1.", Releases((1, 13), (1, 14)))
OPERATIONS_ARE_TF_OP_LAMBDAS = _habit(
    "An operation on a Keras tensor is saved as a TFOpLambda.", since(2, 4), in_graph=NEVER
)
CELLS_NAME_THEIR_WEIGHTS = _habit("The name of an RNN's weight has its cell's in it.", since(2, 2))
SLOTS_HAVE_BARE_NAMES = Change(
    "An optimizer's arrays have names like `m_0`, without a scope.", standalone_on=since(2, 0), concerns=NO_MODEL
)
SAVES_PACKAGE_OF_OPTIMIZERS = _habit("A registered optimizer is saved with its package, as `Addons>LAMB`.", since(2, 2))
INITIALIZERS_SAVE_DTYPE = _habit(
    "The default initializers have a `dtype` in their config.", until(2, 0), without_v2=ALWAYS
)

# TensorFlow Addons, whose release no file names

ADDONS_BESIDE: dict[Version, tuple[Version, ...]] = {
    (2, 0): ((0, 6),),
    (2, 1): ((0, 9),),
    (2, 2): ((0, 11), (0, 10), (0, 9)),
}
"""The releases that were made for each TensorFlow, the likeliest first. Later ones compute as 0.11 did."""
TRIPLET_LOSSES = ("Addons>TripletHardLoss", "Addons>TripletSemiHardLoss")
F_SCORES = ("Addons>F1Score", "Addons>FBetaScore")
ADDONS_HAS_NO_PACKAGE = Change("A layer of Addons is saved without `Addons>`.", addons=until(0, 7), concerns=NO_MODEL)
ADDONS_GROUPS_RUNS_OF_VALUES = Change(
    "The groups of a GroupNormalization or InstanceNormalization are runs of a sample's values, and not channels.",
    addons=until(0, 7),
    concerns=Subject(
        layers=("Addons>GroupNormalization", "Addons>InstanceNormalization", "Addons>EarlyGroupNormalization")
    ),
)
TRIPLETS_SAVE_THEIR_DISTANCE = Change(
    "The config of a triplet loss has `distance_metric`.", addons=since(0, 10), concerns=NO_MODEL
)
TRIPLETS_SQUARE_L2 = Change("A triplet loss squares its `L2` distances.", addons=until(0, 11))
NOVOGRAD_MIXES_UP_ROWS = Change(
    "NovoGrad steps each row of an embedding with the gradient of another.", addons=until(0, 11)
)
F_SCORES_IGNORE_WEIGHTS = Change("The F-scores of Addons ignore sample weights and masks.", addons=until(0, 10))
INSTANCES_MISS_THEIR_AXIS = Change(
    "With a negative `axis` other than -1, an InstanceNormalization keeps its statistics by the axis before.",
    tensorflow=since(2, 3),  # From Addons 0.12, which needed that.
)


def _reworked(names: str, release: Version) -> dict[str, Change]:
    before = f"Before {'.'.join(map(str, release))}, Addons had another formula for"
    return {f"Addons>{name}": Change(f"{before} {name}.", addons=until(*release)) for name in names.split()}


EARLIER_FORMULAS = {
    **_reworked("SigmoidFocalCrossEntropy F1Score FBetaScore", (0, 7)),
    **_reworked("CohenKappa", (0, 8)),
    **_reworked("PinballLoss RSquare", (0, 9)),
}

# Names that came later than Keras 2.0.8 and TensorFlow 1.4. In an earlier file, such a name is the user's own.


def _added(names: str, tensorflow: Version, standalone: Version | None = None) -> dict[str, Change]:
    in_standalone = NEVER if standalone is None else Releases(standalone)
    return {
        name: Change(f"Keras has `{name}`.", in_standalone, Releases(tensorflow), concerns=NO_MODEL)
        for name in names.split()
    }


ADDED_LAYERS = {
    **_added("RNN SimpleRNNCell GRUCell LSTMCell StackedRNNCells Minimum", (1, 5), (2, 0, 9)),
    **_added("SeparableConv1D Softmax", (1, 6), (2, 1, 3)),
    **_added("ReLU", (1, 10), (2, 2, 0)),
    **_added("Attention AdditiveAttention LayerNormalization RandomFourierFeatures", (1, 14)),
    **_added("Normalization", (1, 15)),
    **_added("CenterCrop RandomCrop Resizing TextVectorization", (2, 1)),
    **_added(
        "Discretization Hashing Rescaling RandomContrast RandomFlip RandomHeight RandomRotation RandomTranslation "
        "RandomWidth RandomZoom",
        (2, 2),
    ),
    **_added("CategoryEncoding Conv1DTranspose EinsumDense IntegerLookup StringLookup", (2, 3)),
    **_added("MultiHeadAttention", (2, 4)),
    **_added("ConvLSTM1D ConvLSTM3D", (2, 6)),
    **_added("DepthwiseConv1D", (2, 7)),
    **_added("HashedCrossing", (2, 8)),
    **_added("RandomBrightness UnitNormalization", (2, 9)),
    **_added("GroupNormalization", (2, 11)),
    **_added("Identity", (2, 12)),
    **_added("SpectralNormalization", (2, 13)),
}
ADDED_OBJECTS = {
    # Activations. `relu6` is left out: TensorFlow and `keras.applications` had it, and its name is its formula.
    **_added("exponential", (1, 13), (2, 2, 3)),
    **_added("swish", (2, 2)),
    **_added("gelu", (2, 4)),
    **_added("leaky_relu log_softmax silu", (2, 6)),
    **_added("mish", (2, 13)),
    # Losses
    **_added(
        "BinaryCrossentropy CategoricalCrossentropy MeanAbsoluteError MeanAbsolutePercentageError MeanSquaredError "
        "MeanSquaredLogarithmicError",
        (1, 13),
        (2, 3),
    ),
    **_added(
        "CategoricalHinge Hinge Huber KLDivergence LogCosh Poisson SparseCategoricalCrossentropy SquaredHinge "
        "cosine_similarity huber_loss",
        (1, 14),
        (2, 3),
    ),
    **_added("CosineSimilarity", (1, 14), (2, 3)),
    **_added("bce BCE", (2, 1)),
    **_added("huber kl_divergence log_cosh", (2, 3)),
    **_added("BinaryFocalCrossentropy binary_focal_crossentropy", (2, 8)),
    **_added("CategoricalFocalCrossentropy categorical_focal_crossentropy", (2, 13)),
    # Metrics
    **_added(
        "Accuracy FalseNegatives FalsePositives Precision Recall SensitivityAtSpecificity SpecificityAtSensitivity "
        "TrueNegatives TruePositives",
        (1, 13),
        (2, 3),
    ),
    **_added("AUC LogCoshError MeanIoU RootMeanSquaredError", (1, 14), (2, 3)),
    **_added("PrecisionAtRecall", (2, 1)),
    **_added("RecallAtPrecision", (2, 2)),
    **_added("BinaryIoU IoU OneHotIoU OneHotMeanIoU", (2, 8)),
    **_added("F1Score FBetaScore R2Score", (2, 13)),
    # Regularizers and constraints
    **_added("RadialConstraint", (1, 15)),
    **_added("OrthogonalRegularizer", (2, 9)),
}


def table() -> list[Change]:
    """Every named entry."""
    return [value for value in globals().values() if isinstance(value, Change)]
