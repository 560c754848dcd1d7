"""From a path to a `Source`, whatever the container.

This is the boundary at which a file is validated. Code that gets a `Source` may rely on its form, so an
error there is a bug of ours, and not a fault of the file.
"""

import copy
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from legacy_opt import recursion
from legacy_opt.errors import MigrationError
from legacy_opt.files import (
    bare_addons,
    beyond_config,
    changes,
    damaged_lambdas,
    doubts,
    early_addons,
    foreign_losses,
    frozen_statistics,
    idle_dropout,
    idle_layers,
    key_order,
    later_names,
    loop_variables,
    namesakes,
    old_faults,
    pruning,
    releases,
    repeated_layers,
    single_lists,
    sourceless,
    unsaved_arguments,
    unused_noise,
)
from legacy_opt.files.assembling import assemble
from legacy_opt.files.built import Built, with_other_releases
from legacy_opt.files.config import (
    declared_shapes,
    early_addons_layers,
    empty_models,
    epsilons,
    functions,
    graph,
    inputs,
    keras1,
    lost_masks,
    nested_calls,
    nested_sizes,
    never_saved,
    outputs,
    parallel,
    recognition,
    spellings,
    subclasses,
    theano_windows,
    tree,
    unused_settings,
)
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import Model
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers.checkpoint import Checkpoint
from legacy_opt.files.containers.contents import Contents, WeightStore, as_damaged_file
from legacy_opt.files.containers.flat_weights import FlatWeights
from legacy_opt.files.containers.saved_model import SavedVariables
from legacy_opt.files.containers.text import read_optimizer_argument
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.marks import read_marks
from legacy_opt.files.origin import STAMP, Origin
from legacy_opt.files.source import FurtherOptimizer, Source
from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.files.training import built_objectives, matching, numbered_metrics, output_names, settings
from legacy_opt.files.training.objectives import LossArgument
from legacy_opt.files.training.optimizer_spec import describe_optimizer
from legacy_opt.files.training.settings import OptimizerArgument
from legacy_opt.files.training.state import OptimizerState
from legacy_opt.files.weights import dtypes, fitting, layouts, order, sharing, vocabularies
from legacy_opt.paths import PathLike


@contextmanager
def open_source(
    path: PathLike,
    *,
    weights: PathLike | None = None,
    optimizer: OptimizerArgument | None = None,
    loss: LossArgument | None = None,
    saved_by: str | None = None,
    select: str | None = None,
    by_name: bool = False,
    built: Built | None = None,
    supplied: Supplied = NOTHING,
    training_too: bool = True,
) -> Iterator[Source]:
    """Describe an old model. Its arrays can be read until the context ends.

    Args:
        path: An H5 file, a `.keras` archive, a SavedModel or an architecture.
        weights: An H5 file or a TF checkpoint that takes the place of the source's weights.
        optimizer: A config, as a dictionary, JSON or the path of JSON, in place of the source's.
        loss: A name or a config, in place of the source's.
        saved_by: The old versions, as in a requirements file, where the file does not tell them.
        select: The model, and perhaps its optimizer, among the objects of a checkpoint.
        by_name: Take only the layers whose names the architecture has.
        built: The model that the user's code made. It takes the place of the source's architecture.
        supplied: The names in the user's code.
        training_too: False leaves out the loss, the optimizer and its state.
    """
    with ExitStack() as stack:
        found = assemble(path, stack, weights=weights, built=built, select=select, by_name=by_name)
        assert found.weights is not None
        given = read_optimizer_argument(optimizer)
        compiled = settings.compile_settings(plain_config(found.training))
        source, writers = _read_architecture(found, compiled, supplied, saved_by, built, loss)
        if training_too:
            own = {key: value for key, value in compiled.items() if key != "loss" or loss is None}
            compiled |= key_order.as_flattened(own, source)
            subclasses.keep_own_steps(source.model, supplied)
        source.findings.gap(*subclasses.overridden_methods(source.model, supplied))
        if isinstance(found.weights, SavedVariables) and not (built or select):
            saved = source.model
            with as_damaged_file(source.path):
                sourceless.translate(source, found.weights, supplied, is_compiled=bool(compiled or given))
            if source.model is not saved:
                then, now = output_names.of_config(plain_config(found.model)), outputs.output_names(source.model)
                compiled = output_names.for_one_layer(compiled, then, now, source.findings)
        try:
            _read_weights(source, found.weights, writers[0], built)
        except MigrationError as error:
            raise with_other_releases(error, writers if built else []) from error.__cause__
        if not built:
            dtypes.tell_own_layers(source.model, supplied)
        with as_damaged_file(weights or path):
            if isinstance(found.weights, SavedVariables):
                beyond_config.read(source, found.weights)
                sourceless.mark_tables(source)
            elif not built:
                source.findings.notes += repeated_layers.suspected(source.model)
            further = built.whole.optimizers if built and built.whole else {}
            of_further = found.weights.states_of(further) if isinstance(found.weights, Checkpoint) else {}
            state = found.weights.optimizer_state()
            found.weights.report_leftovers(source.findings)
        if training_too:
            source.state = state
            if releases.names_addons(saved_by):
                source.bare_addons += bare_addons.add_prefixes(compiled, writers[0], supplied)
            elif not given:
                source.findings.gap(*bare_addons.gaps(compiled, writers[0], supplied))
            if source.origin.has(changes.EAGER_EXECUTION) and not (loss or built or select or weights):
                compiled = settings.as_paired(compiled, source.model, source.findings)
            by_hand = subclasses.applies_its_gradients(source.model, supplied)
            _read_training(source, compiled, given, loss, writers[0], by_hand, supplied)
            if built and built.training and built.saved_as and source.objectives:
                built_objectives.take(source.objectives, built.training, built.saved_as, source.model)
            if not source.saved_again:
                early_addons.respell_triplets(source, supplied)
            if source.optimizer and source.optimizer.is_among(supplied.optimizers):
                settings.clip_own_optimizer(source.optimizer, source.origin, source.findings)
            _read_further_optimizers(source, further, of_further, by_hand)
            idle_layers.leave_out(source)
        for note in unsaved_arguments.notes([found.model, compiled if training_too and not given else {}], supplied):
            source.findings.note(note)
        for note in () if built else unsaved_arguments.notes_on_objectives(source.objectives, supplied):
            source.findings.note(note)
        _report_guesses(source, [source.origin] if source.saved_again else writers, supplied)
        unused_noise.switch_off(source, supplied)
        source.findings.gap(*old_faults.find_faults(source, supplied), *frozen_statistics.gaps(source))
        epsilons.raise_to_the_floor(source.model, source.origin, source.findings)
        if not training_too:
            source.findings.gaps = [gap for gap in source.findings.gaps if not gap.training_only]
        if source.optimizer is None:
            layouts.sum_cudnn_biases(source.model, source.weights)
        with recursion.room_for(graph.longest_chain(source.model)):
            yield source


def read_stamped_config(stored: Settings, supplied: Supplied) -> Source:
    """Describe, without weights, the config that a model from `legacy_opt` gives today."""
    found = Contents(Path("the config"), [], model=stored)
    return _read_architecture(found, {}, supplied, None, None)[0]


def _read_architecture(
    found: Contents,
    compiled: Settings,
    supplied: Supplied,
    saved_by: str | None,
    built: Built | None,
    loss: LossArgument | None = None,
) -> tuple[Source, list[Origin]]:
    """Returns the source without weights, and the releases that could have written the file, the likeliest first."""
    root = tree.parse(plain_config(found.model))
    model = root if isinstance(root, Model) else inputs.around_subclass(root, found.inputs)
    is_stamped, findings = STAMP in model.settings, Findings()
    stamps = [Origin.from_stamp(stamp) for part in model.models() if (stamp := part.settings.pop(STAMP, None))]
    stamps = stamps if is_stamped or not built else []
    if built:
        writers, findings = built.origins, copy.deepcopy(built.findings)
        for layer in model.layers:
            if built.whole and layer.name == built.whole.name:
                layer.is_whole_model, layer.attributes = True, built.whole.attributes
    else:
        writers = releases.candidates(read_marks(found, model, compiled), None if stamps else saved_by)
        if writers[0].has(changes.KERAS_1_SPELLING):
            keras1.upgrade(model, writers[0], findings)
    findings.notes += found.notes
    bare_layers = []
    if not stamps:
        writers = early_addons.origins(writers, model, compiled, loss, saved_by, is_built=bool(built))
        if releases.names_addons(saved_by):
            bare_layers = early_addons_layers.add_prefixes(model, writers[0], supplied)
        early_addons_layers.regroup(model, writers[0])
    if isinstance(found.weights, FlatWeights) and not supplied.has(pruning.WRAPPER):
        pruning.strip(model, found.weights, findings)
    spellings.modernize(model, findings, supplied)
    origins = stamps[:1] or writers
    recognition.recognize(model, supplied, origins)
    theano_windows.mark(model, writers[0])
    unused_settings.reset(model, origins[0], findings)
    graph.refuse_overwritten_calls(model)
    for part in model.models():
        graph.renumber(part)
        graph.graph_of(part)
    nested_calls.list_arguments(model, origins[0])
    if not built:
        findings.gap(*nested_calls.numbered_outputs(model))
        findings.notes += never_saved.assumed_to_end_masks(model, origins[0])
    model = parallel.unwrap(model, origins[0], findings)
    empty_models.fill(model, origins[0], findings)
    lost_masks.mark(model, origins[0], findings)
    never_saved.fill_in(model, origins[0], findings)
    functions.infer_data_format(model, supplied, findings)
    source = Source(
        found.archive or found.path, origins[0], model, [], found.containers, found.files, findings=findings
    )
    source.saved_again, source.bare_addons = bool(stamps), bare_layers
    source.other_parts = [*stamps[1:], *(writers[:1] if stamps and not is_stamped else ())]
    return source, writers


def _read_weights(source: Source, store: WeightStore, written_by: Origin, built: Built | None) -> None:
    model = source.model
    if isinstance(store, FlatWeights):
        never_saved.infer_scales(model, store.by_layer)
    with as_damaged_file(source.path):
        weights = store.bind(model, written_by)
        if isinstance(store, Checkpoint):
            source.path_in_checkpoint = store.path_to(model)
            source.objects = store.graph.describe() if source.path_in_checkpoint else []
    vocabularies.take_from_code(model, built.words if built else {}, source.findings)
    vocabularies.require_words(model)
    dtypes.follow_weights(model, weights)
    if written_by.has(changes.KERAS_1_SPELLING):
        fitting.infer_shared_axes(model, weights)
        suspect = keras1.ordering_as_a_cause(model)
        for weight in weights:
            weight.suspect = suspect
    layouts.apply(model, weights, written_by, source.findings)
    source.listed_weights = sharing.tie(model, weights)
    source.weights = list(dict.fromkeys(source.listed_weights))
    source.findings.gap(*sharing.untied(source.weights))
    if isinstance(store, FlatWeights) and not built:
        source.findings.gap(*order.against_numbers(source.weights))
    if written_by.has(changes.SHARED_PENALTIES_REPEAT):
        sharing.repeat_penalties(model, weights, source.listed_weights, source.findings)
    inputs.make_explicit(model, fitting.shapes_by_layer(source.weights), source.findings)
    fitting.infer_adapted_inputs(model, weights)
    if source.origin.standalone:
        declared_shapes.mark(model, with_weights=fitting.shapes_by_layer(weights))
    else:
        nested_sizes.fix_inputs(model, source.findings)
    fitting.check_shapes(model, source.weights)
    source.findings.gap(*fitting.first_calls_to_come(source.weights))


def _read_training(
    source: Source,
    compiled: Settings,
    optimizer: Settings | None,
    loss: LossArgument | None,
    written_by: Origin,
    by_hand: bool | None,
    supplied: Supplied,
) -> None:
    findings = Findings()
    source.optimizer = settings.read_optimizer(compiled, optimizer, source.state, source.origin, written_by)
    if source.optimizer:
        source.optimizer.saved_again = source.saved_again
        for_weights = any(compiled.get(key) is not None for key in ("weighted_metrics", "sample_weight_mode"))
        source.optimizer.compiled_for_weights = for_weights
        source.optimizer.applied_by_hand = by_hand or (None if source.state.is_beside_the_model else by_hand)
        findings.gap(*settings.open_clipping(source.optimizer, source.origin))
        findings.gap(*settings.never_saved(source.optimizer, source.state, written_by))
    source.objectives = settings.read_objectives(compiled, loss, source.optimizer, source.model, source.findings)
    if source.objectives and written_by.has(changes.AUC_TAKES_LOGITS):
        settings.infer_auc_of_logits(source.objectives, source.model, source.findings)
    if source.objectives:
        numbered_metrics.number(source.objectives, source.origin, supplied)
    findings.gap(*settings.unsaved_loss_arguments(compiled if loss is None else {}))
    source.state = matching.match_state(
        source.optimizer,
        source.state,
        source.listed_weights,
        findings,
        sorted_by_name=matching.sorts_by_name(written_by),
        was_never_saved=not source.containers[-1].saves_optimizer_v2,
    )
    source.findings.gap(*(replace(gap, training_only=True) for gap in findings.gaps))
    source.findings.notes += findings.notes


def _read_further_optimizers(
    source: Source, configs: Mapping[str, Settings], states: Mapping[str, OptimizerState], by_hand: bool | None
) -> None:
    for name, config in configs.items():
        spec, stored = describe_optimizer(plain_config(config)), states.get(name, OptimizerState())
        if obstacle := spec.obstacle(NOTHING):
            raise MigrationError(
                f"{name}: {obstacle.cause}", "Convert the model's parts, as in --build FILE.py:NAME.generator"
            )
        spec.applied_by_hand, trained = by_hand, stored.trained or []
        source.findings.gap(*settings.open_clipping(spec, source.origin))
        state = matching.match_state(
            spec, stored, source.weights, source.findings, sorted_by_name=False, was_never_saved=False
        )
        if not state.arrays:
            source.findings.note(f"The file holds no state of {name}, so it starts at step 0.")
        source.further[name] = FurtherOptimizer(spec, state, trained if state.slot_count else [])


def _report_guesses(source: Source, origins: list[Origin], supplied: Supplied) -> None:
    source.findings.gap(*later_names.stand_ins(source, origins, supplied), *foreign_losses.gaps(source))
    for note in (*later_names.shadowed(source, origins, supplied), *early_addons.notes(source)):
        source.findings.note(note)
    source.findings.gap(*damaged_lambdas.lost_bytes(source, supplied), *loop_variables.gaps(source, origins, supplied))
    source.findings.gap(*namesakes.gaps(source, supplied), *early_addons.gaps(source, origins, supplied))
    source.findings.gap(*single_lists.gaps(source, supplied), *idle_dropout.gaps(source, supplied))
    if others := doubts.distinct_rivals(source, source.other_parts, supplied):
        cause = (
            f"The model joins parts from {source.origin} and {others[0]}, which differ for it. "
            "All of it is read as from the first."
        )
        source.findings.gap(Problem(cause, "Convert the old model alone, and add the rest in Keras 3."))
    source.candidates = origins[1:]
    if doubt := doubts.find_doubt(source, source.candidates, supplied):
        source.findings.gap(doubt)
        source.rivals = doubts.distinct_rivals(source, source.candidates, supplied)
