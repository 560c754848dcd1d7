"""The dropout of RNNs as it was before TensorFlow 2.2.

A tf_keras cell keeps its dropout masks for each graph. A loop's body is now a graph of its own, so each step
draws again, and the noise averages out over a sequence.
"""

import functools
from collections.abc import Sequence

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.origin import Origin


class _DrawsOnce:
    """Mixed into a cell. An RNN resets the masks, and calls its cell once before the loop, which draws them."""

    implementation: int

    def _kept(self, kind: str, inputs: tf.Tensor, training: object, count: int) -> object:
        if kind not in vars(self):
            vars(self)[kind] = getattr(super(), f"get_{kind}_for_cell")(inputs, training, count)
        return vars(self)[kind]

    def get_dropout_mask_for_cell(self, inputs: tf.Tensor, training: object, count: int = 1) -> object:
        return self._kept("dropout_mask", inputs, training, count)

    def get_recurrent_dropout_mask_for_cell(self, inputs: tf.Tensor, training: object, count: int = 1) -> object:
        return self._kept("recurrent_dropout_mask", inputs, training, count)

    def reset_dropout_mask(self) -> None:
        vars(self).pop("dropout_mask", None)
        super().reset_dropout_mask()  # type: ignore[misc]

    def reset_recurrent_dropout_mask(self) -> None:
        vars(self).pop("recurrent_dropout_mask", None)
        super().reset_recurrent_dropout_mask()  # type: ignore[misc]


class _DropsState(_DrawsOnce):
    """`implementation=2` put one mask on the state itself. tf_keras goes back to 1 for recurrent dropout."""

    def call(self, inputs: tf.Tensor, states: Sequence[tf.Tensor], training: object = None) -> object:
        state, *others = tf.nest.flatten(states)
        masks = tf.nest.flatten(self.get_recurrent_dropout_mask_for_cell(state, training))
        return super().call(inputs, [state * masks[0], *others], training)  # type: ignore[misc]


class _ResetsCell:
    """Mixed into a ConvLSTM, the one RNN that does not reset its cell's masks."""

    cell: _DrawsOnce

    def call(
        self, inputs: tf.Tensor, mask: object = None, training: object = None, initial_state: object = None
    ) -> object:
        self.cell.reset_dropout_mask()
        self.cell.reset_recurrent_dropout_mask()
        return super().call(inputs, mask, training, initial_state)  # type: ignore[misc]


@functools.cache
def _mixed(mixin: type, cls: type) -> type:
    return type(cls.__name__, (mixin, cls), {"__module__": cls.__module__})


def _with_dropout(layer: Layer) -> list[Layer]:
    recurrent = [part for part in layer.walk() if part.record and "recurrent_dropout" in part.settings]
    return [part for part in recurrent if part.settings.get("dropout") or part.settings["recurrent_dropout"]]


def is_in(layer: Layer) -> bool:
    """Whether `layer` is an RNN with dropout, or wraps one. A cell is left to its RNN."""
    is_cell = layer.family is Family.CELL or layer.kind == "StackedRNNCells"
    return not isinstance(layer, Model) and not is_cell and bool(_with_dropout(layer))


def drawn_once(made: tf_keras.layers.Layer, layer: Layer, origin: Origin) -> tf_keras.layers.Layer:
    """`made`, which was built from `layer` and not yet called, with the old dropout."""
    fused = {
        part.class_name.removesuffix("Cell")
        for part in _with_dropout(layer)
        if part.settings.get("implementation") == 2
    }
    for part in tf_private.all_layers(made):
        if not origin.has(changes.EAGER_EXECUTION):  # That path came with it, and has one mask for all gates.
            tf_private.avoid_cudnn(part)
        if isinstance(part, _ResetsCell | _DrawsOnce):  # A wrapper's layer has been here already.
            continue
        if hasattr(part, "cell") and type(part).__name__.startswith("ConvLSTM"):
            object.__setattr__(part, "__class__", _mixed(_ResetsCell, part.__class__))
        elif not hasattr(part, "cell") and hasattr(part, "reset_dropout_mask"):
            drops_state = type(part).__name__.removesuffix("Cell") in fused & {"LSTM", "GRU"} and part.recurrent_dropout
            if drops_state:
                part.implementation = 2
            object.__setattr__(part, "__class__", _mixed(_DropsState if drops_state else _DrawsOnce, part.__class__))
    return made
