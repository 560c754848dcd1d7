"""Calls that Keras 3 spells differently, or that become several."""

from legacy_opt.files.config.graph import Call, Ref, Structure, map_refs, refs_in
from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.layers import PADDING_BEFORE, Family
from legacy_opt.files.config.theano_windows import window_of
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.findings import Findings
from migration.rules import expressions, steepening
from migration.rules.recipe import HOSTED, LayerRecipe, ModelRecipe, Recipe, Step


def steps_for(
    call: Call, layer: LayerRecipe, name: str, kernel: tuple[int, ...] | None, findings: Findings
) -> list[Step]:
    """The steps for one call of a layer with the new `name`. `kernel` is its kernel's shape, if the model trains."""
    old = call.layer
    step = Step(call.key, layer, call.inputs, {key: value for key, value in call.kwargs.items() if value is not None})
    if isinstance(layer, ModelRecipe):
        return [step._replace(inputs=_as_declared(step.inputs, layer))]
    if layer.module == HOSTED:
        return [step]
    if old.kind == "Activation" and layer.factors:
        rescaling = Recipe(
            "keras.layers", "Rescaling", {"name": f"{name}_steeper_{call.number}", "scale": steepening.FACTOR}
        )
        return [Step(call.key, rescaling, step.inputs, {}), step._replace(inputs=Ref(*call.key, 0))]
    if old.kind in ("Attention", "AdditiveAttention"):
        layer.config.pop("causal", None)
        if old.settings.get("causal"):
            step.kwargs["use_causal_mask"] = True
    if padding := _padding_for(old, f"{name}_padding_{call.number}"):
        return [Step(call.key, padding, step.inputs, {}), step._replace(inputs=Ref(*call.key, 0))]
    if old.kind in ("Conv1D", "Conv2D", "Conv3D") and kernel and layer.is_stock:
        return _subsample_first(call, step, layer, kernel, findings)
    if old.family is not Family.RECURRENT and old.kind != "Bidirectional":
        return [step]
    if isinstance(step.inputs, list):
        step = step._replace(inputs=step.inputs[0], kwargs=step.kwargs | {"initial_state": step.inputs[1:]})
    return _batch_major(call, step, name, findings)


def _as_declared(given: Structure, model: ModelRecipe) -> Structure:
    """Old Keras paired the flattened tensors with a model's flattened inputs, and early releases ignored the rest."""
    tensors, places = refs_in(given), refs_in(model.inputs)
    if model.is_sequential or isinstance(given, dict) or len(tensors) < len(places):
        return given
    packed = map_refs(dict(zip(places, tensors, strict=False)).get, model.inputs)
    return tensors[0] if packed == tensors[:1] else packed


def with_one_batch_axis(
    call: Call, steps: list[Step], arriving: Shape | None, name: str, findings: Findings
) -> list[Step]:
    """`steps`, on the further batch axes of a convolution folded into the first. Their sizes must be known."""
    if call.layer.kind not in ("Conv1D", "Conv2D", "Conv3D") or arriving is None:
        return steps
    kept = len(window_of(call.layer)) + 1
    further = [size for size in arriving[1:-kept] if size]
    if not further or len(further) != len(arriving[1:-kept]):
        return steps
    findings.applied("folded-batch", "a convolution's further batch axes are folded into the first", call.layer.name)
    own, prefix = Ref(*call.key, 0), f"{name}_call_{call.number}"
    return [
        Step(call.key, expressions.with_leading_axes(f"{prefix}_folded", [-1], kept), steps[0].inputs, {}),
        steps[0]._replace(inputs=own),
        *steps[1:],
        Step(call.key, expressions.with_leading_axes(f"{prefix}_unfolded", [-1, *further], kept), own, {}),
        *(Step(call.key, last, own, {}) for last in _take_activation(call.layer, steps[-1].layer, prefix)),
    ]


def _take_activation(layer: Layer, convolution: LayerRecipe, prefix: str) -> list[Recipe]:
    """Move a softmax or sigmoid into a layer of its own, to come last. A reshape would hide its logits from a loss."""
    activation = layer.settings.get("activation")
    if activation not in ("softmax", "sigmoid") or layer.settings.get("activity_regularizer"):
        return []
    if not (isinstance(convolution, Recipe) and "activation" in convolution.config):  # Several models share it.
        return []
    convolution.config["activation"] = "linear"
    config = {"name": f"{prefix}_{activation}", "activation": activation, "dtype": convolution.config.get("dtype")}
    return [Recipe("keras.layers", "Activation", config)]


def _batch_major(call: Call, step: Step, name: str, findings: Findings) -> list[Step]:
    rnn = call.layer.inner.get("layer", call.layer).settings
    if not rnn.get("time_major"):
        return [step]
    findings.applied("time-major", "Keras 3 has no time_major, so the layer is transposed around", call.layer.name)
    own, prefix = Ref(*call.key, 0), f"{name}_call_{call.number}"
    steps = [
        Step(call.key, expressions.swap_time_and_batch(f"{prefix}_batch_major"), step.inputs, {}),
        step._replace(inputs=own),
    ]
    if rnn.get("return_sequences"):
        back = expressions.swap_time_and_batch(f"{prefix}_time_major")
        steps.append(Step(call.key, back, own, {}, first_output_only=True))
    return steps


def _padding_for(layer: Layer, name: str) -> Recipe | None:
    """The layer that pads for a convolution, where Keras 3's own would pad otherwise."""
    if layer.kind == "TimeDistributed" and (inner := _padding_for(layer.inner["layer"], f"{name}_of_steps")):
        return Recipe("keras.layers", "TimeDistributed", {"name": name, "layer": inner})
    if layer.kind == "SeparableConv1D" and layer.settings.get("padding") == "causal":
        before = (window_of(layer) - 1).tolist()
    elif layer.family is Family.CONVOLUTION and PADDING_BEFORE in layer.settings:
        before = layer.settings[PADDING_BEFORE]
    else:
        return None
    sides = [[first, size - 1 - first] for first, size in zip(before, window_of(layer).tolist(), strict=False)]
    config = {"padding": sides if len(sides) > 1 else sides[0], "data_format": layer.settings.get("data_format")}
    return Recipe("keras.layers", f"ZeroPadding{len(sides)}D", {"name": name} | config)


def _subsample_first(call: Call, step: Step, layer: Recipe, kernel: tuple[int, ...], findings: Findings) -> list[Step]:
    """TensorFlow 2.22's oneDNN corrupts memory in the gradient of a strided 1x1 convolution.

    Channels that come in sixteens are spared.
    """
    old = call.layer
    strides = old.settings.get("strides") or 1
    is_strided = max(strides if isinstance(strides, list) else [strides]) > 1
    if not (is_strided and set(kernel[:-2]) == {1} and kernel[-2] % 16):
        return [step]
    layer.config["strides"] = 1
    reason = (
        "the stride of a 1x1 convolution moved into a layer before it, to avoid a crash in TensorFlow's CPU gradient"
    )
    findings.applied("subsample-first", reason, old.name)
    pooling = {
        "name": f"{layer.config['name']}_stride_{call.number}",
        "pool_size": 1,
        "strides": strides,
        "data_format": old.settings.get("data_format"),
    }
    before = Step(
        call.key, Recipe("keras.layers", old.class_name.replace("Conv", "MaxPooling"), pooling), step.inputs, {}
    )
    return [before, step._replace(inputs=Ref(*call.key, 0))]
