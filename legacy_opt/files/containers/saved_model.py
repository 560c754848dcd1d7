"""A SavedModel, rebuilt from its Keras metadata and its checkpoint. Its graph is only read, and never loaded."""

import functools
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import Layer, Model, arguments_of
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers import text
from legacy_opt.files.containers.checkpoint import Checkpoint
from legacy_opt.files.containers.contents import Container, Contents, MalformedError, require_part
from legacy_opt.files.containers.protobuf import DTYPES, Message, sizes_in
from legacy_opt.files.containers.tensor_bundle import Bundle
from legacy_opt.files.origin import Origin
from legacy_opt.files.weights import vocabularies
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import WeightOwner
from legacy_opt.files.weights.weight import Weight

_MAX_PROTOBUF_BYTES = 2**31
_WITHOUT_CONFIG = "layer was saved without config"
_PARTS = ("saved_model.pb", "keras_metadata.pb", "fingerprint.pb")


def _variables_in(folder: Path) -> Bundle:
    """An upload through a browser drops the subfolder."""
    is_flattened = (folder / "variables.index").exists() and not (folder / "variables" / "variables.index").exists()
    return Bundle(folder / "variables" if is_flattened else folder / "variables" / "variables")


class SavedVariables(Checkpoint):
    """A SavedModel's checkpoint. `metadata` has the Keras JSON of each object, by the same numbers.

    Attributes:
        translated: For each layer without source, the nodes of its weights by the steps of their addresses.
    """

    def __init__(self, folder: Path, graph: Message, metadata: dict[int, str]) -> None:
        super().__init__(_variables_in(folder))
        self._graph, self._metadata = graph, metadata
        self.translated: dict[Layer, dict[tuple[str, ...], int]] = {}

    @property
    def graph_def(self) -> Message:
        return self._graph.message("graph_def")

    def saved_object(self, node: int) -> Message:
        if node not in self._saved_objects[0]:
            raise MalformedError("its graph refers to an object that it does not have")
        return self._saved_objects[0][node]

    def concrete_function(self, name: str) -> Message:
        if name not in self._saved_objects[1]:
            raise MalformedError(f"its graph refers to {name!r}, which it does not have")
        return self._saved_objects[1][name]

    def metadata_below(self, node: int) -> str:
        """The Keras JSON of an object and of all its parts, one after another."""
        return "".join(self._metadata.get(part, "") for part in self.graph.below(node))

    def _variables_of(self, owner: WeightOwner[int]) -> dict[tuple[str, ...], int | None]:
        return dict(self.translated[owner.layer]) if owner.layer in self.translated else super()._variables_of(owner)

    def bind(self, model: Model, written_by: Origin) -> list[Weight]:
        self._flag_nested_models(model, self.find_model(model))
        return super().bind(model, written_by)

    def _flag_nested_models(self, model: Model, node: int) -> None:
        """A model's own `trainable` is in its metadata, and seldom in its config."""
        nested = [layer for layer in model.layers if isinstance(layer, Model)]
        nodes = self.members(node, model) if nested else {}
        for layer in nested:
            if (found := nodes.get(layer.name)) is not None and found in self._metadata:
                if text.parse_object(self._metadata[found], "the Keras metadata").get("trainable") is False:
                    layer.settings["trainable"] = False
                self._flag_nested_models(layer, found)

    def find_model(self, model: Model) -> int:
        return super().find_model(model) if self._selected else 0

    def restore_words(self, layer: Layer, node: int) -> None:
        if node in self._metadata:
            vocabularies.take_from_metadata(layer, arguments_of(plain_config(text.parse_json(self._metadata[node]))))
        super().restore_words(layer, node)
        for table in self.tables_of(node):
            constants = self._constants_of(table)
            if len(constants) == 2:
                vocabularies.take_from_table(layer, *constants)

    @functools.cached_property
    def _saved_objects(self) -> tuple[dict[int, Message], dict[str, Message], dict[str, Message]]:
        """The objects by number, the traced functions by name, and the operations by name."""
        objects = self._graph.message("object_graph_def")
        return (
            dict(enumerate(objects.messages("nodes"))),
            {entry.text("key"): entry.message("value") for entry in objects.messages("concrete_functions")},
            {node.text("name"): node for node in self._graph.message("graph_def").messages("node")},
        )

    def _constants_of(self, table: int) -> list[Array]:
        """A static table's keys and values exist only as the constants that its initializer is bound to."""
        nodes, functions, operations = self._saved_objects
        try:
            links = [link for link in nodes[table].messages("children") if link.text("local_name") == "_initialize"]
            names = [nodes[link.integer("node_id")].message("function").text("concrete_functions") for link in links]
            bound = [nodes[number] for name in names for number in functions[name].integers("bound_inputs")]
            constants = [
                operations[node.message("constant").text("operation")] for node in bound if node.has("constant")
            ]
        except KeyError as error:
            raise MalformedError(f"its graph refers to {error}, which it does not have") from error
        values = [entry for node in constants for entry in node.messages("attr") if entry.text("key") == "value"]
        return [Array.holding("", _tensor(entry.message("value").message("tensor"))) for entry in values]


def _tensor(proto: Message) -> np.ndarray:
    if DTYPES.get(proto.integer("dtype")) == "string":
        return np.array(proto.blobs("string_val"), object)
    content = b"".join(proto.blobs("tensor_content"))
    if content:
        return np.frombuffer(content, "<i8", len(content) // 8)
    return np.array(proto.integers("int64_val"), np.uint64).astype(np.int64)


def _inference_only_advice(path: Path) -> str:
    folder = str(path) if path.is_dir() else "THE_UNPACKED_FOLDER"
    return (
        "For inference only, and if you trust the file, whose graph will run:\n"
        "    import keras\n"
        f"    layer = keras.layers.TFSMLayer({folder!r}, call_endpoint='serving_default')"
    )


def _read_message(path: Path, kind: str) -> Message:
    limits.enforce(require_part(path, path.parent).stat().st_size, _MAX_PROTOBUF_BYTES, "bytes of protocol buffer")
    return Message(kind, path.read_bytes())


def _read_metadata(folder: Path, graph: Message) -> tuple[dict[int, str], list[Path]]:
    """The Keras JSON of each object, and the further file that it came from, if any."""
    nodes = graph.message("object_graph_def").messages("nodes")
    inside = {
        number: found for number, node in enumerate(nodes) if (found := node.message("user_object").text("metadata"))
    }
    # Up to TensorFlow 2.4 the metadata is in the graph; a file beside it is then from another save.
    if 0 in inside:
        return inside, []
    path = folder / "keras_metadata.pb"
    nodes = _read_message(path, "SavedMetadata").messages("nodes") if path.exists() else []
    beside = {node.integer("node_id"): node.text("metadata") for node in nodes}
    if 0 not in beside:
        raise MigrationError(
            f"{folder} has no Keras metadata: it was exported for serving, or its keras_metadata.pb is missing.",
            f"Look for a copy that `model.save` wrote. {_inference_only_advice(folder)}",
        )
    return beside, [path]


def _serving_inputs(graph: Message) -> list[InputSpec]:
    entries = [entry for entry in graph.messages("signature_def") if entry.text("key") == "serving_default"]
    tensors = [item.message("value") for entry in entries for item in entry.message("value").messages("inputs")]
    return [
        InputSpec(
            tuple(size if size < 2**63 else None for size in sizes_in(tensor.message("tensor_shape"))),
            DTYPES.get(tensor.integer("dtype"), "float32"),
        )
        for tensor in tensors
    ]


def _name_layers_without_config(model: object) -> None:
    layers = arguments_of(model).get("layers")
    for place, layer in enumerate(layers if isinstance(layers, list) else ()):
        if _WITHOUT_CONFIG in arguments_of(layer):
            layer["config"] = {"name": layer.get("name") or f"{str(layer.get('class_name')).lower()}_{place}"}


def _architecture(root: Settings) -> object:
    """If one layer had no `get_config`, only the second config is there, with a mark in the place of that layer's."""
    model = root.get("model_config")
    if not arguments_of(model) or _WITHOUT_CONFIG in arguments_of(model):
        config = {} if _WITHOUT_CONFIG in arguments_of(root) else root.get("config", {})
        model = {"class_name": root.get("class_name"), "config": config}
        _name_layers_without_config(model)
    if isinstance(model, dict) and model.get("class_name") == "Sequential" and root.get("build_input_shape"):
        arguments_of(model).setdefault("build_input_shape", root["build_input_shape"])
    return model


def _read_export(folder: Path, graph: Message, config: Path, stack: ExitStack) -> Contents:
    """`save_keras_model` and `export_saved_model`, up to TensorFlow 2.1, kept the model's JSON among the assets."""
    found, variables = text.ARCHITECTURE.read(config, stack), Checkpoint(_variables_in(folder))
    files = [folder / "saved_model.pb", config, *variables.bundle.files]
    tensorflow = graph.message("meta_info_def").text("tensorflow_version")
    return replace(found, path=folder, files=files, tensorflow=tensorflow, weights=variables)


def _read(folder: Path, stack: ExitStack) -> Contents:
    path = folder / "saved_model.pb"
    graph = _read_message(path, "SavedModel").message("meta_graphs")
    if (config := folder / "assets" / "saved_model.json").is_file():
        return _read_export(folder, graph, config, stack)
    metadata, more_files = _read_metadata(folder, graph)
    root, variables = text.parse_object(metadata[0], "the Keras metadata"), SavedVariables(folder, graph, metadata)
    return Contents(
        folder,
        [path, *more_files, *variables.bundle.files],
        _architecture(root),
        root.get("training_config"),
        keras_version=str(root["keras_version"]) if root.get("keras_version") else None,
        tensorflow=graph.message("meta_info_def").text("tensorflow_version"),
        weights=variables,
        inputs=_serving_inputs(graph),
    )


def _latest_version(folder: Path) -> Path | None:
    """TensorFlow Serving wants a folder for each version, and serves the highest."""
    versions = [path for path in folder.iterdir() if path.name.isdecimal() and (path / "saved_model.pb").exists()]
    return max(versions, key=lambda path: int(path.name), default=None)


def _locate(path: Path, head: bytes) -> Path | None:
    if path.is_dir():
        return path if (path / "saved_model.pb").exists() else _latest_version(path)
    return path.parent if path.name.lower() in _PARTS else None


SAVED_MODEL = Container("SavedModel", _locate, _read, last_resort=_inference_only_advice)
