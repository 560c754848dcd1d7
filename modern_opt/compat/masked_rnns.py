"""Recurrent layers that take and pass on masks as in Keras 2, whichever Keras 3 runs them.

The stock classes miss the mask when they also get an initial state, and some releases pass none on.
"""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from modern_opt.compat.projected_steps import ProjectsFirst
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


class StartsFromState(KeepsMasks):
    """The same, for an RNN whose first state is its output.

    Args:
        start_from_state: Until a step is not masked, give the initial state and not zeros, as Keras did to 2.2.4.
        prefer_kept_state: In a stateful layer, use a given state only while the kept one is all zeros, as
            TensorFlow did from 2.1.
    """

    def __init__(
        self, *args: object, start_from_state: bool = False, prefer_kept_state: bool = False, **kwargs: object
    ) -> None:
        super().__init__(*args, **kwargs)
        self.start_from_state = start_from_state
        self.prefer_kept_state = prefer_kept_state

    def inner_loop(
        self, sequences: Tensor, initial_state: Sequence[Tensor], mask: Tensor | None, training: bool = False
    ) -> tuple[Tensor, Tensor, Sequence[Tensor]]:
        if self.prefer_kept_state:
            kept = [ops.cast(state, self.compute_dtype) for state in keras.tree.flatten(self.states)]
            has_run = sum(ops.count_nonzero(state) for state in kept) > 0
            pairs = zip(kept, keras.tree.flatten(initial_state), strict=True)
            initial_state = keras.tree.pack_sequence_as(initial_state, [ops.where(has_run, *pair) for pair in pairs])
        last, outputs, states = super().inner_loop(sequences, initial_state, mask, training)
        mask = keras.tree.flatten(mask)[0]
        if mask is None or not self.start_from_state:
            return last, outputs, states
        first = keras.tree.flatten(initial_state)[0]
        seen = ops.cumsum(ops.cast(ops.flip(mask, 1) if self.go_backwards else mask, "int32"), 1)[..., None]
        if self.return_sequences:
            outputs = ops.where(seen > 0, outputs, first[:, None])
        return ops.where(seen[:, -1] > 0, last, first), outputs, states

    def get_config(self) -> dict[str, object]:
        options = ("start_from_state", "prefer_kept_state")
        return super().get_config() | {option: True for option in options if getattr(self, option)}


@register
class MaskedRNN(StartsFromState, keras.layers.RNN):
    """`RNN` with Keras 2's masks."""


@register
class MaskedSimpleRNN(StartsFromState, keras.layers.SimpleRNN):
    """`SimpleRNN` with Keras 2's masks, and with the activity penalty that the stock class takes and ignores."""

    def __init__(self, *args: object, activity_regularizer: object = None, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)  # type: ignore[arg-type]
        self.activity_regularizer = keras.regularizers.get(activity_regularizer)


@register
class MaskedGRU(StartsFromState, ProjectsFirst, keras.layers.GRU):
    """`GRU` with Keras 2's masks."""


@register
class MaskedLSTM(StartsFromState, ProjectsFirst, keras.layers.LSTM):
    """`LSTM` with Keras 2's masks."""


class FreezesCell(KeepsMasks):
    """The same, for a ConvLSTM. With `trainable=False`, the stock class goes on training its cell."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self.cell.trainable = self.trainable


@register
class MaskedConvLSTM1D(FreezesCell, keras.layers.ConvLSTM1D):
    """`ConvLSTM1D` with Keras 2's masks."""


@register
class MaskedConvLSTM2D(FreezesCell, keras.layers.ConvLSTM2D):
    """`ConvLSTM2D` with Keras 2's masks."""


@register
class MaskedConvLSTM3D(FreezesCell, keras.layers.ConvLSTM3D):
    """`ConvLSTM3D` with Keras 2's masks."""


@register
class MaskedBidirectional(KeepsMasks, keras.layers.Bidirectional):
    """`Bidirectional` with Keras 2's masks.

    Args:
        carry_outputs: Repeat the last output at a masked step, as standalone Keras
            did, in place of zeros. A pair says so for each direction.
        zero_last_output: Without sequences, give zeros for a direction that ends on
            a masked step, as TensorFlow 1.13 did.
    """

    def __init__(
        self, *args: Any, carry_outputs: bool | Sequence[bool] = False, zero_last_output: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.carry_outputs = carry_outputs
        self.zero_last_output = zero_last_output
        carrying = [carry_outputs] * 2 if isinstance(carry_outputs, bool) else carry_outputs
        for layer, carries in zip((self.forward_layer, self.backward_layer), carrying, strict=True):
            if carries or zero_last_output:
                layer.zero_output_for_mask = zero_last_output

    def compute_mask(self, inputs: Tensor, mask: Tensor | None) -> list[Tensor | None]:
        return super().compute_mask(inputs, mask) * (1 if self.merge_mode else 2)

    def get_config(self) -> dict[str, Any]:
        config = {**super().get_config(), "carry_outputs": self.carry_outputs}
        return config | {"zero_last_output": True} if self.zero_last_output else config
