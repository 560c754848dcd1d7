"""The vocabularies of lookup layers, moved from wherever a container keeps them into the settings."""

from collections.abc import Mapping

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import mismatch


def _lacks_words(layer: Layer) -> bool:
    words = layer.settings.get("vocabulary")
    return not isinstance(words, list) or not words


def take_from_metadata(layer: Layer, settings: Settings) -> None:
    """A SavedModel has adapted words in the layer's own metadata only."""
    if _lacks_words(layer) and isinstance(settings.get("vocabulary"), list):
        layer.settings["vocabulary"] = settings["vocabulary"]


def take_from_table(layer: Layer, keys: Array, values: Array) -> None:
    """The table wins over words from code, as it did when the weights were loaded."""
    if not keys.size:
        return
    if len(keys.shape) != 1 or keys.shape != values.shape:
        raise mismatch(f"the table of layer {layer.name!r} has {keys.size} keys and {values.size} values")
    words, indexes = (values, keys) if layer.settings.get("invert") else (keys, values)
    pairs = sorted(zip(indexes.read().tolist(), words.read().tolist(), strict=True))
    ordered = {index: word.decode() if isinstance(word, bytes) else word for index, word in pairs}
    if layer.kind == "TextVectorization":
        special: tuple[object, ...] = ("", "[UNK]")
    else:
        special = (layer.settings.get("mask_token"), layer.settings.get("oov_token"))
    ordinary = {index: word for index, word in ordered.items() if word not in special}
    layer.settings["vocabulary"] = list(ordinary.values())
    if layer.settings.get("invert") and ordinary:
        _keep_indices(layer, list(ordinary))


def _keep_indices(layer: Layer, indices: list[int]) -> None:
    """Up to TensorFlow 2.4, an inverse lookup had an index for unknown words only where its vocabulary listed one."""
    if indices[-1] - indices[0] >= len(indices):
        raise MigrationError(
            f"The inverse lookup {layer.name!r} lists its unknown token among the words, which Keras 3 forbids.",
            "In the old environment, end the model before that layer, and look the words up afterwards.",
        )
    layer.settings["num_oov_indices"] = indices[0] - (layer.settings.get("mask_token") is not None)


def take_from_lines(layer: Layer, content: bytes) -> None:
    if not content or not _lacks_words(layer):
        return
    words = content.decode().replace("\r\n", "\n").split("\n")
    if layer.kind != "IntegerLookup":
        layer.settings["vocabulary"] = words
    elif all(word.removeprefix("-").isdecimal() for word in words):
        layer.settings["vocabulary"] = [int(word) for word in words]
    else:
        raise mismatch(f"the vocabulary of layer {layer.name!r} holds more than whole numbers")


def take_idf_weights(model: Model, lists: dict[str, list[Array]]) -> dict[str, list[Array]]:
    """An H5 file lists them as the weight of their layer. Returns the other layers' `lists`."""
    others = dict(lists)
    for layer in model.layers:
        is_tf_idf = layer.family is Family.LOOKUP and layer.settings.get("output_mode") == "tf_idf"
        if is_tf_idf and len(lists.get(layer.name, ())) == 1:
            layer.settings["idf_weights"] = others.pop(layer.name)[0].read().tolist()
    return others


def take_from_code(model: Model, adapted: Mapping[str, list[str | int]], findings: Findings) -> None:
    """For layers whose words the file lacks, as a checkpoint of a later TensorFlow does."""
    for layer in model.walk():
        if layer.family is Family.LOOKUP and _lacks_words(layer) and layer.name in adapted:
            layer.settings["vocabulary"] = words = adapted[layer.name]
            findings.note(
                f"The file holds no words for layer {layer.name!r}, which has the {len(words)} that your code gave it. "
                "They are right only if it adapted on the same data as in training."
            )


def require_words(model: Model) -> None:
    """Refuse a lookup layer whose words are in another file, or nowhere."""
    for layer in model.walk():
        if layer.family is not Family.LOOKUP:
            continue
        if _lacks_words(layer):
            path = layer.settings.get("vocabulary")
            where = f"names the file {path!r}, which is never opened" if path else "is not in the file"
            raise MigrationError(
                f"The vocabulary of layer {layer.name!r} {where}.",
                "In the old environment, pass the words as a list (`vocabulary=layer.get_vocabulary()`) and save "
                "again.",
            )
        for key in ("vocabulary_size", "has_input_vocabulary"):
            layer.settings.pop(key, None)
        _match_idf_weights(layer.settings)


def _match_idf_weights(settings: Settings) -> None:
    """Stored weights start with those of the unknown words, and are padded to `max_tokens`. Keras takes one a word."""
    words, weights = settings["vocabulary"], settings.get("idf_weights")
    if not isinstance(weights, list) or len(weights) <= len(words):
        return
    unknown = settings.get("oov_token", "[UNK]")
    if unknown not in words:
        settings["vocabulary"] = [unknown] * settings.get("num_oov_indices", 1) + words
    settings["idf_weights"] = weights[: len(settings["vocabulary"])]
