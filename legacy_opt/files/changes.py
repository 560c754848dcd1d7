"""The table of history: each way in which the releases of Keras differ, and which releases had it.

Keras had two lines. Standalone Keras ran from 1.0 to 2.3, and tf.keras goes by the release of its TensorFlow.
Code asks `origin.has(ENTRY)`, and compares no version itself. The table holds no formula: `legacy_opt.loading`
and `migration.rules` each write their own, so that the check is a second opinion.
"""

from dataclasses import dataclass

Version = tuple[int, ...]


@dataclass(frozen=True)
class Releases:
    """The releases of one line from `since`, up to but without `until`."""

    since: Version = ()
    until: Version | None = None

    def __contains__(self, version: Version) -> bool:
        return self.since <= version and (self.until is None or version < self.until)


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
"""For a change that only concerns old scripts, or how a file is read."""


@dataclass(frozen=True)
class Change:
    """A behaviour that some releases had and others lacked.

    Attributes:
        what: What the releases that have it do.
        standalone: Those among the releases of standalone Keras.
        tensorflow: Those among the releases of TensorFlow, for tf.keras.
        runtime: For a change in TensorFlow's own functions: the releases that have it, under either Keras.
        concerns: The models that it matters to. None leaves that to `doubts`, or else means all.
    """

    what: str
    standalone: Releases = NEVER
    tensorflow: Releases = NEVER
    runtime: Releases = NEVER
    concerns: Subject | None = None


# Execution and files

EAGER_EXECUTION = Change("Models run eagerly.", tensorflow=since(2, 0), concerns=NO_MODEL)
TF2_FUNCTIONS = Change(
    "`tf.image.resize` samples from the centres of pixels, and `tf.where` broadcasts.",
    runtime=since(2, 0),
    concerns=Subject(operations=("tf.image.resize", "tf.where", "K.switch")),
)
KERAS_1_SPELLING = Change("Configs and weights have the names and layouts of Keras 1.", standalone=until(2))
SLOTS_SORTED_BY_NAME = Change("The optimizer has the weights in the order of their names.", standalone=until(2, 0, 6))
SAVES_WEIGHTS_AS_H5 = Change("`save_weights` writes H5, whatever the file is called.", standalone=ALWAYS)
NAMES_COUNT_FROM_ONE = Change("The first unnamed Dense layer is `dense_1`, and not `dense`.", standalone=ALWAYS)
TAKES_KERAS_1_KERNEL_SIZE = Change("`Conv2D(32, 3, 3)` has a 3x3 kernel, and not a stride of 3.", standalone=ALWAYS)

# Layers

SIGMOID_GATES = Change(
    "LSTM and GRU default to sigmoid gates, and not to hard_sigmoid.", standalone=since(2, 3), tensorflow=since(2, 0)
)
HALF_PIXEL_UPSAMPLING = Change("Bilinear UpSampling2D samples from the centres of pixels.", tensorflow=since(1, 14))
LOSES_INTERPOLATION = Change(
    "UpSampling2D takes `interpolation`, and leaves it out of its config.", tensorflow=Releases((1, 12), (1, 14))
)
BIDIRECTIONAL_ZEROES_MASKED_STEPS = Change(
    "Bidirectional returns zeros at masked steps, and not the last output.", tensorflow=since(1, 13)
)
CUDNN_PATH_CARRIES_OUTPUTS = Change(
    "An LSTM or GRU that cuDNN could run repeats its last output at masked steps, even in a Bidirectional.",
    tensorflow=Releases((2, 0), (2, 2)),
)
SOFTMAX_TAKES_MASK = Change("The Softmax layer leaves masked entries out.", tensorflow=since(2, 3))
ATTENTION_TAKES_MASK = Change("MultiHeadAttention applies the masks of its inputs.", tensorflow=since(2, 10))
BATCH_STATISTICS_TAKE_MASK = Change("BatchNormalization leaves masked steps out.", tensorflow=since(2, 12))
FROZEN_BATCHNORM_INFERS = Change(
    "A frozen BatchNormalization uses its moving statistics in training too.", tensorflow=since(2, 0)
)
ACTIVITY_PENALTY_IS_AVERAGED = Change("An activity penalty is divided by the batch size.", tensorflow=ALWAYS)

# Losses and metrics

CROSSENTROPY_LOOKS_FOR_LOGITS = Change(
    "A cross-entropy goes back to the logits where the last operation is its own softmax or sigmoid. "
    "Before, it always clipped the probabilities.",
    standalone=since(2, 3),
    tensorflow=since(1, 14),
)
ACTIVATIONS_KEEP_LOGITS = Change(
    "Softmax and sigmoid leave their logits on their output, for any cross-entropy to use.", tensorflow=since(2, 4)
)
HINGE_CONVERTS_LABELS = Change(
    "The hinge losses read labels of 0 as -1.", standalone=since(2, 3), tensorflow=since(1, 14)
)
COSINE_IS_AVERAGED = Change("The cosine loss is a mean over the last axis, not a sum.", standalone=until(2, 0, 9))
COSINE_IS_POSITIVE = Change("The cosine loss lacks its minus sign.", tensorflow=Releases((1, 14), (2, 0)))
MASKED_LOSS_COUNTS_ALL_STEPS = Change(
    "A masked loss is divided by all steps, and not by the unmasked ones.",
    standalone=since(2, 3),
    tensorflow=Releases((1, 14), (2, 11)),
)
LOGS_SAY_ACC = Change("The metric `accuracy` is logged as `acc`.", standalone=until(2, 3), tensorflow=until(2, 0))

# Optimizers

OPTIMIZER_V2 = Change("Optimizers are no longer `get_updates` classes.", tensorflow=since(1, 14))
KERAS_211_OPTIMIZERS = Change("The default optimizers are those with `update_step`.", tensorflow=since(2, 11))
CLIPNORM_IS_PER_TENSOR = Change(
    "The `clipnorm` of a `get_updates` optimizer limits each gradient alone, and not all together.",
    tensorflow=until(2, 0),
)
IGNORES_CLIPPING = Change(
    "`fit` never applies `clipnorm` and `clipvalue`, though they are saved.", tensorflow=Releases((2, 0), (2, 2))
)
CLIPS_VALUES_FIRST = Change("`clipvalue` applies before `clipnorm`.", tensorflow=since(2, 4))
