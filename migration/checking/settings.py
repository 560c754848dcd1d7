"""Settings that the numbers cannot show, because the check turns randomness off."""

from collections.abc import Iterator
from typing import Any

import keras

from legacy_opt.files.architecture import all_layers
from legacy_opt.files.source import Source
from migration import keras_private

_KEYS = ("rate", "stddev", "dropout", "recurrent_dropout")


def _noise(config: dict[str, Any]) -> set[tuple[str, float]]:
    return {
        (key, round(float(config[key]), 6)) for key in _KEYS if isinstance(config.get(key), int | float) and config[key]
    }


def differences(source: Source, model: keras.Model) -> Iterator[str]:
    new = {layer.name: layer for layer in keras_private.all_layers(model) if not hasattr(layer, "old_layer")}
    old = [layer["config"] for layer in all_layers(source.model)]
    names = [config.get("name") for config in old]
    for config in old:
        name = config.get("name")
        if (
            name in new
            and not isinstance(new[name], keras.Model)
            and (_noise(config) or _noise(vars(new[name])))
            and names.count(name) == 1
        ):
            before, after = _noise(config), _noise(new[name].get_config())
            if before != after:
                yield f"Layer {name!r} had the noise settings {dict(before)}, and has {dict(after)}."
