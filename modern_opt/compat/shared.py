from typing import Any, Self

import keras

from modern_opt.compat.registry import register


@register
class Shared(keras.layers.Layer):
    """Calls `layer`, and keeps it one object through saving when several models use it.

    Keras 3.16 marks a layer as shared when it meets it again. If the first meeting
    was inside a nested model, that mark is lost, and the file does not load.
    """

    def __init__(self, layer: keras.layers.Layer, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.layer = layer

    def build(self, input_shape: Any = None) -> None:
        """The first call builds the layer."""

    def call(self, inputs: Any, **kwargs: Any) -> Any:
        return self.layer(inputs, **kwargs)

    def compute_output_spec(self, inputs: Any, **kwargs: Any) -> Any:
        return self.layer(inputs, **kwargs)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None  # The layer has put its own on its outputs.

    def get_build_config(self) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        keras.saving.serialize_keras_object(self.layer)  # Now the one that counts is a second meeting.
        return {**super().get_config(), "layer": keras.saving.serialize_keras_object(self.layer)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "layer": keras.saving.deserialize_keras_object(config["layer"])})
