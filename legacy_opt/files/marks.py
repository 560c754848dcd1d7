"""The habits of the release that wrote a file, which tell releases with one stored version apart."""

import re
from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.changes import Change
from legacy_opt.files.config import keras1, recognition, tree
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Model
from legacy_opt.files.containers.checkpoint import Checkpoint
from legacy_opt.files.containers.contents import Contents
from legacy_opt.files.containers.flat_weights import FlatWeights
from legacy_opt.files.modes import Loop
from legacy_opt.files.releases import Marks

Mark = tuple[Change, bool]
_IN_THE_GRAPHS_LOOP = re.compile(r"training(_\d+)?/")


def read_marks(found: Contents, model: Model, compiled: Settings) -> Marks:
    """`model` must still be in the file's own spelling."""
    flat = found.weights if isinstance(found.weights, FlatWeights) else None
    shown = [*_of_training(compiled, flat), *_of_layers(model), *_of_weights(model, flat), *_of_initializers(model)]
    shown += of_slot_names(flat)
    backend = found.backend or (flat.likely_backend() if flat else None)
    is_keras1 = keras1.looks_like_keras1(model)
    return Marks(found.keras_version, backend, found.tensorflow, is_keras1, shown, read_loop(found, compiled))


def read_loop(found: Contents, compiled: Settings) -> Loop:
    return Loop(_was_saved_by_a_graph(compiled), _has_slots_of_a_graph(found, compiled))


def _was_saved_by_a_graph(compiled: Settings) -> bool | None:
    """From TensorFlow 2.2, only the loop of graph mode lists `sample_weight_mode` before `weighted_metrics`."""
    keys = list(compiled)
    if not {"weighted_metrics", "loss_weights", "optimizer_config"} <= set(keys):
        return None
    return "sample_weight_mode" in keys and keys.index("sample_weight_mode") < keys.index("weighted_metrics")


def _has_slots_of_a_graph(found: Contents, compiled: Settings) -> bool | None:
    """A model that was compiled for sample weights could go to that loop even in eager execution."""
    if compiled.get("weighted_metrics") or compiled.get("sample_weight_mode"):
        return None
    if isinstance(found.weights, Checkpoint):  # Many are of a loop of the user's, whose names show nothing.
        return any(map(_IN_THE_GRAPHS_LOOP.match, found.weights.graph.slot_names())) or None
    arrays = found.weights.of_optimizer if isinstance(found.weights, FlatWeights) else []
    if any(_IN_THE_GRAPHS_LOOP.match(array.name) for array in arrays):
        return True
    scopes = {array.name.partition("/")[0] for array in arrays if "/" in array.name}
    # Other scopes are those of a training loop of the user's.
    return False if list(scopes) == [tree.arguments_of(compiled.get("optimizer_config", {})).get("name")] else None


def _of_training(compiled: Settings, flat: FlatWeights | None) -> Iterator[Mark]:
    keys = list(compiled)
    if "optimizer_config" not in keys or "loss_weights" not in keys:
        return
    yield changes.SAVES_OPTIMIZER_FIRST, keys[0] == "optimizer_config"
    yield changes.SAVES_WEIGHTED_METRICS, "weighted_metrics" in keys
    if "sample_weight_mode" in keys:
        yield changes.SAVES_LOSS_WEIGHTS_FIRST, keys.index("loss_weights") < keys.index("sample_weight_mode")
    # Later releases kept the `get_updates` classes only in a private module.
    yield changes.OPTIMIZER_V2, "name" in tree.arguments_of(compiled["optimizer_config"])
    metrics = compiled.get("metrics")
    has_trained = flat is not None and len(flat.of_optimizer) > 1  # Training builds the metrics.
    if has_trained and isinstance(metrics, list) and any(isinstance(metric, str) for metric in metrics):
        yield changes.SAVES_BUILT_METRICS, False
    if "'MeanMetricWrapper'" in repr(metrics):
        yield changes.SAVES_BUILT_METRICS, True


def _of_layers(model: Model) -> Iterator[Mark]:
    layers = list(model.walk())
    if any(layer.class_name == "BatchNormalizationV1" for layer in layers):
        yield changes.NAMES_BATCHNORM_V1, True
    elif any(layer.class_name == "BatchNormalization" for layer in layers):
        yield changes.NAMES_BATCHNORM_V1, False
    for layer in layers:
        if layer.class_name == "InputLayer":
            yield changes.SAVES_RAGGED, "ragged" in layer.settings
        if layer.class_name == "UpSampling2D":
            yield changes.SAVES_INTERPOLATION, "interpolation" in layer.settings
        if layer.class_name == "TFOpLambda":
            yield changes.OPERATIONS_ARE_TF_OP_LAMBDAS, True
        if layer.class_name in changes.ADDED_LAYERS and recognition.why_not_keras_own(layer) is None:
            yield changes.ADDED_LAYERS[layer.class_name], True


def _of_weights(model: Model, flat: FlatWeights | None) -> Iterator[Mark]:
    has_cells = any(layer.class_name in ("LSTM", "GRU") for layer in model.walk() if layer.family is Family.RECURRENT)
    if flat and has_cells:
        yield from of_cell_names(flat)


def of_cell_names(flat: FlatWeights) -> list[Mark]:
    """For the weights of a model with an LSTM or a GRU."""
    return [(changes.CELLS_NAME_THEIR_WEIGHTS, any("lstm_cell" in name or "gru_cell" in name for name in flat.names()))]


def of_slot_names(flat: FlatWeights | None) -> list[Mark]:
    """A scope shows nothing, since TensorFlow 2 had a graph mode too."""
    is_bare = flat is not None and any(re.fullmatch(r"[a-z_]+_0:0", array.name) for array in flat.of_optimizer)
    return [(changes.SLOTS_HAVE_BARE_NAMES, True)] if is_bare else []


def _of_initializers(model: Model) -> Iterator[Mark]:
    """TensorFlow 2 has the old initializers too, but a layer's default for its bias is never one of them."""
    configs = [value for layer in model.walk() for key, value in layer.settings.items() if key.endswith("initializer")]
    zeros = [value for value in configs if isinstance(value, dict) and value.get("class_name") == "Zeros"]
    if zeros:
        yield changes.INITIALIZERS_SAVE_DTYPE, all("dtype" in tree.arguments_of(value) for value in zeros)
