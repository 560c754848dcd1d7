"""Settings that are compared as they are, because the numbers cannot show them or would be misleading."""

from collections import Counter
from collections.abc import Iterator

import keras
import numpy as np

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.source import Source
from migration import keras_private
from modern_opt import compat


def _noise(config: Settings, keys: tuple[str, ...]) -> dict[str, float | list[float]]:
    return {key: np.round(config[key], 6).tolist() for key in keys if config.get(key)}


def noise_differences(source: Source, model: keras.Model) -> Iterator[str]:
    """The check turns randomness off, so its settings are compared. Layers pair up by name, where that is unique."""
    new = {layer.name: layer for layer in keras_private.all_layers(model) if not hasattr(layer, "old_layer")}
    uses = Counter(layer.name for layer in source.model.walk())
    for layer in source.model.walk():
        if layer.record and layer.record.noise and layer.name in new and uses[layer.name] == 1:
            counterpart = new[layer.name]
            while isinstance(counterpart, compat.Shared):
                counterpart = counterpart.layer
            before, after = (
                _noise(config, layer.record.noise) for config in (layer.settings, counterpart.get_config())
            )
            if before != after:
                yield f"Layer {layer.name!r} had the noise settings {before}, and has {after}."


def training_differences(source: Source, model: keras.Model) -> Iterator[str]:
    """What keeps the model from training as its compiled source did."""
    optimizer, steps = getattr(model, "optimizer", None), source.state.steps
    if not model.compiled or optimizer is None:
        yield "The original is compiled, and the converted model is not. Pass --no-optimizer if that is intended."
    elif model.trainable_variables and steps is not None and int(optimizer.iterations) != steps:
        yield f"The step counter is {int(optimizer.iterations)}, and was {steps}."
