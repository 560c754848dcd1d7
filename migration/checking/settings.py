"""Settings that are compared as they are, because the numbers cannot show them or would be misleading."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import keras

from legacy_opt.files.config.tree import all_layers
from legacy_opt.files.source import Source
from migration import keras_private

_NOISE_KEYS = ("rate", "stddev", "dropout", "recurrent_dropout")


def _noise(config: dict[str, Any]) -> dict[str, float]:
    numbers = {key: config[key] for key in _NOISE_KEYS if isinstance(config.get(key), int | float)}
    return {key: round(float(value), 6) for key, value in numbers.items() if value}


def noise_differences(source: Source, model: keras.Model) -> Iterator[str]:
    """The check turns randomness off. Layers pair up by name, where that is unique."""
    new = {
        layer.name: layer
        for layer in keras_private.all_layers(model)
        if not hasattr(layer, "old_layer") and not isinstance(layer, keras.Model)
    }
    old = [layer["config"] for layer in all_layers(source.model)]
    uses = Counter(config.get("name") for config in old)
    for config in old:
        name, before = config.get("name"), _noise(config)
        if name in new and uses[name] == 1 and (before or _noise(vars(new[name]))):
            after = _noise(new[name].get_config())
            if before != after:
                yield f"Layer {name!r} had the noise settings {before}, and has {after}."


def training_differences(source: Source, model: keras.Model) -> Iterator[str]:
    """For a source that is compiled."""
    optimizer, steps = getattr(model, "optimizer", None), source.state.steps
    if not model.compiled or optimizer is None:
        yield "The original is compiled, and the converted model is not. Pass --no-optimizer if that is intended."
    elif model.trainable_variables and steps is not None and int(optimizer.iterations) != steps:
        yield f"The step counter is {int(optimizer.iterations)}, and was {steps}."
