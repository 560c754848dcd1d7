"""The vocabularies of lookup layers, moved from wherever a container keeps them into the config."""

from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import catalog
from legacy_opt.files.config.tree import Config, all_layers, name_of
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers import text
from legacy_opt.files.source import Array


def _lacks_words(layer: Config) -> bool:
    return not isinstance(layer["config"].get("vocabulary"), list) or not layer["config"]["vocabulary"]


def take_from_metadata(layer: Config, metadata: str | None) -> None:
    """A SavedModel has adapted words in the layer's own metadata only."""
    config = plain_config(text.parse_json(metadata)).get("config", {}) if metadata else {}
    if _lacks_words(layer) and isinstance(config.get("vocabulary"), list):
        layer["config"]["vocabulary"] = config["vocabulary"]


def take_from_table(layer: Config, keys: Array, values: Array) -> None:
    words, indexes = (values, keys) if layer["config"].get("invert") else (keys, values)
    if _lacks_words(layer):
        ordered = [_word(word) for _, word in sorted(zip(indexes.read().tolist(), words.read().tolist(), strict=True))]
        special = ("", "[UNK]") if layer["class_name"] == "TextVectorization" else _special_tokens(layer["config"])
        layer["config"]["vocabulary"] = [word for word in ordered if word not in special]


def take_from_lines(layer: Config, content: bytes) -> None:
    words = content.decode().replace("\r\n", "\n").split("\n")
    if content and _lacks_words(layer):
        layer["config"]["vocabulary"] = (
            [int(word) for word in words] if layer["class_name"] == "IntegerLookup" else words
        )


def _word(word: Any) -> Any:
    return word.decode() if isinstance(word, bytes) else word


def _special_tokens(config: Config) -> tuple[Any, ...]:
    return config.get("mask_token"), config.get("oov_token")


def require_words(model: Config) -> None:
    """Refuse a lookup layer whose words are in another file, or nowhere."""
    for layer in all_layers(model):
        if layer["class_name"] not in catalog.LOOKUPS:
            continue
        config = layer["config"]
        if _lacks_words(layer):
            where = (
                f"names the file {config['vocabulary']!r}, which is never opened"
                if config.get("vocabulary")
                else "is not in the file"
            )
            raise MigrationError(
                f"The vocabulary of layer {name_of(layer)!r} {where}.",
                "In the old environment, pass the words as a list (`vocabulary=layer.get_vocabulary()`) and save "
                "again.",
            )
        for key in ("vocabulary_size", "has_input_vocabulary"):
            config.pop(key, None)
