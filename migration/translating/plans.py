"""Replaces each recipe of a plan that would host old code, if that code can be translated."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.graphs.signatures import Spec
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.weights.address import Address
from legacy_opt.loading import code_gaps, eagerness, frozen_parts, insides, own_optimizers, script_gaps
from legacy_opt.loading.host_settings import settings_for
from legacy_opt.loading.load import Loaded, load_source
from legacy_opt.loading.own_objectives import as_of, weighs_itself
from legacy_opt.loading.user_code import UserCode
from legacy_opt.loading.weights import follow
from migration import stages
from migration.options import Options
from migration.rules import hosting
from migration.rules.plan import Plan, make_plan
from migration.rules.recipe import HOSTED, TRANSLATED, Recipe, named_in
from migration.translating import functions, tables
from migration.translating.layers import translate_layer
from migration.translating.survey import Output, Survey, survey
from migration.translating.tracing import running_users_code, spec_of

_ON_OUTPUTS = ("activation", "recurrent_activation", "activity_regularizer")


def with_code(source: Source, plan: Plan, code: UserCode, options: Options) -> Plan:
    """The plan with what only running the user's code shows, and with the translations of that code.

    What stays hosted gets a note that says why.
    """
    translates_objects = not options.hosted and not plan.model.own_steps  # Those need the old layers.
    if plan.hosts_old_code:
        stages.begin("translating your code" if translates_objects else "running your code")
        with tf_private.outside_graph_mode(), settings_for(source, code):
            loaded = load_source(source, code, compile=False)
            if any(
                [tables.mark(loaded), _mark_never_trained(source, loaded), insides.mark_masks(source, loaded.model)]
            ):
                plan = make_plan(source, code.supplied, stock=options.stock)
            plan.findings.gap(*code_gaps.find(source, code, loaded.model))
            plan.findings.gap(*map(_mask_stays_inside, insides.making_masks_for_each_step(loaded.model)))
            if plan.compiles:
                plan.findings.gap(*loaded.frozen_parts.gaps)
                plan.findings.notes += loaded.frozen_parts.notes
            if translates_objects:
                _Translator(loaded, plan, code, source.origin).run()
            _mark_unlisted(plan, loaded)
            plan.runs_eagerly = plan.hosts_old_code and eagerness.is_needed(source, code, loaded.model)
        if plan.runs_eagerly:
            plan.findings.note("Your code needs the values of tensors, so each `compile` needs `run_eagerly=True`.")
        if plan.compiles and plan.hosts_old_code and loaded.frozen_parts.notes:
            plan.findings.note(f"In a layer that stays hosted, freeze them yourself, {frozen_parts.WHERE}.")
    with settings_for(source, code):
        plan.findings.gap(*(gap for gap in script_gaps.find(source, code) if plan.compiles or not gap.training_only))
    if plan.lifts:
        plan.findings.gap(*own_optimizers.gaps(source, code))
        plan.findings.notes += own_optimizers.left_out_by_lifting(source, code)
    plan.translates = not options.hosted
    return plan


def _mask_stays_inside(wrapper: tf_keras.layers.Layer) -> Problem:
    """The check cannot show it: tf_keras loses that mask too, wherever it knows the size of the batch."""
    return Problem(
        f"Your code in the TimeDistributed {wrapper.name!r} makes a mask, which no longer leaves that wrapper.",
        "Make the mask in a layer after it.",
    )


def _mark_never_trained(source: Source, loaded: Loaded) -> bool:
    """Returns whether there were any. A layer that has no other weights is not frozen, though it has no slots."""
    trained = set(source.trained)
    for weight, variable in loaded.variables.items():
        weight.is_never_trained = weight.learnable is None and not (variable.trainable or weight in trained)
    return any(weight.is_never_trained for weight in loaded.variables)


def _mark_unlisted(plan: Plan, loaded: Loaded) -> None:
    for recipe in named_in(plan.model) if loaded.with_unlisted else ():
        if not (isinstance(recipe, Recipe) and _is_hosted(recipe) and recipe.address):
            continue
        if follow(loaded.model, recipe.address) in loaded.with_unlisted:
            recipe.config["listed_only"] = True


def _is_hosted(value: object) -> bool:
    return isinstance(value, Recipe) and value.module == HOSTED


def _hosted_parts(value: object) -> Iterator[Recipe]:
    """Those in one setting of a layer. A rule may have wrapped one. An inner layer has its own address and turn."""
    if isinstance(value, Recipe) and not value.address:
        yield from (
            [value] if _is_hosted(value) else (part for item in value.config.values() for part in _hosted_parts(item))
        )


class _Translator:
    def __init__(self, loaded: Loaded, plan: Plan, code: UserCode, origin: Origin) -> None:
        self._origin = origin
        self._loaded, self._plan, self._code, self._findings = loaded, plan, code, plan.findings
        recipes = dict.fromkeys(found for found in named_in(plan.model) if isinstance(found, Recipe))
        self._old = {recipe: follow(self._loaded.model, recipe.address) for recipe in recipes if recipe.address}
        self._parts = [
            (recipe, key, part)
            for recipe in self._old
            for key, value in recipe.config.items()
            for part in _hosted_parts(value)
        ]

    def _holder(self, recipe: Recipe, key: str) -> tf_keras.layers.Layer:
        layer = self._old[recipe]
        return layer if key == "activity_regularizer" else getattr(layer, "cell", layer)

    def run(self) -> None:
        layers = [layer for recipe, layer in self._old.items() if _is_hosted(recipe)]
        parts = [(self._holder(recipe, key), key) for recipe, key, _ in self._parts if key in _ON_OUTPUTS]
        try:
            found = survey(self._loaded.model, layers, parts)
        except UntranslatableError as error:
            self._findings.note(hosting.stays_hosted("Your code", f"runs in a model that {error}"))
            return
        for recipe in list(filter(_is_hosted, self._old)):
            self._layer(recipe, found)
        for recipe, key, part in self._parts:
            with self._translating(part) as (old, become):
                become(functions.traces_of(old, self._arguments(recipe, key, found)))
        if training := self._plan.training:
            for place, output in enumerate(found.outputs[: len(training.losses)]):
                objectives = [training.losses[place], training.metrics[place], training.weighted_metrics[place]]
                shows_targets = self._origin.has(changes.EAGER_EXECUTION)
                self._objectives(objectives, output and replace(output, shows_targets=shows_targets))
            for schedule in named_in([training.optimizer, training.further]):
                if isinstance(schedule, Recipe) and _is_hosted(schedule):
                    with self._translating(schedule) as (old, become):
                        become(functions.traces_of(old, [Spec((), "float32")]))

    def _layer(self, recipe: Recipe, found: Survey) -> None:
        layer, address = self._old[recipe], recipe.address or Address()
        name, class_name = str(address.steps[-1]), recipe.config["saved"]["class_name"].partition("#")[0]
        weights = {
            weight: variable for weight, variable in self._loaded.variables.items() if weight.address.is_within(address)
        }
        try:
            if id(layer) in found.obstacles:
                raise found.obstacles[id(layer)]
            calls = list(found.calls[id(layer)].values())
            if name == "layer" and any("mask" in call.keywords for call in calls):
                raise UntranslatableError("takes a mask from the wrapper around it")
            translation = translate_layer(layer, address, calls, weights, is_trainable=recipe.config["trainable"])
        except UntranslatableError as error:
            self._findings.note(hosting.stays_hosted(f"Layer {recipe.old_name!r}, a {class_name},", str(error)))
            return
        _become(recipe, class_name, translation, self._findings)
        self._findings.withdraw(hosting.HOSTED_LAYER, recipe.old_name)

    def _arguments(self, recipe: Recipe, key: str, found: Survey) -> list[Spec]:
        if key in _ON_OUTPUTS:
            return found.arguments[id(self._holder(recipe, key)), key]
        within = recipe.address or Address()
        return [
            spec_of(variable)
            for weight, variable in self._loaded.variables.items()
            if weight.address.is_within(within) and str(weight.address.role).startswith(key.rpartition("_")[0])
        ]

    def _objectives(self, value: object, output: Output | None) -> None:
        if isinstance(value, list | tuple):
            for item in value:
                self._objectives(item, output)
        elif isinstance(value, Recipe) and not _is_hosted(value):
            is_hidden = output and value.name == "WithoutLogits"
            if output and is_hidden and not output.has_logits:  # A translated softmax would bring some.
                value.config.pop("unless_kept", None)
            self._objectives(
                list(value.config.values()), replace(output, last_activation=None) if output and is_hidden else output
            )
        elif isinstance(value, Recipe):
            with self._translating(value) as (old, become):
                if output is None:
                    raise UntranslatableError("gets an output of unknown rank")
                if weighs_itself(old, self._origin):
                    raise UntranslatableError("applies sample weights and masks in a `__call__` of its own")
                if isinstance(old, tf_keras.metrics.Metric):
                    become(functions.translate_metric(old, output))
                else:
                    function = old.call if isinstance(old, tf_keras.losses.Loss) else old
                    if functions.reads_the_mask(function, output):
                        raise UntranslatableError("reads the mask of its output")
                    become(functions.translate_objective(function, output))
                    if functions.branches_on_whole_numbers(function, output):
                        self._findings.gap(_only_floats(value.config["old_name"]))
                if value.name == "TranslatedLoss":
                    value.config = {"reduction": hosting.reduction_of(old)} | value.config

    @contextmanager
    def _translating(self, recipe: Recipe) -> Iterator[tuple[Callable[..., object], Callable[[object], None]]]:
        """Yields the old object, and a function that takes its translation."""
        name, old = catalog.object_name(recipe.config["saved"]), self._code.rebuild(recipe.config["saved"])
        if stamp := recipe.config.get("origin"):
            old = as_of(Origin.from_stamp(stamp), old)
        try:
            with running_users_code():
                yield old, lambda translation: _become(recipe, name, translation, self._findings)
        except UntranslatableError as error:
            self._findings.note(
                hosting.stays_hosted(f"The {recipe.name.removeprefix('Old').lower()} {name}", str(error))
            )


def _only_floats(name: str) -> Problem:
    return Problem(
        f"{name} treats targets of a whole-number type in its own way, and Keras 3 gives it floats.",
        "Keep only the branch that your targets took, and cast them in it.",
        training_only=True,
    )


def _become(recipe: Recipe, old_name: str, translation: object, findings: Findings) -> None:
    kept: Settings = {key: value for key, value in recipe.config.items() if key not in ("saved", "origin")}
    recipe.module, recipe.name = TRANSLATED, recipe.name.replace("Old", "Translated")
    recipe.config = kept | {"old_name": old_name, "translation": json.dumps(translation, separators=(",", ":"))}
    hosting.note_translated(findings, old_name)
