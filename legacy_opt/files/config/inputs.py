"""The input of a Sequential model, which old configs leave implicit or leave out."""

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import catalog
from legacy_opt.files.config.tree import Config, children, input_shape_of, is_model, name_of
from legacy_opt.files.source import Weight


def make_explicit(model: Config, weights: list[Weight]) -> list[str]:
    """Start `model` with an InputLayer. Returns notes on what had to be inferred."""
    config = model["config"]
    if model["class_name"] != "Sequential":
        return []
    if not config["layers"]:
        raise MigrationError("The model has no layers.", "Check that this is the right file.")
    first, built = config["layers"][0], config.pop("build_input_shape", None)
    if first["class_name"] == "InputLayer":
        return []
    declared = input_shape_of(first) or built
    shape = declared or _shape_from_kernel(first, weights)
    config["layers"].insert(0, {
        "class_name": "InputLayer",
        "config": {"name": f"{name_of(first)}_input", "batch_input_shape": shape, "dtype": _dtype(first)},
    })  # fmt: skip
    return [] if declared else [f"The file stores no input shape; {tuple(shape)} follows from the first layer."]


def _dtype(layer: Config) -> str:
    if is_model(layer):
        return _dtype(
            next((child for child in children(layer) if child["class_name"] == "InputLayer"), children(layer)[0])
        )
    if layer["class_name"] in ("StringLookup", "TextVectorization"):
        return "string"
    dtype = str(layer["config"].get("dtype") or "float32")
    return "float32" if dtype.startswith("mixed") else dtype


def _shape_from_kernel(first: Config, weights: list[Weight]) -> list[int | None]:
    kind, config = first["class_name"], first["config"]
    kernel = next(
        (w.array.shape for w in weights if w.address[0] == name_of(first) and w.address[-1] == "kernel"), None
    )
    if kind == "Embedding":
        return [None, config.get("input_length")]
    if kernel and kind == "Dense":
        return [None, kernel[0]]
    if kernel and kind in ("Bidirectional", *catalog.RECURRENT) and len(kernel) == 2:
        return [None, None, kernel[0]]
    if kernel and kind in ("Conv1D", "Conv2D", "Conv3D") and config.get("data_format") != "channels_first":
        return [*[None] * (len(kernel) - 1), kernel[-2] * config.get("groups", 1)]
    raise MigrationError(
        "The Sequential model stores no input shape, and its first layer does not reveal one.",
        'Save its architecture as JSON, add "batch_input_shape" to the first layer, and pass this file as --weights.',
    )
