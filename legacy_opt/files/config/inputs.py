"""The input of a Sequential or a subclassed model, which old configs leave implicit or leave out."""

from collections.abc import Sequence
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model, is_shape
from legacy_opt.files.findings import Findings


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


def make_explicit(model: Model, first_kernel: tuple[int, ...] | None, findings: Findings) -> None:
    """Start a Sequential model with an InputLayer. `first_kernel` is the shape of its first layer's kernel."""
    if not model.is_sequential:
        return
    if not model.layers:
        raise MigrationError("The model has no layers.", "Check that this is the right file.")
    first, built = model.layers[0], model.settings.pop("build_input_shape", None)
    if first.kind == "InputLayer":
        return
    shape = first.input_shape or (tuple(built) if is_shape(built) else None)
    if not shape:
        shape = _shape_from_kernel(first, first_kernel)
        findings.note(f"The file stores no input shape; {shape} follows from the first layer.")
    model.layers.insert(0, input_layer(f"{first.name}_input", InputSpec(shape, _input_dtype(first))))


def _input_dtype(layer: Layer) -> str:
    if isinstance(layer, Model) and layer.layers:
        return _input_dtype(next((child for child in layer.layers if child.kind == "InputLayer"), layer.layers[0]))
    if layer.class_name in ("StringLookup", "TextVectorization"):
        return "string"
    dtype = str(layer.settings.get("dtype") or "float32")
    return "float32" if dtype.startswith("mixed") else dtype


def _shape_from_kernel(first: Layer, kernel: tuple[int, ...] | None) -> Shape:
    settings = first.settings
    if first.kind == "Embedding":
        length = settings.get("input_length")
        return None, length if type(length) is int else None
    if kernel and first.kind == "Dense":
        return None, kernel[0]
    if kernel and len(kernel) == 2 and (first.kind == "Bidirectional" or first.family is Family.RECURRENT):
        return None, None, kernel[0]
    is_convolution = first.kind in ("Conv1D", "Conv2D", "Conv3D")
    if kernel and len(kernel) > 2 and is_convolution and settings.get("data_format") != "channels_first":
        return *[None] * (len(kernel) - 1), kernel[-2] * (settings.get("groups") or 1)
    raise MigrationError(
        "The Sequential model stores no input shape, and its first layer does not reveal one.",
        'Save its architecture as JSON, add "batch_input_shape" to the first layer, and pass this file as --weights.',
    )
