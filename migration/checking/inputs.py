"""Synthetic inputs that are valid for a model, exercise its masks, and do not all saturate it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from legacy_opt.files.config import graph
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.limits import count_values
from legacy_opt.files.source import Source
from migration.checking.open_axes import sample_shapes

_SAMPLES = 4
_INTEGERS = 5
_LARGE_SAMPLE = 2**15
_SCALES: dict[str, Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]] = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "0 to 1": lambda random, shape: random.uniform(0.02, 1, shape),
    "0 to 255": lambda random, shape: random.uniform(0, 255, shape),
    "small": lambda random, shape: random.normal(0, 0.03, shape),
}


@dataclass
class Demands:
    """What the layers that read an input need of it. `opaque` names those of them that are custom."""

    below: int | None = None
    words: list[str | int] = field(default_factory=list)
    sentences: bool = False
    padding: float | None = None
    opaque: set[str] = field(default_factory=set)


def demands_of(model: Model) -> list[Demands]:
    demands = [Demands() for _ in graph.refs_in(graph.graph_of(model).inputs)]
    _through_model(model, [[demand] for demand in demands])
    return demands


def _through_model(model: Model, arriving: list[list[Demands]]) -> list[Demands]:
    network = graph.graph_of(model)
    refs = graph.refs_in(network.inputs)
    flat = [demand for found in arriving for demand in found]
    state = {
        (ref.layer, 0): found
        for ref, found in zip(refs, arriving if len(arriving) == len(refs) else [flat] * len(refs), strict=True)
    }
    for call in network.calls:
        state[call.key] = _through_layer(call.layer, [state[ref.key] for ref in call.refs])
    return [demand for ref in graph.refs_in(network.outputs) for demand in state[ref.key]]


def _through_layer(layer: Layer, arriving: list[list[Demands]]) -> list[Demands]:
    """Returns the inputs whose raw values may still be in the layer's output."""
    kind, config = layer.class_name, layer.settings
    if isinstance(layer, Model):
        return _through_model(layer, arriving)
    if layer.kind == "TimeDistributed":
        return _through_layer(layer.inner["layer"], arriving)
    raw = list({id(demand): demand for found in arriving for demand in found}.values())
    limit = config.get("input_dim" if "Embedding" in kind else "num_tokens")
    for demand in raw:
        if layer.record is None:
            demand.opaque.add(layer.name)
        if isinstance(limit, int):
            demand.below = min(limit, demand.below or limit)
        if layer.family is Family.LOOKUP and not config.get("invert"):
            demand.words, demand.sentences = config["vocabulary"][:50], kind == "TextVectorization"
        if kind == "Masking" or config.get("mask_zero"):
            demand.padding = config.get("mask_value", 0)
    has_weights = any(part.record and part.record.weights(part.settings, None) for part in layer.walk())
    encodes = layer.family is Family.LOOKUP or kind in ("Hashing", "Discretization") or limit
    return [] if has_weights or encodes else raw


def _fit_to_inner_tables(source: Source, specs: Sequence[InputSpec], demands: Sequence[Demands]) -> None:
    """A custom layer with a table inside takes tokens: its integer inputs, or else those of at most two axes."""
    rows: dict[str, int] = {}
    for weight in source.weights:
        if weight.learnable is None and weight.is_table and weight.array.shape:
            count = weight.array.shape[0]
            rows[weight.layer] = min(count, rows.get(weight.layer, count))
    for name, count in rows.items():
        reaching = [(spec, demand) for spec, demand in zip(specs, demands, strict=True) if name in demand.opaque]
        integers = [(demand, min(count, _INTEGERS)) for spec, demand in reaching if "int" in spec.dtype]
        floats = [(demand, count) for spec, demand in reaching if "float" in spec.dtype and len(spec.shape) <= 2]
        for demand, below in integers or floats:
            demand.below = min(below, demand.below or below)


def _values(random: np.random.Generator, scale: str, shape: tuple[int, ...], dtype: str, demand: Demands) -> np.ndarray:
    if dtype == "string":
        words = [*filter(None, map(str, demand.words)), "Unseen!"]
        count = 3 if demand.sentences else 1
        texts = [" ".join(random.choice(words, count - index % count)) for index in range(int(np.prod(shape)))]
        return np.array(texts, object).reshape(shape)
    if demand.words:
        return random.choice([*demand.words, 987654], shape).astype(dtype)
    if demand.below:
        return random.integers(min(demand.padding is not None, demand.below - 1), demand.below, shape).astype(dtype)
    if "float" not in dtype:
        return random.integers(
            0, {"bool": 2, "uint8": 256}.get(dtype, 2 if scale == "small" else _INTEGERS), shape
        ).astype(dtype)
    return _SCALES[scale](random, shape).astype("float32" if dtype == "bfloat16" else dtype)


def _pad(values: np.ndarray, padding: float, shift: int) -> np.ndarray:
    """Samples of different lengths, which differ between inputs too."""
    for index, sample in enumerate(values if values.ndim > 1 and values.shape[1] > 1 else ()):
        cut = (index + shift) % min(len(sample), 4)
        sample[len(sample) - cut :] = padding
        if index == 1 and len(sample) > 4:
            sample[0] = padding
    return values


def candidates(source: Source, specs: Sequence[InputSpec]) -> Iterator[list[list[np.ndarray]]]:
    """For each guess at the unknown axes, a batch for each scale of values."""
    demands = demands_of(source.model)
    _fit_to_inner_tables(source, specs, demands)
    scales = (
        list(_SCALES)
        if any("float" in dtype and not (d.below or d.words) for (_, dtype), d in zip(specs, demands, strict=True))
        else ["normal", "small"]
    )
    for attempt, shapes in enumerate(sample_shapes(source.model, specs)):
        samples = next(
            (shape[0] for shape, _ in specs if shape[0]),
            2 if sum(map(count_values, shapes)) > _LARGE_SAMPLE else _SAMPLES,
        )
        random, batches = np.random.default_rng(attempt), []
        for scale in scales:
            batch = [
                _values(random, scale, (samples, *shape), dtype, d)
                for shape, (_, dtype), d in zip(shapes, specs, demands, strict=True)
            ]
            batches.append(
                [
                    x if d.padding is None else _pad(x, d.padding, place)
                    for place, (x, d) in enumerate(zip(batch, demands, strict=True))
                ]
            )
        yield batches


def liveliness(predictions: Sequence[np.ndarray]) -> float:
    """Higher for outputs that are finite, moderate, and not stuck at 0 or 1."""
    values = np.concatenate([np.ravel(y).astype(float) for y in predictions if y.dtype.kind in "fiub"] or [np.zeros(1)])
    if not np.isfinite(values).all():
        return -1.0
    size = np.abs(values)
    return float(np.mean((size > 1e-4) & (np.abs(size - 1) > 1e-4) & (size < 1e3)).round(1))


def _classes_for(prediction: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Every other one is among the less likely half: only a sure mistake shows whether a loss clips."""
    count = prediction.shape[-1]
    ranks = random.integers(0, count, prediction.shape[:-1])
    ranks.reshape(-1)[::2] //= 2
    return np.take_along_axis(np.argsort(prediction, kind="stable"), ranks[..., None], -1)[..., 0]


def target_for(loss_name: str, prediction: np.ndarray, random: np.random.Generator) -> np.ndarray:
    name, shape = loss_name.replace("_", "").lower(), prediction.shape
    if name.startswith("addons>triplet"):  # One label for each sample, with both positive and negative pairs.
        return (np.arange(shape[0]) % 2).astype("float32")[:, None]
    classes = _classes_for(prediction, random) if len(shape) > 1 else None
    if classes is not None and name.startswith("sparse"):
        return classes[..., None].astype("float32")
    if classes is not None and name.startswith(("categorical", "kl")):
        return (classes[..., None] == np.arange(shape[-1])).astype("float32")
    if name.startswith(("binary", "bce", "addons>sigmoidfocal")) or "hinge" in name:
        return random.integers(0, 2, shape).astype("float32")
    return random.uniform(0.1, 1, shape).astype("float32")
