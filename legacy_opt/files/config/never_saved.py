"""Settings that a layer had, and that its release left out of the file."""

from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.config import graph, layer_shapes
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin


def unknown_interpolation(model: Model, origin: Origin) -> list[Problem]:
    layers = [layer for layer in model.walk() if layer.kind == "UpSampling2D" and "interpolation" not in layer.settings]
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
        f"This tf.keras did not save `invert` of Normalization, and layer {layers[0].name!r} comes after layers "
        "that learn. It is taken to be false, which was the default."
    )
    return [Problem(cause, _remedy("invert"))]


def assumed_not_to_invert(model: Model, origin: Origin) -> list[str]:
    """The note for a model in which each Normalization that may have lost `invert` prepares an input."""
    layers = [layer for layer in model.walk() if layer.kind == "Normalization" and "invert" not in layer.settings]
    if not layers or may_invert(model) or not origin.has(changes.LOSES_INVERSION):
        return []
    return [
        f"This tf.keras did not save `invert` of Normalization. Layer {layers[0].name!r} prepares an input, "
        "so it is taken to be false."
    ]


def may_invert(model: Model) -> list[Layer]:
    """A Normalization before all learning layers prepares an input, so it is taken not to."""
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
        is_result[call.key] = arrives or any(map(_learns, call.layer.leaves()))


def _learns(layer: Layer) -> bool:
    has_weights = layer.record is not None and layer.record.weights is not layer_shapes.no_weights
    return has_weights and layer.kind != "Normalization"


def _remedy(key: str) -> str:
    return (
        f'Save the architecture as JSON, add "{key}" to each such layer as your code had it, '
        "then convert that with --saved-by, and with this file as --weights."
    )
