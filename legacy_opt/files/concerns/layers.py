"""Which models the changes to layers, their masks and their states touch."""

import functools
from collections.abc import Callable

from legacy_opt.files import changes, frozen_statistics
from legacy_opt.files.changes import Change
from legacy_opt.files.concerns.traits import Conditions, Traits, role_of
from legacy_opt.files.config import distributed, epsilons, lost_masks, never_saved, penalties, phase_marks
from legacy_opt.files.config.floats import getting_floats
from legacy_opt.files.config.functions import dtype_of
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.supplied import short_name

_TAKE_A_MASK = ("Bidirectional", "TimeDistributed", "GlobalAveragePooling1D", "Lambda")


def _trains_beside_frozen_batchnorm(traits: Traits) -> bool:
    weights = traits.source.weights
    return traits.source.optimizer is not None and any(w.frozen and role_of(w) == "moving_mean" for w in weights)


def _hands_on_a_mask_unchanged(traits: Traits) -> bool:
    return any(
        layer in traits.transparent
        or (layer.needs_code and short_name(layer.class_name) in traits.supplied.idle_layers)
        for layer in traits.masks.reached
    )


def _has_gates_in_custom_layer(traits: Traits) -> bool:
    """No config holds their activation. `--build` has its own word on defaults, and a traced layer needs none."""
    layers = traits.source.model.walk()
    custom = {
        layer.name for layer in layers if layer.needs_code and not layer.translation and "#" not in layer.class_name
    }
    return any(
        weight.layer in custom
        and role_of(weight) == "recurrent_kernel"
        and weight.array.size > weight.array.shape[0] ** 2
        for weight in traits.source.weights
        if weight.array.shape
    )


def _starts_masked_from_a_state(traits: Traits) -> bool:
    masked = [layer for layer in traits.masks.reached if layer.kind == "Bidirectional" or "stateful" in layer.settings]
    return any(
        layer in traits.masks.with_state or any(part.settings.get("stateful") for part in layer.walk())
        for layer in masked
    )


def _has_stacked_cells(layer: Layer) -> bool:
    return not isinstance(layer, Model) and any(len(part.cells) > 1 for part in layer.walk())


def _shows_stacked_states(traits: Traits) -> bool:
    return any(
        len(call.refs) > 1 or any(part.settings.get("return_state") for part in call.layer.walk())
        for call in traits.calls
        if _has_stacked_cells(call.layer)
    )


def _masks_stacked_cells(traits: Traits) -> bool:
    return any(
        _has_stacked_cells(layer) and not any(part.settings.get("unroll") for part in layer.walk())
        for layer in traits.masks.reached
    )


def _has_masks_within_steps(traits: Traits) -> bool:
    return any(distributed.has_inner_masks(layer, traits.masks) for layer in traits.layers_of("TimeDistributed"))


def _shows_that_steps_ran_apart(traits: Traits) -> bool:
    model, origin = traits.source.model, traits.source.origin
    if not (found := distributed.with_a_fixed_batch(model)):
        return False
    if origin.has(changes.TIME_DISTRIBUTED_TAKES_MASK) and _has_masks_within_steps(traits):
        return True
    return any(distributed.normalizing(layer) or penalties.on_activity(layer) for layer in found)


def _shows_an_outer_mask(traits: Traits) -> bool:
    is_tf1 = not traits.source.origin.has(changes.EAGER_EXECUTION)
    return any(
        distributed.has_inner_masks(layer, traits.masks)
        or (is_tf1 and layer.inner["layer"].kind == "BatchNormalization")
        for layer in distributed.with_a_fixed_batch(traits.source.model)
    )


def _has_a_stateful_bidirectional(traits: Traits) -> bool:
    return any(part.settings.get("stateful") for layer in traits.layers_of("Bidirectional") for part in layer.children)


def _has_a_gru_by_gates(traits: Traits) -> bool:
    return any(
        layer.settings.get("implementation") == 1 and layer.settings.get("use_bias", True)
        for layer in traits.layers_of("GRU")
        if not layer.has_implementation_zero
    )


def _tells_batchnorm_to_infer(traits: Traits) -> bool:
    return any(
        call.layer.kind == "BatchNormalization" and call.kwargs.get("training") in (0, False) for call in traits.calls
    )


def _masks_a_deferred_model(traits: Traits) -> bool:
    """A first layer whose `call` has no `mask` found the mask on its input."""
    sequentials = [model for model in traits.source.model.models() if model.is_sequential and not model.input_shape]
    return any(
        first.record is None or "stateful" in first.settings or first.kind in _TAKE_A_MASK
        for model in sequentials
        for first in model.layers[:1]
        if first in traits.masks.reached or model in traits.masks.reached
    )


def _parts_told_their_phase(traits: Traits) -> list[Layer]:
    """All that lies in a layer which is called with `training=`, and has a phase somewhere in it."""
    told = [part for call in traits.calls if call.kwargs.get("training") is not None for part in call.layer.walk()]
    return [part for part in told if any(inner.has_a_phase for inner in part.walk())]


def _gives_a_model_another_kind_of_input(traits: Traits) -> bool:
    outermost = traits.source.model
    arriving, floats = trace_shapes(outermost).arriving, getting_floats(outermost)
    return any(
        len(arriving.get(model) or model.input_shape) != len(model.input_shape)
        or (model in floats and any("int" in dtype_of(layer) for layer in model.layers if layer.kind == "InputLayer"))
        for model in outermost.models()
        if model.input_shape
    )


def _hides_the_phase(way: Change, traits: Traits) -> bool:
    """Without an optimizer, the model may have trained eagerly. One that was saved again has trained with us."""
    source = traits.source
    if source.optimizer is None or source.saved_again:
        return False
    is_hidden = functools.partial(
        phase_marks.is_hidden, source.model, source.origin, traits.transparent - traits.unknown_lambdas
    )
    others = {other for other in phase_marks.WAYS_TO_HIDE if source.origin.has(other)} - {way}
    return is_hidden({way}) or (is_hidden({way, *others}) and not is_hidden(others))


def _has_a_tiny_epsilon(*ranks: int) -> Callable[[Traits], bool]:
    return lambda traits: any(epsilons.below_the_floor(traits.source.model, rank) for rank in ranks)


CONDITIONS: Conditions = {
    **{way: functools.partial(_hides_the_phase, way) for way in phase_marks.WAYS_TO_HIDE},
    changes.FROZEN_MODELS_UPDATE_STATISTICS: lambda traits: (
        traits.source.optimizer is not None and bool(frozen_statistics.in_frozen_models(traits.source))
    ),
    changes.DEEP_MODELS_LOSE_UPDATES: lambda traits: any(
        map(distributed.normalizing, traits.source.model.twice_nested())
    ),
    changes.MODELS_CONFORM_INPUTS: _gives_a_model_another_kind_of_input,
    changes.DICTIONARIES_GO_BY_NAME: lambda traits: any(
        model.takes_names_out_of_order for model in traits.source.model.models()
    ),
    changes.DEFERRED_MODELS_GET_NO_MASK: _masks_a_deferred_model,
    changes.WRAPPED_MODELS_IGNORE_TRAINING: lambda traits: any(
        isinstance(part, Model) for part in _parts_told_their_phase(traits)
    ),
    changes.STACKED_CELLS_IGNORE_TRAINING: lambda traits: any(part.cells for part in _parts_told_their_phase(traits)),
    changes.FROZEN_BATCHNORM_INFERS: _trains_beside_frozen_batchnorm,
    changes.RNN_DROPOUT_IS_DRAWN_ONCE: lambda traits: any(
        "recurrent_dropout" in layer.settings and (layer.settings["recurrent_dropout"] or layer.settings.get("dropout"))
        for layer in traits.source.model.walk()
    ),
    changes.MASKED_STEPS_REPEAT_OUTPUT: _starts_masked_from_a_state,
    changes.KEPT_STATE_OVERRIDES_GIVEN: lambda traits: any(
        part.settings.get("stateful")
        for layer in traits.masks.with_state
        if not isinstance(layer, Model)
        for part in layer.walk()
    ),
    changes.STACKED_STATES_ARE_REVERSED: _shows_stacked_states,
    changes.STACKED_CELLS_GIVE_FIRST_STATE: _masks_stacked_cells,
    changes.TIME_DISTRIBUTED_TAKES_MASK: _has_masks_within_steps,
    changes.BIDIRECTIONAL_HIDES_ITS_STATE: _has_a_stateful_bidirectional,
    changes.BIDIRECTIONAL_IS_NEVER_RESET: _has_a_stateful_bidirectional,
    changes.BIDIRECTIONAL_LOSES_STATE_IN_TRAINING: _has_a_stateful_bidirectional,
    changes.FIXED_BATCHES_RUN_BY_STEPS: _shows_that_steps_ran_apart,
    changes.FIXED_BATCHES_KEEP_OUTER_MASKS: _shows_an_outer_mask,
    changes.DISTRIBUTED_STATISTICS_STAND_STILL: lambda traits: any(
        map(distributed.normalizing, traits.layers_of("TimeDistributed"))
    ),
    changes.DISTRIBUTED_MODELS_LOSE_UPDATES: lambda traits: any(
        map(distributed.normalizes_in_a_model, traits.layers_of("TimeDistributed"))
    ),
    changes.BIDIRECTIONAL_REVERSES_THE_BATCH: lambda traits: any(
        part.settings.get("time_major") and part.settings.get("return_sequences")
        for layer in traits.layers_of("Bidirectional")
        for part in layer.children
    ),
    changes.BIDIRECTIONAL_ZEROES_LAST_OUTPUT: lambda traits: any(
        layer in traits.masks.reached and not layer.inner["layer"].settings.get("return_sequences")
        for layer in traits.layers_of("Bidirectional")
    ),
    changes.LOSES_INVERSION: lambda traits: bool(never_saved.may_invert(traits.source.model)),
    changes.INVERSION_ADDS_THE_MEAN_FIRST: lambda traits: any(
        layer.settings.get("invert") for layer in traits.layers_of("Normalization")
    ),
    changes.UNCHANGED_TENSORS_KEEP_MASKS: _hands_on_a_mask_unchanged,
    changes.FUSED_KERNEL_RAISES_EPSILON: _has_a_tiny_epsilon(epsilons.IMAGES, epsilons.VOLUMES),
    changes.BATCHNORM_IS_NEVER_FUSED: _has_a_tiny_epsilon(epsilons.IMAGES),
    changes.VOLUMES_ARE_FUSED: _has_a_tiny_epsilon(epsilons.VOLUMES),
    changes.GRU_MIXES_UP_ITS_GATES: _has_a_gru_by_gates,
    changes.BATCHNORM_TOLD_TO_INFER_DOES_NOT: _tells_batchnorm_to_infer,
    changes.STATES_ARE_LOST_IN_TRAINING: lambda traits: any(
        layer.settings.get("stateful") for layer in traits.source.model.walk()
    ),
    changes.SIGMOID_GATES: _has_gates_in_custom_layer,
    changes.NESTED_MODELS_DROP_MASKS: lambda traits: bool(lost_masks.masking_models(traits.source.model)),
    changes.IDLE_LAYERS_DROP_MASKS: lambda traits: bool(lost_masks.idle_layers(traits.source.model)),
}
