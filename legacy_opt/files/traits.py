"""Says which changes between releases touch a model."""

import functools
from collections import Counter
from collections.abc import Callable

from legacy_opt.files import changes
from legacy_opt.files.changes import Change
from legacy_opt.files.config import catalog, distributed, epsilons, functions, graph, lost_masks, never_saved, penalties
from legacy_opt.files.config.masks import MaskFlow, trace_masks
from legacy_opt.files.config.outputs import (
    final_activation,
    last_operation,
    output_refs,
    passed_on_by,
)
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.expressions.nodes import Node
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied, short_name
from legacy_opt.files.training.objectives import Objective, Objectives
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.weights.address import NthWeight
from legacy_opt.files.weights.binding import stored_role
from legacy_opt.files.weights.weight import Weight

_KEEP_LAST_AXIS = ("RootMeanSquaredError", "Accuracy")
"""The metrics that weigh each value of an output, and not a mean over its last axis."""


def _loss_class(loss: Objective) -> str:
    name = catalog.LOSS_ALIASES.get(loss.name, loss.name)
    return catalog.LOSS_FUNCTIONS.get(name, name)


def _role(weight: Weight) -> str:
    """Inside a custom layer, the stored name may be all that tells."""
    return stored_role(weight.parts[0]) if isinstance(weight.address.role, NthWeight) else weight.address.role


class Traits:
    """What a model has that a change could touch. Each is worked out only if a change asks."""

    def __init__(self, source: Source, supplied: Supplied) -> None:
        self.source, self.supplied = source, supplied

    @functools.cached_property
    def masks(self) -> MaskFlow:
        return trace_masks(self.source.model, self.transparent)

    @functools.cached_property
    def transparent(self) -> set[Layer]:
        return functions.returning_their_input(self.source.model, self.supplied)

    @functools.cached_property
    def nodes(self) -> list[Node]:
        return functions.nodes_used(self.source.model, self.supplied)

    @property
    def operations(self) -> set[str]:
        return {node.op for node in self.nodes}

    @functools.cached_property
    def objectives(self) -> set[str]:
        compiled = self.source.objectives
        if compiled is None:
            return set()
        metrics = [metric for found in (*compiled.metrics, *compiled.weighted_metrics) for metric in found]
        return {_loss_class(loss) for loss in compiled.losses if loss} | {metric.name for metric in metrics}

    @functools.cached_property
    def compiled(self) -> Objectives:
        return self.source.objectives or Objectives([])

    @functools.cached_property
    def has_metrics(self) -> bool:
        return any((*self.compiled.metrics, *self.compiled.weighted_metrics))

    @property
    def trains_a_table(self) -> bool:
        return any(_role(weight) == "embeddings" for weight in self.source.trained)

    def optimizer_sets(self, generation: Generation, *keys: str) -> bool:
        chain = self.source.optimizer.chain if self.source.optimizer else []
        return any(part.generation is generation and all(map(part.settings.get, keys)) for part in chain)

    def losses_named(self, name: str) -> list[Objective]:
        return [loss for loss in self.compiled.losses if loss and _loss_class(loss) == name]

    def layers_of(self, kind: str) -> list[Layer]:
        return [layer for layer in self.source.model.walk() if layer.kind == kind]

    def are_touched_by(self, change: Change) -> bool:
        if change in _FINER:
            return _FINER[change](self)
        subject = change.concerns
        return subject is None or bool(
            any(layer.class_name in subject.layers for layer in self.source.model.walk())
            or (subject.masked_layers and any(layer.kind in subject.masked_layers for layer in self.masks.reached))
            or (subject.operations and self.operations & set(subject.operations))
            or (subject.objectives and self.objectives & set(subject.objectives))
        )


def _has_indirect_logits(traits: Traits) -> bool:
    """Whether a cross-entropy follows anything but a plain layer, or its own activation as one operation."""
    model, compiled = traits.source.model, traits.source.objectives
    if compiled is None:
        return False
    for loss, ref, shape in zip(compiled.losses, output_refs(model), trace_shapes(model).outputs, strict=False):
        if loss is None or _loss_class(loss) not in changes.CROSSENTROPIES:
            continue
        activation = final_activation(model, ref)
        if _loss_class(loss) == "BinaryCrossentropy":
            is_direct = activation == "sigmoid"
        else:
            is_direct = activation == "softmax" and shape is not None and len(shape) == 2
        if activation in ("softmax", "sigmoid") and (loss.settings.get("from_logits") or not is_direct):
            return True
    return False


def _trains_beside_frozen_batchnorm(traits: Traits) -> bool:
    weights = traits.source.weights
    return traits.source.optimizer is not None and any(w.frozen and _role(w) == "moving_mean" for w in weights)


def _clips_at_zero(traits: Traits) -> bool:
    chain = traits.source.optimizer.chain if traits.source.optimizer else []
    settings = [part.settings for part in chain if part.generation is Generation.GET_UPDATES]
    return any(found.get(key) == 0 for found in settings for key in ("clipnorm", "clipvalue"))


def _hands_on_a_mask_unchanged(traits: Traits) -> bool:
    return any(
        layer in traits.transparent
        or (layer.needs_code and short_name(layer.class_name) in traits.supplied.idle_layers)
        for layer in traits.masks.reached
    )


def _uses_a_function_of_both_versions(traits: Traits) -> bool:
    layers = list(traits.source.model.walk())
    own = [short_name(layer.class_name) for layer in layers if layer.needs_code]
    own += [functions.supplied_function(layer, traits.supplied) or "" for layer in layers if layer.kind == "Lambda"]
    in_code = any(name in traits.supplied.depending_on_tf2 for name in [*own, *traits.objectives])
    return in_code or bool(traits.operations & {"tf.image.resize", "tf.where"})


def _has_gates_in_custom_layer(traits: Traits) -> bool:
    """No config holds their activation. `--build` has its own word on defaults, and a traced layer needs none."""
    layers = traits.source.model.walk()
    custom = {
        layer.name for layer in layers if layer.needs_code and not layer.translation and "#" not in layer.class_name
    }
    return any(
        weight.layer in custom
        and _role(weight) == "recurrent_kernel"
        and weight.array.size > weight.array.shape[0] ** 2
        for weight in traits.source.weights
        if weight.array.shape
    )


def _upsamples_bilinearly(traits: Traits) -> bool:
    return any(
        layer.kind == "UpSampling2D" and layer.settings.get("interpolation") == "bilinear"
        for layer in traits.source.model.walk()
    ) or any(
        node.op == "K.resize_images" and "bilinear" in [*node.args, *node.kwargs.values()] for node in traits.nodes
    )


def _has_ambiguous_product(traits: Traits) -> bool:
    few_axes = trace_shapes(traits.source.model).with_few_axes
    return "K.batch_dot" in traits.operations or any(layer.kind == "Dot" and not few for layer, few in few_axes.items())


def _takes_whole_numbers(traits: Traits) -> bool:
    return any("int" in functions.dtype_of(layer) for layer in traits.layers_of("InputLayer"))


def _standardizes_whole_numbers(traits: Traits) -> bool:
    return _takes_whole_numbers(traits) and "tf.image.per_image_standardization" in traits.operations


def _starts_masked_from_a_state(traits: Traits) -> bool:
    masked = [layer for layer in traits.masks.reached if layer.kind == "Bidirectional" or "stateful" in layer.settings]
    return any(
        layer in traits.masks.with_state or any(part.settings.get("stateful") for part in layer.walk())
        for layer in masked
    )


def _has_stacked_cells(layer: Layer) -> bool:
    return not isinstance(layer, Model) and any(len(part.cells) > 1 for part in layer.walk())


def _shows_stacked_states(traits: Traits) -> bool:
    calls = [call for model in traits.source.model.models() for call in graph.graph_of(model).calls]
    return any(
        len(call.refs) > 1 or any(part.settings.get("return_state") for part in call.layer.walk())
        for call in calls
        if _has_stacked_cells(call.layer)
    )


def _masks_stacked_cells(traits: Traits) -> bool:
    return any(
        _has_stacked_cells(layer) and not any(part.settings.get("unroll") for part in layer.walk())
        for layer in traits.masks.reached
    )


def _has_masks_within_steps(traits: Traits) -> bool:
    return any(distributed.has_inner_masks(layer, traits.masks) for layer in distributed.wrappers(traits.source.model))


def _shows_that_steps_ran_apart(traits: Traits) -> bool:
    model, origin = traits.source.model, traits.source.origin
    if not (found := distributed.with_a_fixed_batch(model)):
        return False
    if distributed.alone_have_a_phase(found, model) and not origin.has(changes.TRAINING_ALWAYS_SETS_THE_PHASE):
        return True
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


def _shows_a_second_run(traits: Traits) -> bool:
    model = traits.source.model
    has_several = sum(layer.kind == "InputLayer" for layer in model.layers) > 1
    return has_several and (
        penalties.on_weights(model) or penalties.on_activity(model) or any(layer.ends_masks for layer in model.layers)
    )


def _has_a_gru_by_gates(traits: Traits) -> bool:
    return any(
        layer.settings.get("implementation") == 1 and layer.settings.get("use_bias", True)
        for layer in traits.layers_of("GRU")
        if not layer.has_implementation_zero
    )


def _tells_batchnorm_to_infer(traits: Traits) -> bool:
    calls = [call for model in traits.source.model.models() for call in graph.graph_of(model).calls]
    return any(call.layer.kind == "BatchNormalization" and call.kwargs.get("training") in (0, False) for call in calls)


def _ends_in_bare_operation(traits: Traits) -> bool:
    model = traits.source.model
    has_crossentropy = bool(traits.objectives & set(changes.CROSSENTROPIES))
    return has_crossentropy and any(last_operation(model, ref, traits.supplied) for ref in output_refs(model))


def _smooths_labels(traits: Traits) -> bool:
    return any(loss.settings.get("label_smoothing") for loss in traits.losses_named("CategoricalCrossentropy"))


def _has_experimental_adamw(traits: Traits) -> bool:
    chain = traits.source.optimizer.chain if traits.source.optimizer else []
    return any(part.generation is Generation.KERAS_211 and part.name == "AdamW" for part in chain)


def _clips_each_norm_of_a_table(traits: Traits) -> bool:
    is_per_tensor = traits.source.origin.has(changes.CLIPNORM_IS_PER_TENSOR)
    return is_per_tensor and traits.trains_a_table and traits.optimizer_sets(Generation.GET_UPDATES, "clipnorm")


def _clips_rows_of_a_penalized_table(traits: Traits) -> bool:
    origin, chain = traits.source.origin, traits.source.optimizer.chain if traits.source.optimizer else []
    keeps_rows = {"clipnorm": changes.CLIPNORM_IS_PER_TENSOR, "clipvalue": changes.CLIP_BY_VALUE_KEEPS_ROWS}
    clips = any(part.settings.get(limit) and origin.has(keeps_rows[limit]) for part in chain for limit in keeps_rows)
    return clips and any(weight.is_table and weight.penalized for weight in traits.source.trained)


def _applies_gradients_to_shared_weights(traits: Traits) -> bool:
    source = traits.source
    if source.optimizer is None or source.optimizer.generation is Generation.GET_UPDATES:
        return False
    holders = Counter(source.listed_weights)
    return any(holders[weight] > 1 for weight in source.trained)


def _has_whole_numbers(traits: Traits) -> bool:
    casts = any(node.op.endswith(".cast") and "int" in repr(node.args[1:]) for node in traits.nodes)
    return casts or _takes_whole_numbers(traits)


def _rounds_a_quotient(traits: Traits) -> bool:
    names = {name.rpartition(".")[2] for name in traits.operations}
    return "mod" in names or (bool(names & {"div", "floordiv"}) and _has_whole_numbers(traits))


def _resizes_to_nearest_aligned(traits: Traits) -> bool:
    resizes = [[*node.args, *node.kwargs.values()] for node in traits.nodes if "resize" in node.op]
    return any("nearest" in given and any(value is True for value in given) for given in resizes)


def _reverses_a_negative_axis(traits: Traits) -> bool:
    given = [[*node.args[1:], *node.kwargs.values()] for node in traits.nodes if node.op == "K.reverse"]
    axes = [axis for values in given for value in values for axis in (value if isinstance(value, list) else [value])]
    return any(isinstance(axis, int) and axis < 0 for axis in axes)


def _has_steep_leaky_relu(traits: Traits) -> bool:
    functions_used, slopes = ["tf.nn.leaky_relu"], []
    if traits.source.origin.has(changes.RELU_CALLS_LEAKY_RELU):
        functions_used.append("K.relu")
        slopes += [layer.settings.get("alpha") for layer in traits.layers_of("LeakyReLU")]
        slopes += [
            layer.settings.get("negative_slope")
            for layer in traits.layers_of("ReLU")
            if layer.settings.get("max_value") is None and not layer.settings.get("threshold")
        ]
    for node in traits.nodes:
        if node.op in functions_used:
            slopes += [*node.args[1:2], node.kwargs.get("alpha")]
    return any(isinstance(slope, int | float) and slope > 1 for slope in slopes)


def _ends_in_dropout(traits: Traits) -> bool:
    model = traits.source.model
    has_crossentropy = bool(traits.objectives & set(changes.CROSSENTROPIES))
    return has_crossentropy and any(passed_on_by(model, ref) == "Dropout" for ref in output_refs(model))


def _measures_after_loss_class(traits: Traits) -> bool:
    named = traits.objectives & {"accuracy", "acc", "crossentropy", "ce"}
    return bool(named) and any(loss.arguments is not None for loss in traits.losses_named("BinaryCrossentropy"))


def _picks_among_sigmoids(traits: Traits) -> bool:
    model = traits.source.model
    has_accuracy = any("acc" in name.lower() for name in traits.objectives)
    return has_accuracy and any(final_activation(model, ref) == "sigmoid" for ref in output_refs(model))


def _weighs_metrics_of_steps(traits: Traits) -> bool:
    """Weights were repeated along one known axis of a metric's values, and along no other."""
    compiled, shapes = traits.compiled, trace_shapes(traits.source.model).outputs
    for metrics, by_step, shape in zip(compiled.weighted_metrics, compiled.temporal, shapes, strict=False):
        for metric in () if by_step else metrics:
            axes = shape and (shape[1:] if metric.name in _KEEP_LAST_AXIS else shape[1:-1])
            if axes is None or len(axes) > 1 or None in axes:
                return True
    return False


def _weighted_metrics_of_pixels(traits: Traits) -> list[Objective]:
    pairs = zip(traits.compiled.weighted_metrics, trace_shapes(traits.source.model).outputs, strict=False)
    return [metric for metrics, shape in pairs if shape is None or len(shape) > 3 for metric in metrics]


def _sums_over_pixels(traits: Traits) -> bool:
    return any(
        loss and loss.settings.get("reduction") == "sum" and (shape is None or len(shape) > 3)
        for loss, shape in zip(traits.compiled.losses, trace_shapes(traits.source.model).outputs, strict=False)
    )


def _ignores_clipping(traits: Traits) -> bool:
    return any(traits.optimizer_sets(Generation.V2, key) for key in ("clipnorm", "clipvalue"))


def _is_compiled_for_weights(traits: Traits) -> bool:
    return any((*traits.compiled.weighted_metrics, *traits.compiled.temporal))


def _could_use_logits(traits: Traits) -> bool:
    """A softmax was one operation, and so showed its logits, only on two axes."""
    model = traits.source.model
    endings = zip(output_refs(model), trace_shapes(model).outputs, strict=False)
    shows_logits = any(
        final_activation(model, ref) == "sigmoid"
        or (final_activation(model, ref) == "softmax" and (shape is None or len(shape) == 2))
        for ref, shape in endings
    )
    has_crossentropy = any("crossentropy" in name.lower() for name in traits.objectives)
    return has_crossentropy and (shows_logits or _ends_in_bare_operation(traits))


_FINER: dict[Change, Callable[[Traits], bool]] = {
    changes.ACTIVATIONS_KEEP_LOGITS: _has_indirect_logits,
    changes.FROZEN_BATCHNORM_INFERS: _trains_beside_frozen_batchnorm,
    changes.MASKED_LOSS_COUNTS_ALL_STEPS: lambda traits: bool(traits.objectives) and any(traits.masks.outputs),
    changes.ZERO_WEIGHTS_DO_NOT_COUNT: lambda traits: any(traits.compiled.temporal),
    changes.LOSS_IS_DIVIDED_BY_WEIGHTS: lambda traits: any(traits.compiled.temporal),
    changes.FIRST_LOSS_CLASSES: lambda traits: bool(traits.objectives) and any(traits.masks.outputs),
    changes.METRICS_ARE_BATCH_AVERAGES: lambda traits: traits.has_metrics,
    changes.BINARY_ACCURACY_ROUNDS: lambda traits: traits.has_metrics,
    changes.LOGS_NAME_FUNCTIONS: lambda traits: traits.has_metrics,
    changes.LOGS_MARK_WEIGHTED_REPEATS: lambda traits: any(traits.compiled.weighted_metrics),
    changes.OUTPUT_LOSSES_IGNORE_BATCH_SIZES: lambda traits: len(traits.compiled.losses) > 1,
    changes.RNN_DROPOUT_IS_DRAWN_ONCE: lambda traits: any(
        "recurrent_dropout" in layer.settings and (layer.settings["recurrent_dropout"] or layer.settings.get("dropout"))
        for layer in traits.source.model.walk()
    ),
    changes.ACTIVITY_PENALTY_IS_AVERAGED: lambda traits: penalties.on_activity(traits.source.model),
    changes.NESTED_ACTIVITY_PENALTIES_MISS: lambda traits: penalties.on_nested_activity(traits.source.model),
    changes.NESTED_ACTIVITY_PENALTIES_ARE_LOST: lambda traits: penalties.on_nested_activity(traits.source.model),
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
    changes.BIDIRECTIONAL_LOSES_STATE_IN_TRAINING: _has_a_stateful_bidirectional,
    changes.FIXED_BATCHES_RUN_BY_STEPS: _shows_that_steps_ran_apart,
    changes.FIXED_BATCHES_KEEP_OUTER_MASKS: _shows_an_outer_mask,
    changes.DISTRIBUTED_STATISTICS_STAND_STILL: lambda traits: any(
        map(distributed.normalizing, distributed.wrappers(traits.source.model))
    ),
    changes.DISTRIBUTED_MODELS_LOSE_UPDATES: lambda traits: any(
        map(distributed.normalizes_in_a_model, distributed.wrappers(traits.source.model))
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
    changes.ORTHOGONAL_PENALTY_IS_SIGNED: lambda traits: any(
        key.endswith("regularizer") and catalog.object_name(value) == "OrthogonalRegularizer"
        for layer in traits.source.model.walk()
        for key, value in layer.settings.items()
    ),
    changes.SOFTMAX_LAYER_KEEPS_LOGITS: _ends_in_bare_operation,
    changes.SOFTMAX_LAYER_IS_ONE_OPERATION: _ends_in_bare_operation,
    changes.LAST_OPERATION_OVERRIDES_FROM_LOGITS: _ends_in_bare_operation,
    changes.SMOOTHS_OVER_SECOND_AXIS: _smooths_labels,
    changes.SMOOTHS_ALONG_GIVEN_AXIS: _smooths_labels,
    changes.HUBER_IS_AVERAGED: lambda traits: any(
        loss.settings.get("reduction") == "sum" for loss in traits.losses_named("Huber")
    ),
    changes.ADAMW_KEEPS_ONLY_THE_DECAY: _has_experimental_adamw,
    changes.FTRL_SCALES_ITS_SLOT: lambda traits: traits.optimizer_sets(
        Generation.V2, "l2_shrinkage_regularization_strength"
    ),
    changes.LOSES_INVERSION: lambda traits: bool(never_saved.may_invert(traits.source.model)),
    changes.HALF_PIXEL_UPSAMPLING: _upsamples_bilinearly,
    changes.BATCH_DOT_CONTRACTS: _has_ambiguous_product,
    changes.STANDARDIZATION_KEEPS_DTYPE: _standardizes_whole_numbers,
    changes.UNCHANGED_TENSORS_KEEP_MASKS: _hands_on_a_mask_unchanged,
    changes.TF2_FUNCTIONS: _uses_a_function_of_both_versions,
    changes.FUSED_KERNEL_RAISES_EPSILON: lambda traits: bool(epsilons.below_the_floor(traits.source.model)),
    changes.BATCHNORM_IS_NEVER_FUSED: lambda traits: bool(epsilons.below_the_floor(traits.source.model)),
    changes.CLIPNORM_IS_PER_TENSOR: lambda traits: traits.optimizer_sets(Generation.GET_UPDATES, "clipnorm"),
    changes.LIMITS_OF_ZERO_CLIP_ALL: _clips_at_zero,
    changes.SEVERAL_INPUTS_REPEAT_THE_MODEL: _shows_a_second_run,
    changes.GRU_MIXES_UP_ITS_GATES: _has_a_gru_by_gates,
    changes.BATCHNORM_TOLD_TO_INFER_DOES_NOT: _tells_batchnorm_to_infer,
    changes.BIDIRECTIONAL_LOSES_ACTIVITY: lambda traits: any(
        map(penalties.on_activity, traits.layers_of("Bidirectional"))
    ),
    changes.STATES_ARE_LOST_IN_TRAINING: lambda traits: any(
        layer.settings.get("stateful") for layer in traits.source.model.walk()
    ),
    changes.NESTED_WEIGHT_PENALTIES_DOUBLE: lambda traits: penalties.on_nested_weights(traits.source.model),
    changes.DISTRIBUTED_ACTIVITY_IS_LOST: lambda traits: any(
        map(penalties.on_activity, traits.layers_of("TimeDistributed"))
    ),
    changes.DEFERRED_MODELS_LOSE_ACTIVITY: lambda traits: penalties.on_deferred_activity(traits.source.model),
    changes.NESTED_PENALTIES_REPEAT: lambda traits: penalties.reached_twice(traits.source.model),
    changes.SHARED_PENALTIES_REPEAT: lambda traits: any(
        map(penalties.on_weights, penalties.shared(traits.source.model))
    ),
    changes.SHARED_ACTIVITY_REPEATS: lambda traits: any(
        map(penalties.on_activity, penalties.shared(traits.source.model))
    ),
    changes.DISTRIBUTED_MODELS_LOSE_ACTIVITY: lambda traits: penalties.on_distributed_activity(traits.source.model),
    changes.DISTRIBUTED_MODELS_AVERAGE_ACTIVITY: lambda traits: penalties.on_distributed_activity(traits.source.model),
    changes.CLIP_BY_NORM_KEEPS_ROWS: _clips_each_norm_of_a_table,
    changes.CLIP_BY_VALUE_KEEPS_ROWS: lambda traits: (
        traits.trains_a_table and traits.optimizer_sets(Generation.GET_UPDATES, "clipvalue")
    ),
    changes.PENALTIES_ARE_CLIPPED_APART: _clips_rows_of_a_penalized_table,
    changes.SHARED_WEIGHTS_STEP_TWICE: _applies_gradients_to_shared_weights,
    changes.IGNORES_CLIPPING: _ignores_clipping,
    changes.CLIPS_IF_COMPILED_FOR_WEIGHTS: lambda traits: (
        _ignores_clipping(traits) and _is_compiled_for_weights(traits)
    ),
    changes.WEIGHTS_HIDE_LOGITS: lambda traits: _is_compiled_for_weights(traits) and _could_use_logits(traits),
    changes.BACKWARD_PENALTIES_ARE_LOST: lambda traits: any(
        map(penalties.on_weights, traits.layers_of("Bidirectional"))
    ),
    changes.SIGMOID_GATES: _has_gates_in_custom_layer,
    changes.DIVISION_CUTS_TOWARDS_ZERO: _rounds_a_quotient,
    changes.MEAN_OF_WHOLE_NUMBERS_IS_EXACT: lambda traits: "K.mean" in traits.operations and _has_whole_numbers(traits),
    changes.POOLING_IS_OFF_CENTRE: lambda traits: any(
        node.op == "K.pool2d" and "same" in [*node.args, *node.kwargs.values()] for node in traits.nodes
    ),
    changes.REVERSE_SKIPS_NEGATIVE_AXES: _reverses_a_negative_axis,
    changes.EXTREMES_OF_NO_AXIS_TAKE_ALL: lambda traits: any(
        node.op.endswith((".max", ".min")) and [] in [*node.args, *node.kwargs.values()] for node in traits.nodes
    ),
    changes.ALIGNED_NEAREST_ROUNDS_DOWN: _resizes_to_nearest_aligned,
    changes.LEAKY_RELU_TAKES_THE_LARGER: _has_steep_leaky_relu,
    changes.NESTED_MODELS_DROP_MASKS: lambda traits: bool(lost_masks.masking_models(traits.source.model)),
    changes.IDLE_LAYERS_DROP_MASKS: lambda traits: bool(lost_masks.idle_layers(traits.source.model)),
    changes.IMAGE_LOSSES_SUM_OVER_SAMPLES: lambda traits: (
        bool(traits.objectives)
        and any(shape is None or len(shape) > 3 for shape in trace_shapes(traits.source.model).outputs)
    ),
    changes.RECURRENT_KERNEL_TAKES_W_PENALTY: lambda traits: any(
        map(penalties.on_weights, (*traits.layers_of("LSTM"), *traits.layers_of("GRU")))
    ),
    changes.CROSSENTROPY_LOOKS_THROUGH_COPIES: _ends_in_dropout,
    changes.ACCURACY_LOOKS_BEHIND_SIGMOID: _picks_among_sigmoids,
    changes.ACCURACY_IGNORES_LOSS_CLASSES: _measures_after_loss_class,
    changes.PLAIN_METRICS_IGNORE_MASKS: lambda traits: any(
        masked and metrics for masked, metrics in zip(traits.masks.outputs, traits.compiled.metrics, strict=False)
    ),
    changes.WEIGHTED_MEANS_SUM_OVER_STEPS: _weighs_metrics_of_steps,
    changes.WEIGHTED_SUMS_AVERAGE_PIXELS: _sums_over_pixels,
    changes.WEIGHTED_MEANS_SUM_OVER_SAMPLES: lambda traits: any(
        metric.arguments is None for metric in _weighted_metrics_of_pixels(traits)
    ),
    changes.WEIGHTED_MEANS_SUM_OVER_ROWS: lambda traits: any(
        metric.name in _KEEP_LAST_AXIS for metric in _weighted_metrics_of_pixels(traits)
    ),
    changes.WRAPPERS_MISCOUNT_ACTIVITY: lambda traits: penalties.on_wrapped_activity(
        traits.source.model, traits.source.origin
    ),
    changes.MERGED_ACTIVITY_IS_PENALIZED: lambda traits: any(
        layer.settings.get("merge_mode") in ("sum", "mul", "ave") and penalties.on_activity(layer)
        for layer in traits.layers_of("Bidirectional")
    ),
    changes.CLIPS_VALUES_FIRST: lambda traits: traits.optimizer_sets(Generation.V2, "clipnorm", "clipvalue"),
}
"""The changes whose subject takes more words than a `Subject` has."""
