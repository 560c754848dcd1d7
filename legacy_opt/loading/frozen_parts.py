"""Parts of custom layers that were frozen otherwise in the saved run than the user's code has them.

No config holds the flag of such a part. The optimizer's state shows it, and so does the order of an H5 file.
"""

from collections.abc import Mapping, Sequence

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.weights.address import NthWeight
from legacy_opt.files.weights.weight import Weight, some_names
from legacy_opt.loading import scopes
from legacy_opt.loading.weights import follow, listed_weights

WHERE = "in the constructor of their layer, or in a function for --build"


def _has_custom_weights(source: Source) -> bool:
    return any(weight.learnable is None for weight in source.weights)


def follow_the_file(
    source: Source, model: tf_keras.Model, variables: Mapping[Weight, tf.Variable], *, is_built: bool
) -> Findings:
    """Freeze the sublayers that the saved run did not train, and report what else differs.

    `is_built` says that the code made the whole model. Without optimizer state, it is then free to freeze others.
    """
    findings = Findings()
    if source.objectives is None or source.model.own_steps or source.further or not _has_custom_weights(source):
        return findings

    def gap(cause: str, remedy: str) -> None:
        findings.gap(Problem(cause, remedy, training_only=True))

    custom = {weight: variable for weight, variable in variables.items() if weight.learnable is None}
    if (updated := _updated(source)) is None:
        if not is_built and (moved := _moved(model, custom)):
            cause = f"The file lists {some_names(moved)} in another order than your code, so other parts were frozen."
            gap(f"{cause} Each weight is in its place.", f"Freeze those {WHERE}.")
        return findings
    trained = _trained(model, custom)
    if stopped := [weight for weight in custom if weight in updated and weight not in trained]:
        cause = f"The optimizer has state for {some_names(stopped)}, which your code freezes. It is left behind."
        gap(cause, "To go on training them, do not freeze them.")
    idle = {weight: variable for weight, variable in trained.items() if weight not in updated}
    if idle and (idle := {weight: idle[weight] for weight in _with_gradients(source, model, idle)}):
        _freeze_sublayers(model, idle)
        left = _trained(model, idle)
        if frozen := [weight for weight in idle if weight not in left]:
            findings.note(
                f"The optimizer never updated {some_names(frozen)}, so those parts of your layers are frozen."
            )
        if left:
            cause = f"The optimizer never updated {some_names(list(left))}, which your code trains."
            gap(cause, f"If they were frozen, freeze them {WHERE}.")
    return findings


def _trained(model: tf_keras.Model, variables: Mapping[Weight, tf.Variable]) -> dict[Weight, tf.Variable]:
    trainable = set(map(id, model.trainable_weights))
    return {weight: variable for weight, variable in variables.items() if id(variable) in trainable}


def _freeze_sublayers(model: tf_keras.Model, idle: Mapping[Weight, tf.Variable]) -> None:
    """The flag of the custom layer itself is in its config, and stays."""
    index, ids = scopes.LayerIndex(), set(map(id, idle.values()))
    for address in dict.fromkeys(weight.owner for weight in idle):
        layer = follow(model, address, index)
        for part in tf_private.all_layers(layer):
            if part is not layer and part.trainable_weights and set(map(id, part.trainable_weights)) <= ids:
                part.trainable = False


def _updated(source: Source) -> set[Weight] | None:
    """The weights that the optimizer has state for, where that state names them."""
    state, spec = source.state, source.optimizer
    if spec and spec.generation is Generation.KERAS_211 and state.trained is not None:
        return set(state.trained)
    if spec and state.slots and not spec.members:
        return {slot.weight for slot in state.slots}
    return None


def _as_saved(layer: tf_keras.layers.Layer) -> list[tf.Variable]:
    """A wrapper lists a weight of its layer first if it keeps that in an attribute too, and once did not."""
    listed = listed_weights(layer)
    inner = listed_weights(layer.layer) if isinstance(layer, tf_keras.layers.Wrapper) else []
    return inner if len(inner) == len(listed) else listed


def _moved(model: tf_keras.Model, variables: Mapping[Weight, tf.Variable]) -> list[Weight]:
    index, lists, moved = scopes.LayerIndex(), {}, []
    for weight, variable in variables.items():
        step, holder = weight.address.role, weight.address.parent
        if isinstance(step, NthWeight) and step.among:
            if holder not in lists:
                lists[holder] = _as_saved(follow(model, holder, index))
            if lists[holder][step.index] is not variable:
                moved.append(weight)
    return moved


def _with_gradients(source: Source, model: tf_keras.Model, variables: Mapping[Weight, tf.Variable]) -> list[Weight]:
    """Those that a loss depends on. The others got no state without being frozen."""
    losses = source.objectives.losses if source.objectives else []
    found: list[Weight] = []

    def look(outputs: Sequence[tf.Tensor]) -> None:
        ends = [y for y, loss in zip(outputs, losses, strict=False) if loss or not any(losses)]
        gradients = tf.gradients([y for y in ends if y.dtype.is_floating], list(variables.values()))
        found.extend(weight for weight, gradient in zip(variables, gradients, strict=True) if gradient is not None)

    @tf_private.without_autograph
    def run(inputs: object) -> None:
        look(tf.nest.flatten(model(inputs, training=True)))

    try:
        if tf.executing_eagerly():
            tf.function(run).get_concrete_function(tf.nest.map_structure(lambda x: x.type_spec, model.input))
        else:
            look(model.outputs)
    except Exception:  # Code that runs only eagerly can raise anything here. Then the missing state decides alone.
        return list(variables)
    return list(dict.fromkeys(found))
