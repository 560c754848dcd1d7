"""Translates one old layer."""

import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.graphs.programs import Program
from legacy_opt.files.graphs.signatures import LayerCall, Spec, mapped, specs_in
from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.weight import Weight
from migration.translating.functions import traces_of
from migration.translating.tracing import Results, spec_of, trace


def translate_layer(
    layer: tf_keras.layers.Layer,
    address: Address,
    calls: Sequence[LayerCall],
    weights: Mapping[Weight, tf.Variable],
    *,
    is_trainable: bool,
) -> Settings:
    """`weights` are those at and below `address`. Raises `UntranslatableError`."""
    if not calls:
        raise UntranslatableError("is never called")
    if any(getattr(part, "stateful", False) for part in tf_private.all_layers(layer)):
        raise UntranslatableError("keeps a state from batch to batch")
    variables = list(weights.values())
    with _trainable(layer, is_trainable):
        with _trainable(layer, True):  # So that the layer can be unfrozen later.
            trained = {id(variable) for variable in layer.trainable_weights}
        stored = [_call(layer, call, variables) for call in calls]
        if not variables:
            stored += filter(None, map(functools.partial(_for_any_size, layer), calls, list(stored)))
    penalties = tf_private.weight_penalties(layer)
    return {
        "weights": [
            _weight(weight, variable, address, id(variable) in trained) for weight, variable in weights.items()
        ],
        "penalty": trace(lambda: {"outputs": [tf.add_n([p() for p in penalties])]}, [], variables)[0]
        if penalties
        else None,
        "was_trainable": is_trainable,
        "calls": stored,
    }


@contextmanager
def _trainable(layer: tf_keras.layers.Layer, wanted: bool) -> Iterator[None]:
    """If the flag is as wanted already, parts that were frozen alone stay so."""
    before = [(part, part.trainable) for part in tf_private.all_layers(layer)]
    if layer.trainable != wanted:
        layer.trainable = wanted
    try:
        yield
    finally:
        for part, was_trainable in before:
            tf_private.set_trainable_alone(part, was_trainable)


def _weight(weight: Weight, variable: tf.Variable, layer: Address, trains: bool) -> Settings:
    scopes = weight.name.removesuffix(":0").split("/")
    own = scopes[scopes.index(weight.layer) + 1 :] if weight.layer in scopes[:-1] else scopes
    return {
        "name": "/".join(own),
        "address": str(Address(weight.address.steps[len(layer.steps) :])),
        "shape": variable.shape.as_list(),
        "dtype": spec_of(variable).dtype,
        "trainable": trains,
        "constraint": variable.constraint and traces_of(variable.constraint, [spec_of(variable)]),
    }


def _call(layer: tf_keras.layers.Layer, call: LayerCall, variables: Sequence[tf.Variable]) -> Settings:
    outputs, programs = {}, {}
    for phase in ("inference", "training", "toggled"):
        with _trainable(layer, layer.trainable != (phase == "toggled")):
            outputs[phase], programs[phase] = _program(layer, call, variables, training=phase != "inference")
    ranks = {tuple(len(spec.shape) for spec in specs_in(found)) for found in outputs.values()}
    if len(ranks) > 1:
        raise UntranslatableError("returns other outputs in training than in inference")
    return call.stored(outputs["inference"], programs)


def _for_any_size(layer: tf_keras.layers.Layer, call: LayerCall, stored: Settings) -> Settings | None:
    """The same call with open sizes, if the layer then takes the very same steps."""

    def opened(spec: Spec) -> Spec:
        return Spec((None,) * len(spec.shape), spec.dtype, spec.mask and opened(spec.mask))

    def steps_of(found: Settings) -> list[object]:
        return [[step[:3] for step in program["steps"]] for program in found["programs"].values()]

    try:
        wide = _call(
            layer, LayerCall(mapped(call.inputs, opened), {k: mapped(v, opened) for k, v in call.kwargs.items()}), []
        )
    except UntranslatableError:  # It needs the sizes.
        return None
    return wide if steps_of(wide) == steps_of(stored) and wide != stored else None


def _program(
    layer: tf_keras.layers.Layer, call: LayerCall, variables: Sequence[tf.Variable], *, training: bool
) -> tuple[object, Program]:
    specs, structure = call.specs, []
    masked = [spec for spec in specs if spec.mask]

    def run(*tensors: tf.Tensor) -> Results:
        given = dict(zip(specs, tensors, strict=False))
        for spec, mask in zip(masked, tensors[len(specs) :], strict=True):
            tf_private.set_mask(given[spec], mask)
        inputs, kwargs = tf.nest.map_structure(
            lambda x: given[x] if isinstance(x, Spec) else copy.copy(x), (call.inputs, call.kwargs)
        )
        returned = layer(inputs, training=training, **kwargs)
        structure.append(tf.nest.map_structure(lambda y: y if y is None else spec_of(y), returned))
        outputs = [y for y in tf.nest.flatten(returned) if y is not None]
        return {
            "outputs": outputs,
            "masks": list(map(tf_private.mask_of, outputs)),
            "logits": list(map(tf_private.logits_of, outputs)),
            "penalties": tf_private.penalties_of_last_call(layer),
        }

    program, _ = trace(run, [*specs, *(spec.mask for spec in masked if spec.mask)], variables)
    return structure[0], program
