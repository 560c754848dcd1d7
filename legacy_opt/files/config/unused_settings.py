"""Settings that a release saved, and did not use. Every later one would."""

import copy
import math

from legacy_opt.files import changes
from legacy_opt.files.config import distributed
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin

_DILATES = {"SeparableConv2D": changes.SEPARABLE_CONV_DILATES, "Conv2DTranspose": changes.TRANSPOSED_CONV_DILATES}
_FOR_CUDNN = {
    "activation": "tanh", "recurrent_activation": "sigmoid", "recurrent_dropout": 0, "unroll": False, "use_bias": True,
    "reset_after": True,
}  # fmt: skip
_PENALTIES = ("kernel_regularizer", "recurrent_regularizer", "bias_regularizer")
_DEFAULT_SALT = [0xDECAFCAFFE, 0xDECAFCAFFE]


def reset(model: Model, origin: Origin, findings: Findings) -> None:
    """Rewrite the tree in place."""
    alone = {layer for part in model.models() for layer in part.layers}
    for layer in model.walk():
        settings, dilates = layer.settings, _DILATES.get(layer.kind or "")
        if dilates and not origin.has(dilates) and settings.get("dilation_rate", 1) not in (1, [1, 1]):
            settings["dilation_rate"] = [1, 1]
            findings.applied("unused-dilation", "this release saved a dilation_rate that it did not apply", layer.name)
        is_default = layer.kind == "Hashing" and settings.get("salt") == _DEFAULT_SALT
        if is_default and origin.has(changes.HASHING_SAVES_UNUSED_SALT):
            settings["salt"] = None
            findings.applied("unused-salt", "this release saved a salt that it did not hash with", layer.name)
        is_carried = layer.kind in ("LSTM", "GRU") and origin.has(changes.CUDNN_PATH_CARRIES_OUTPUTS)
        if is_carried and layer in alone and fits_cudnn(settings) and settings.get("zero_output_for_mask"):
            settings["zero_output_for_mask"] = False
            findings.applied(
                "unused-zeroing", "this release saved zero_output_for_mask, and did not apply it", layer.name
            )
        _spare_impossible_dropout(layer, findings)
        _lift_impossible_limit(layer, findings)
        if origin.has(changes.ONLY_IMPLEMENTATION_0_DROPS_INPUTS):
            _spare_inputs(layer, findings)
        if origin.has(changes.RECURRENT_DROPOUT_TAKES_THE_OTHER_RATE):
            _take_the_other_rate(layer, findings)
        if layer.kind == "Bidirectional" and origin.has(changes.BACKWARD_PENALTIES_ARE_LOST):
            _spare_backward_half(layer, findings)
        if isinstance(layer, Model) and layer is not model and origin.has(changes.NESTED_ACTIVITY_PENALTIES_ARE_LOST):
            _spare_activities(layer, findings)
    _hold_statistics(model, origin, findings)


def _hold_statistics(model: Model, origin: Origin, findings: Findings) -> None:
    """A layer that the model also uses outside such a holder was updated there."""
    holders: list[Layer] = [*model.twice_nested()] if origin.has(changes.DEEP_MODELS_LOSE_UPDATES) else []
    for wrapper in distributed.wrappers(model):
        if origin.has(changes.DISTRIBUTED_STATISTICS_STAND_STILL):
            holders.append(wrapper)
        elif origin.has(changes.DISTRIBUTED_MODELS_LOSE_UPDATES):
            holders += wrapper.models()
    inside = dict.fromkeys(layer for holder in holders for layer in distributed.normalizing(holder))
    outside = {layer.name for layer in distributed.normalizing(model) if layer not in inside}
    for layer in inside:
        if layer.settings.get("momentum") != 1 and layer.name not in outside:
            layer.settings["momentum"] = 1.0
            findings.applied(
                "unused-momentum", "this release never updated the moving statistics of so nested a layer", layer.name
            )


def _spare_impossible_dropout(layer: Layer, findings: Findings) -> None:
    """Old Keras skipped such a dropout, and Keras 3 drops everything. `Dropout(1.0)` was often meant as "keep all"."""
    for key in layer.record.noise if layer.record else ():
        rate = layer.settings.get(key)
        if key != "stddev" and isinstance(rate, int | float) and not 0 <= rate < 1:
            layer.settings[key] = 0.0
            findings.applied("unused-dropout", f"a dropout with the rate {rate} dropped nothing", layer.name)


def _spare_inputs(layer: Layer, findings: Findings) -> None:
    if (
        layer.kind in ("SimpleRNN", "GRU", "LSTM")
        and layer.settings.get("dropout")
        and not layer.has_implementation_zero
    ):
        layer.settings["dropout"] = 0.0
        findings.applied("unused-input-dropout", "this release dropped inputs only in `implementation` 0", layer.name)


def _take_the_other_rate(layer: Layer, findings: Findings) -> None:
    rate, settings = layer.settings.get("dropout", 0.0), layer.settings
    if layer.record and layer.kind != "ConvLSTM2D" and settings.get("recurrent_dropout", 0) not in (0, rate):
        settings["recurrent_dropout"] = rate
        findings.applied("unused-recurrent-rate", "this release dropped the state at the rate of `dropout`", layer.name)


def _lift_impossible_limit(layer: Layer, findings: Findings) -> None:
    """TensorFlow 1.10 and 1.11 cast a missing limit to NaN. It changed no value, but took the whole gradient."""
    if layer.kind == "ReLU" and isinstance(limit := layer.settings.get("max_value"), float) and math.isnan(limit):
        layer.settings["max_value"] = None
        findings.gap(
            Problem(
                "This tf.keras gave each ReLU layer without a `max_value` one of NaN, and so passed no gradient "
                "through it. The layers before it now train.",
                "To go on as before, freeze them.",
                training_only=True,
            )
        )


def _spare_activities(nested: Model, findings: Findings) -> None:
    for layer in nested.walk():
        unused = {"l1": 0.0, "l2": 0.0} if layer.kind == "ActivityRegularization" else {"activity_regularizer": None}
        if layer.record and any(map(layer.settings.get, unused)):
            layer.settings |= unused
            findings.applied(
                "unused-activity", "this release applied no activity penalty in a nested model", layer.name
            )


def _spare_backward_half(both: Layer, findings: Findings) -> None:
    backward = copy.deepcopy(both.inner["layer"])
    penalties = [(part.settings, key) for part in backward.walk() for key in _PENALTIES if part.settings.get(key)]
    if not penalties or "backward_layer" in both.inner:
        return
    for settings, key in penalties:
        settings[key] = None
    backward.settings["go_backwards"] = not backward.settings.get("go_backwards")
    both.inner["backward_layer"] = backward
    findings.applied("unused-penalties", "this release penalized the weights of the forward half alone", both.name)


def fits_cudnn(settings: Settings) -> bool:
    """Whether an LSTM or a GRU of TensorFlow 2 took the code path that cuDNN could run."""
    return all(settings.get(key, value) == value for key, value in _FOR_CUDNN.items())
