"""The shapes of the weights and of the output of each kind of layer, as far as its settings and input tell.

`x` is the shape of the first input, with the batch axis. None is an unknown size, or a shape of unknown rank.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

Settings = dict[str, Any]
"""The arguments of an object. `recognition` has checked the types of those that our code computes with."""
Size = int | None
Shape = tuple[Size, ...]
Weights = dict[str, Shape | None]
"""The shape of each weight by its attribute's name, in the order in which Keras 2 made them."""
WeightRule = Callable[[Settings, Shape | None], Weights]
OutputRule = Callable[[Settings, Sequence[Shape | None]], Shape | None]


def _times(*sizes: Size) -> Size:
    known = [size for size in sizes if size is not None]
    return math.prod(known) if len(known) == len(sizes) else None


def _last(x: Shape | None) -> Size:
    return x[-1] if x else None


def _per_axis(value: int | Sequence[int], rank: int) -> list[int]:
    values = list(value) if isinstance(value, Sequence) else [value]
    return values if len(values) == rank else values[:1] * rank


def _split(settings: Settings, x: Shape | None, rank: int) -> tuple[Shape, Size]:
    """The sizes of the `rank` spatial axes, and the number of channels."""
    if x is None or len(x) != rank + 2:
        return (None,) * rank, None
    return (x[2:], x[1]) if settings.get("data_format") == "channels_first" else (x[1:-1], x[-1])


def _join(settings: Settings, x: Shape | None, sizes: Sequence[Size], channels: Size) -> Shape | None:
    if x is not None and len(x) != len(sizes) + 2:
        return None  # Some releases took further batch axes.
    return (None, channels, *sizes) if settings.get("data_format") == "channels_first" else (None, *sizes, channels)


def _with_bias(settings: Settings, weights: Weights, bias: Shape | None) -> Weights:
    return weights | {"bias": bias} if settings.get("use_bias", True) else weights


# Weights


def no_weights(settings: Settings, x: Shape | None) -> Weights:
    return {}


def dense_weights(settings: Settings, x: Shape | None) -> Weights:
    return _with_bias(settings, {"kernel": (_last(x), settings["units"])}, (settings["units"],))


def kernel_and_bias(settings: Settings, x: Shape | None) -> Weights:
    """For layers whose shapes only building them tells."""
    return _with_bias(settings, {"kernel": None}, None)


def convolution_weights(rank: int, *, transposed: bool = False) -> WeightRule:
    def weights(settings: Settings, x: Shape | None) -> Weights:
        channels, filters = _split(settings, x, rank)[1], settings["filters"]
        ends = (filters, channels) if transposed else (channels and channels // (settings.get("groups") or 1), filters)
        return _with_bias(settings, {"kernel": (*_per_axis(settings["kernel_size"], rank), *ends)}, (filters,))

    return weights


def depthwise_weights(rank: int, *, pointwise: bool = False) -> WeightRule:
    def weights(settings: Settings, x: Shape | None) -> Weights:
        channels, multiplier = _split(settings, x, rank)[1], settings.get("depth_multiplier", 1)
        found: Weights = {"depthwise_kernel": (*_per_axis(settings["kernel_size"], rank), channels, multiplier)}
        if not pointwise:
            return _with_bias(settings, found, (_times(channels, multiplier),))
        found["pointwise_kernel"] = (*[1] * rank, _times(channels, multiplier), settings["filters"])
        return _with_bias(settings, found, (settings["filters"],))

    return weights


def recurrent_weights(gates: int, *, biases: int = 1) -> WeightRule:
    def weights(settings: Settings, x: Shape | None) -> Weights:
        units = settings["units"]
        kernels: Weights = {"kernel": (_last(x), gates * units), "recurrent_kernel": (units, gates * units)}
        bias = (2, gates * units) if settings.get("reset_after") else (biases * gates * units,)
        return _with_bias(settings, kernels, bias)

    return weights


def convolutional_lstm_weights(rank: int) -> WeightRule:
    def weights(settings: Settings, x: Shape | None) -> Weights:
        window, filters = _per_axis(settings["kernel_size"], rank), settings["filters"]
        channels = _split(settings, x and x[1:], rank)[1]
        kernels: Weights = {
            "kernel": (*window, channels, 4 * filters),
            "recurrent_kernel": (*window, filters, 4 * filters),
        }
        return _with_bias(settings, kernels, (4 * filters,))

    return weights


def _scale_and_center(settings: Settings, shape: Shape | None) -> Weights:
    return {role: shape for role, key in (("gamma", "scale"), ("beta", "center")) if settings.get(key, True)}


def scale_and_center(settings: Settings, x: Shape | None) -> Weights:
    return _scale_and_center(settings, None)


def batch_normalization_weights(settings: Settings, x: Shape | None) -> Weights:
    axes = settings.get("axis", -1)
    axis, *more = axes if isinstance(axes, list) else [axes]
    is_plain = not more and not settings.get("virtual_batch_size")
    shape = (x[axis],) if is_plain and x and -len(x) <= axis < len(x) else None
    statistics = ["moving_mean", "moving_variance"]
    if settings.get("renorm"):
        statistics += ["moving_stddev", "renorm_mean", "renorm_stddev"]
    return _scale_and_center(settings, shape) | dict.fromkeys(statistics, shape)


def filter_response_weights(settings: Settings, x: Shape | None) -> Weights:
    epsilon: Weights = {"eps_learned": (1,)} if settings.get("learned_epsilon") else {}
    return epsilon | dict.fromkeys(("gamma", "beta"), (1, 1, 1, _last(x)))


def weight_normalization_weights(settings: Settings, x: Shape | None) -> Weights:
    copies: Weights = {f"first_{role}": None for role in settings.get("copies", ())}
    return {"g": None, "initialized": (), **copies}


def normalization_weights(settings: Settings, x: Shape | None) -> Weights:
    """Statistics that were given as arguments are no weights."""
    return {"adapt_mean": None, "adapt_variance": None, "count": ()} if settings.get("mean") is None else {}


def embedding_weights(settings: Settings, x: Shape | None) -> Weights:
    return {"embeddings": (settings["input_dim"], settings["output_dim"])}


def einsum_weights(settings: Settings, x: Shape | None) -> Weights:
    return {"kernel": None, "bias": None} if settings.get("bias_axes") else {"kernel": None}


def attention_weights(settings: Settings, x: Shape | None) -> Weights:
    weights: Weights = {"scale": ()} if settings.get("use_scale") else {}
    return weights | {"concat_score_weight": ()} if settings.get("score_mode") == "concat" else weights


def additive_attention_weights(settings: Settings, x: Shape | None) -> Weights:
    return {"scale": None} if settings.get("use_scale", True) else {}


def highway_weights(settings: Settings, x: Shape | None) -> Weights:
    weights: Weights = dict.fromkeys(("kernel", "carry_kernel"), (_last(x), _last(x)))
    return weights | dict.fromkeys(("bias", "carry_bias"), (_last(x),)) if settings.get("use_bias", True) else weights


def only(role: str) -> WeightRule:
    return lambda settings, x: {role: None}


# Outputs


def unknown(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    return None


def unchanged(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    return inputs[0]


def same_rank(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    return inputs[0] and (None,) * len(inputs[0])


def dense(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    return inputs[0] and (*inputs[0][:-1], settings["units"])


def embedded(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    return inputs[0] and (*inputs[0], settings["output_dim"])


def flattened(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    return None, (_times(*inputs[0][1:]) if inputs[0] else None)


def reshaped(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    return None, *(None if size == -1 else size for size in settings["target_shape"])


def permuted(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    x, axes = inputs[0], settings["dims"]
    fits = x is not None and sorted(axes) == list(range(1, len(x)))
    return None, *(x[axis] if x and fits else None for axis in axes)


def repeated(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    return None, settings["n"], _last(inputs[0])


def dot(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    """Only for up to three axes, where all releases agree."""
    known, axes = [x for x in inputs if x and len(x) <= 3], _per_axis(settings["axes"], 2)
    if not len(known) == len(inputs) == len(axes) == 2:
        return None
    pairs = zip(known, axes, strict=True)
    return None, *(
        [size for x, axis in pairs for index, size in enumerate(x) if index not in (0, axis % len(x))] or [1]
    )


def broadcast(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    known = [x for x in inputs if x is not None]
    if len(known) < len(inputs):
        return None
    return known[0] if len(set(known)) == 1 else (None,) * max(map(len, known))


def concatenated(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    first, axis = next(filter(None, inputs), None), settings.get("axis", -1)
    if first is None or not isinstance(axis, int) or not -len(first) <= axis < len(first):
        return None
    sizes = [x[axis] if x and len(x) == len(first) else None for x in inputs]
    total = None if None in sizes else sum(filter(None, sizes))
    return tuple(total if index == axis % len(first) else size for index, size in enumerate(first))


def recurrent(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
    """An `RNN` has no `units` of its own, and its cell may take inputs of any rank."""
    x = inputs[0]
    if not settings.get("return_sequences"):
        return None, settings["units"]
    return *(x[:2] if x and len(x) == 3 else (None, None)), settings["units"]


def _windows(size: Size, window: int, stride: int, padding: str) -> Size:
    if size is None:
        return None
    covered = size - window + 1 if padding == "valid" else size
    return -(-covered // stride) if covered > 0 else None


def windowed(rank: int) -> OutputRule:
    """For a convolution or a pooling."""

    def output(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
        if (x := inputs[0]) and len(x) > rank + 2:  # From TensorFlow 2.3, a convolution took further batch axes.
            folded = output(settings, [x[-rank - 2 :]])
            return folded and (*x[: -rank - 1], *folded[1:])
        sizes, channels = _split(settings, inputs[0], rank)
        is_pooling = "kernel_size" not in settings
        windows = _per_axis(settings.get("pool_size", 2) if is_pooling else settings["kernel_size"], rank)
        strides = _per_axis(settings.get("strides") or (windows if is_pooling else 1), rank)
        rates = _per_axis(settings.get("dilation_rate", 1), rank)
        padding = str(settings.get("padding", "valid")).lower()
        counts = [
            _windows(size, (window - 1) * rate + 1, stride, padding)
            for size, window, rate, stride in zip(sizes, windows, rates, strides, strict=True)
        ]
        filters = settings.get("filters") or _times(channels, settings.get("depth_multiplier", 1))
        return _join(settings, inputs[0], counts, filters)

    return output


def resized(rank: int) -> OutputRule:
    """For a layer that changes the spatial sizes in a way that is not worked out here."""

    def output(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
        channels = settings.get("filters") or _split(settings, inputs[0], rank)[1]
        return _join(settings, inputs[0], [None] * rank, channels)

    return output


def globally_pooled(rank: int) -> OutputRule:
    def output(settings: Settings, inputs: Sequence[Shape | None]) -> Shape | None:
        channels = _split(settings, inputs[0], rank)[1]
        return _join(settings, inputs[0], [1] * rank, channels) if settings.get("keepdims") else (None, channels)

    return output
