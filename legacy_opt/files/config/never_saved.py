"""Settings that a layer had, and that its release left out of the file."""

from collections.abc import Collection, Iterator

from legacy_opt.files import changes
from legacy_opt.files.config import graph, layer_shapes
from legacy_opt.files.config.masks import trace_masks
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin

_ACTIVATIONS = ("Activation", "ELU", "LeakyReLU", "ReLU", "Softmax", "ThresholdedReLU")


def fill_in(model: Model, origin: Origin, findings: Findings) -> None:
    """Give the layers what the rest of the model tells, and report what stays a guess."""
    findings.gap(*unknown_interpolation(model, origin), *unknown_inversion(model, origin))
    findings.notes += [*assumed_not_to_invert(model, origin), *assumed_to_normalize(model, origin)]
    _report_causality(model, findings)
    _infer_dropped_channels(model, findings)
    _report_pooled_axis(model, findings)


def _lacking(model: Model, key: str, *kinds: str) -> list[Layer]:
    return [layer for layer in model.walk() if layer.kind in kinds and key not in layer.settings]


def _report_causality(model: Model, findings: Findings) -> None:
    """TensorFlow 1.14 saved no argument of these layers. From 2.10, `causal` is deprecated, and lost on any loading."""
    lacking = _lacking(model, "causal", "Attention", "AdditiveAttention")
    calls = [call for call in graph.calls_within(model) if call.layer in lacking]
    if layer := next((call.layer for call in calls if not call.kwargs.get("use_causal_mask")), None):
        cause = f"This tf.keras did not save `causal` of layer {layer.name!r}. It is taken to be false, the default."
        if "use_scale" in layer.settings:
            findings.note(f"{cause} If your code passed it, convert with --build.")
        else:
            findings.gap(Problem(cause, _remedy("causal")))


def infer_scales(model: Model, with_weights: Collection[str]) -> None:
    """TensorFlow 1.14 did not save `use_scale`. The scale is the only weight that its Attention can have."""
    for layer in _lacking(model, "use_scale", "Attention"):
        if layer.name in with_weights:
            layer.settings["use_scale"] = True


def _infer_dropped_channels(model: Model, findings: Findings) -> None:
    """No release saved which axis a spatial dropout takes for the channels. Its default was that of keras.json."""
    lacking = _lacking(model, "data_format", "SpatialDropout2D", "SpatialDropout3D")
    spatial = [layer for layer in model.walk() if (layer.kind or "").endswith(("2D", "3D", "DTranspose"))]
    seen = {layer.settings.get("data_format") for layer in spatial} - {None}
    if seen == {"channels_first"}:
        for layer in lacking:
            layer.settings["data_format"] = "channels_first"
    elif lacking and len(seen) > 1:
        cause = (
            f"Keras did not save the data_format of layer {lacking[0].name!r}, and the other layers have both. "
            "It is taken to be channels_last."
        )
        findings.gap(Problem(cause, _remedy("data_format"), training_only=True))


def _report_pooled_axis(model: Model, findings: Findings) -> None:
    """The first tf.keras whose 1D pooling took a `data_format` left it out. There, the default was channels_last."""
    lacking = _lacking(model, "data_format", "MaxPooling1D", "AveragePooling1D")
    convolutions = [layer for layer in model.walk() if layer.kind in ("Conv1D", "SeparableConv1D")]
    if lacking and any(layer.settings.get("data_format") == "channels_first" for layer in convolutions):
        cause = f"The file has no data_format for layer {lacking[0].name!r}. It is taken to be channels_last."
        findings.gap(Problem(cause, _remedy("data_format")))


def unknown_interpolation(model: Model, origin: Origin) -> list[Problem]:
    layers = _lacking(model, "interpolation", "UpSampling2D")
    if not layers or not origin.has(changes.LOSES_INTERPOLATION):
        return []
    cause = (
        f"This tf.keras did not save the interpolation of UpSampling2D, as in layer {layers[0].name!r}. "
        "It is taken to be nearest, which was the default."
    )
    return [Problem(cause, _remedy("interpolation"))]


def unknown_inversion(model: Model, origin: Origin) -> list[Problem]:
    layers = may_invert(model)
    if not layers or not origin.has(changes.LOSES_INVERSION):
        return []
    cause = (
        f"This tf.keras did not save `invert` of Normalization, and layer {layers[0].name!r} does more than "
        "prepare an input. It is taken to be false, which was the default."
    )
    return [Problem(cause, _remedy("invert"))]


def assumed_not_to_invert(model: Model, origin: Origin) -> list[str]:
    """The note for a model in which each Normalization that may have lost `invert` prepares an input."""
    layers = _lacking(model, "invert", "Normalization")
    if not layers or may_invert(model) or not origin.has(changes.LOSES_INVERSION):
        return []
    return [
        f"This tf.keras did not save `invert` of Normalization. Layer {layers[0].name!r} prepares an input, "
        "so it is taken to be false."
    ]


def assumed_to_normalize(model: Model, origin: Origin) -> list[str]:
    """No file shows whether its model had been loaded before."""
    adapted = [layer for layer in model.walk() if layer.kind == "Normalization" and layer.settings.get("mean") is None]
    if not adapted or not origin.has(changes.LOADING_IDLES_NORMALIZATION):
        return []
    return [
        f"Layer {adapted[0].name!r} uses its statistics. In this release, it stopped doing so once the model had been "
        "loaded from an H5 file. If you trained on after such a load, check with --data."
    ]


def assumed_to_end_masks(model: Model, origin: Origin) -> list[str]:
    """The note for a model in which a mask could have gone through a Lambda, to a recurrent layer or an output."""
    lambdas = [layer for layer in model.walk() if layer.kind == "Lambda"]
    if not lambdas or origin.has(changes.LAMBDA_SAVES_ITS_MASK):
        return []
    flow, further = trace_masks(model), trace_masks(model, lambdas)
    readers = (part for layer in further.reached - flow.reached for part in layer.walk() if "stateful" in part.settings)
    if further.outputs == flow.outputs and not any(readers):
        return []
    first = next(layer for layer in lambdas if layer in flow.reached)
    return [
        f"A mask reaches Lambda layer {first.name!r}, and this Keras did not save the `mask=` of such a layer. "
        "It is taken to have had none, the default. If your code passed one, convert with --build."
    ]


def may_invert(model: Model) -> list[Layer]:
    """A Normalization before all layers that give results prepares an input, so it is taken not to."""
    return [layer for layer in _normalizing_results(model, False) if "invert" not in layer.settings]


def _normalizing_results(model: Model, gets_results: bool) -> Iterator[Layer]:
    network = graph.graph_of(model)
    is_result = {ref.key: gets_results for ref in graph.refs_in(network.inputs)}
    for call in network.calls:
        arrives = any(is_result[ref.key] for ref in call.refs)
        if isinstance(call.layer, Model):
            yield from _normalizing_results(call.layer, arrives)
        elif arrives:
            yield from (layer for layer in call.layer.walk() if layer.kind == "Normalization")
        is_result[call.key] = arrives or any(map(_gives_results, call.layer.leaves()))


def _gives_results(layer: Layer) -> bool:
    """One with weights, as another Normalization has, or an activation."""
    has_weights = layer.record is not None and layer.record.weights is not layer_shapes.no_weights
    return has_weights or layer.kind in _ACTIVATIONS


def _remedy(key: str) -> str:
    return (
        f'Save the architecture as JSON, add "{key}" to each such layer as your code had it, '
        "then convert that with --saved-by, and with this file as --weights."
    )
