"""The input of a Sequential or a subclassed model, which old configs leave implicit or leave out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import layer_shapes
from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model, is_shape
from legacy_opt.files.findings import Findings

WeightShapes = Mapping[str, tuple[int, ...]]
"""The shapes of one layer's stored weights, by role."""


class InputSpec(NamedTuple):
    shape: Shape
    dtype: str


def input_layer(name: str, spec: InputSpec) -> Layer:
    return Layer("InputLayer", {"name": name, "batch_input_shape": list(spec.shape), "dtype": spec.dtype})


def around_subclass(subclass: Layer, inputs: Sequence[InputSpec]) -> Model:
    """A subclassed model has no graph of layers, so it becomes the one custom layer of a Sequential."""
    subclass.settings = {"name": "model"} | subclass.settings
    subclass.is_whole_model = True
    if len(inputs) != 1:
        return Model("Sequential", {"name": "sequential", "build_input_shape": [None]}, layers=[subclass])
    return Model("Sequential", {"name": "sequential"}, layers=[input_layer("input", inputs[0]), subclass])


def make_explicit(model: Model, stored: Mapping[str, WeightShapes], findings: Findings) -> None:
    """Start a Sequential model with an InputLayer that Keras can build it on. `stored` is by layer name."""
    if not model.is_sequential:
        return
    if not model.layers:
        raise MigrationError("The model has no layers.", "Check that this is the right file.")
    first, built = model.layers[0], model.settings.pop("build_input_shape", None)
    if first.kind == "InputLayer":
        return
    model.was_deferred = not first.input_shape
    shape = first.input_shape or (tuple(built) if is_shape(built) else None)
    if not shape:
        if any(layer.settings.get("stateful") for layer in model.walk()):
            raise _no_shape(" It has a stateful RNN, which needs the batch size too.")
        shape = _shape_from_weights(model.layers, stored)
        findings.note(f"The file stores no input shape; {shape} follows from the first weights.")
    model.layers.insert(0, input_layer(f"{first.name}_input", InputSpec(shape, _input_dtype(first))))


def _input_dtype(layer: Layer) -> str:
    if isinstance(layer, Model) and layer.layers:
        return _input_dtype(next((child for child in layer.layers if child.kind == "InputLayer"), layer.layers[0]))
    if layer.class_name in ("StringLookup", "TextVectorization"):
        return "string"
    dtype = str(layer.settings.get("dtype") or "float32")
    return "float32" if dtype.startswith("mixed") else dtype


def _shape_from_weights(layers: Sequence[Layer], stored: Mapping[str, WeightShapes]) -> Shape:
    """The first layer that changes shapes tells what it took, where the ones before it keep any shape."""
    for layer, following in zip(layers, [*layers[1:], None], strict=True):
        kernel = stored.get(layer.name, {}).get("kernel")
        if shape := _shape_taken_by(layer, kernel):
            return shape
        if layer.kind == "Flatten" and following and following.kind == "Dense":
            # Any shape of this size would do, and the file does not say which it was.
            raise _no_shape(f" Its samples have {stored.get(following.name, {}).get('kernel', ('?',))[0]} values.")
        if not (layer.record and layer.record.output in (layer_shapes.unchanged, layer_shapes.same_rank)):
            break
    raise _no_shape("")


def _shape_taken_by(layer: Layer, kernel: tuple[int, ...] | None) -> Shape | None:
    settings = layer.settings
    if layer.kind == "Embedding":
        length = settings.get("input_length")
        return None, length if type(length) is int else None
    if layer.kind == "TextVectorization":
        return None, 1
    if not kernel:
        return None
    if layer.kind == "Dense":
        return None, kernel[0]
    if len(kernel) == 2 and (layer.kind in ("Bidirectional", "TimeDistributed") or layer.family is Family.RECURRENT):
        return None, None, kernel[0]
    if len(kernel) > 2 and layer.kind in ("Conv1D", "Conv2D", "Conv3D"):
        channels, sizes = kernel[-2] * (settings.get("groups") or 1), [None] * (len(kernel) - 2)
        return (None, channels, *sizes) if settings.get("data_format") == "channels_first" else (None, *sizes, channels)
    return None


def _no_shape(hint: str) -> MigrationError:
    return MigrationError(
        f"The Sequential model stores no input shape, and its weights do not reveal one.{hint}",
        'Save its architecture as JSON, add "batch_input_shape" to the first layer, and pass this file as --weights. '
        "With --build, give the first layer an `input_shape`.",
    )
