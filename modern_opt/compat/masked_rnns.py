"""Recurrent layers that take and pass on masks as in Keras 2, whichever Keras 3 runs them.

The stock classes miss the mask when they also get an initial state, and some releases pass none on.
"""

from collections.abc import Sequence
from typing import Any

import keras

from modern_opt.compat.registry import register
from modern_opt.core.keras_private import mask_of
from modern_opt.core.types import Tensor


class KeepsMasks(keras.layers.Layer):
    """Comes before a recurrent class among the bases."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.supports_masking = True

    def call(
        self,
        sequences: Tensor,
        initial_state: Sequence[Tensor] | None = None,
        mask: Tensor | None = None,
        training: bool = False,
    ) -> Tensor | Sequence[Tensor]:
        mask = mask_of(sequences) if mask is None else mask
        return super().call(sequences, initial_state=initial_state, mask=mask, training=training)

    def compute_mask(self, inputs: Tensor, mask: Tensor | None) -> list[Tensor | None]:
        """The states come after the sequences, and get no mask."""
        return [keras.tree.flatten(mask)[0] if self.return_sequences else None]


@register
class MaskedRNN(KeepsMasks, keras.layers.RNN):
    """`RNN` with Keras 2's masks."""


@register
class MaskedSimpleRNN(KeepsMasks, keras.layers.SimpleRNN):
    """`SimpleRNN` with Keras 2's masks."""


@register
class MaskedGRU(KeepsMasks, keras.layers.GRU):
    """`GRU` with Keras 2's masks."""


@register
class MaskedLSTM(KeepsMasks, keras.layers.LSTM):
    """`LSTM` with Keras 2's masks."""


@register
class MaskedConvLSTM1D(KeepsMasks, keras.layers.ConvLSTM1D):
    """`ConvLSTM1D` with Keras 2's masks."""


@register
class MaskedConvLSTM2D(KeepsMasks, keras.layers.ConvLSTM2D):
    """`ConvLSTM2D` with Keras 2's masks."""


@register
class MaskedConvLSTM3D(KeepsMasks, keras.layers.ConvLSTM3D):
    """`ConvLSTM3D` with Keras 2's masks."""


@register
class MaskedBidirectional(KeepsMasks, keras.layers.Bidirectional):
    """`Bidirectional` with Keras 2's masks.

    Args:
        carry_outputs: Repeat the last output at a masked step, as standalone Keras
            did, in place of zeros.
    """

    def __init__(self, *args: Any, carry_outputs: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.carry_outputs = carry_outputs
        if carry_outputs:
            self.forward_layer.zero_output_for_mask = self.backward_layer.zero_output_for_mask = False

    def compute_mask(self, inputs: Tensor, mask: Tensor | None) -> list[Tensor | None]:
        return super().compute_mask(inputs, mask) * (1 if self.merge_mode else 2)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "carry_outputs": self.carry_outputs}
