"""Applies the layer rules to a whole model, and rewires what Keras 3 calls differently."""

import copy
import re
from collections import defaultdict

from legacy_opt.files import changes, frozen_statistics
from legacy_opt.files.config import blockers, functions, graph, handing_on, lambda_masks, outputs
from legacy_opt.files.config.floats import getting_floats
from legacy_opt.files.config.graph import Ref
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.expressions.nodes import Node, UntranslatableError
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.weights.address import Address
from migration.rules import calls, constants, expressions, hosting, phases
from migration.rules.draft import Draft
from migration.rules.layers import apply_rules
from migration.rules.mask_edges import MaskPlanner
from migration.rules.recipe import (
    HOSTED,
    TRANSLATED,
    InputRecipe,
    LayerRecipe,
    ModelRecipe,
    Recipe,
    SideOutput,
    Step,
    wrapped,
)


def legal_names(names: list[str]) -> dict[str, str]:
    """Keras 3 rejects slashes, and TensorFlow's scopes take little else than letters and digits."""
    taken, legal = set(names), {}
    for name in names:
        new = re.sub(r"^(?=[^A-Za-z0-9.])", "layer", re.sub(r"[^A-Za-z0-9_.\->]", "_", name)) or "layer"
        while new != name and new in taken:
            new += "_"
        taken.add(new)
        legal[name] = new
    return legal


def _legal_name(name: str) -> str:
    return legal_names([name])[name]


class ModelPlanner:
    """Makes the recipe of a source's model. Where a blocker stands in the way, it plans what it can around it.

    Attributes:
        frozen: The layers that will not train, apart from models.
    """

    def __init__(self, source: Source, supplied: Supplied, findings: Findings, *, stock: bool, trains: bool) -> None:
        self._source, self._supplied, self._findings = source, supplied, findings
        self._stock, self._trains = stock, trains
        self._mask_planner = MaskPlanner(source, supplied, findings)
        self.masks = self._mask_planner.flow
        self._shapes, self._floats = trace_shapes(source.model), getting_floats(source.model)
        self.frozen: list[Layer] = []
        self._shared: dict[int, LayerRecipe] = {}
        self._kernels = {w.address.parent: w.array.shape for w in source.weights if w.address.role == "kernel"}
        self._sizes: defaultdict[Address, dict[str, int]] = defaultdict(dict)
        for weight in source.weights:
            self._sizes[weight.address.parent][str(weight.address.role)] = weight.array.size
        self._flagged = {weight.address.parent for weight in source.weights if weight.frozen}
        self._in_frozen_models = frozen_statistics.in_frozen_models(source)
        self._wholly_frozen = _wholly_frozen(source)
        self._was_trained = _layers_that_trained(source)

    def plan(self) -> ModelRecipe:
        model = self._source.model
        return self._model(model, _legal_name(model.name), Address(), False)

    def _layer(self, layer: Layer, name: str | None, address: Address, frozen: bool) -> LayerRecipe:
        if layer.shared_id is None:
            return self._unshared(layer, name, address, frozen)
        if layer.shared_id not in self._shared:
            self._shared[layer.shared_id] = self._unshared(layer, name, address, frozen)
        reason = "a layer that several models use stays one layer, also through saving"
        self._findings.applied("shared-layer", reason, layer.name)
        return wrapped("Shared", self._shared[layer.shared_id], name)

    def _unshared(self, layer: Layer, name: str | None, address: Address, frozen: bool) -> LayerRecipe:
        flagged = frozen or layer.is_flagged_frozen
        frozen = not self._was_trained.get(address, not flagged)
        if frozen and not flagged and not layer.children:
            self._findings.applied(
                "frozen-as-compiled", "was not trained by the saved optimizer, and is frozen", layer.name
            )
        if flagged and not frozen and not layer.children:
            self._findings.applied(
                "frozen-after-compile", "was marked frozen after compiling, and kept training", layer.name
            )
        if isinstance(layer, Model):
            recipe = self._model(layer, name or layer.name, address, frozen)
            # On TensorFlow, `base.trainable = True` does nothing to a model whose own flag is True already.
            recipe.trainable = not frozen and address not in self._wholly_frozen
            recipe.conforms_inputs = self._source.origin.has(changes.MODELS_CONFORM_INPUTS)
            return recipe
        if frozen:
            self.frozen.append(layer)
        leaf = self._leaf(layer, name, address, frozen)
        leaf.address, leaf.old_name = address, layer.name
        return leaf

    def _leaf(self, layer: Layer, name: str | None, address: Address, frozen: bool) -> Recipe:
        origin, masked = self._source.origin, layer in self.masks.reached
        base: Settings = {"name": name, "trainable": not frozen} if name else {"trainable": not frozen}
        if layer.translation:
            hosting.note_translated(self._findings, layer.class_name)
            return Recipe(
                TRANSLATED, "TranslatedLayer", base | {"old_name": layer.class_name, "translation": layer.translation}
            )
        needs_code = lambda_masks.needs_code(layer)
        if layer.kind == "Lambda" and not (needs_code or functions.supplied_function(layer, self._supplied)):
            try:
                return self._expression(layer, base, masked)
            except UntranslatableError as error:  # With the user's code, it will be hosted.
                self._findings.block(blockers.lambda_problem(layer, error))
        if hosting.needs_host(layer):
            reason = "your own code runs inside a Keras 3 layer, on the TensorFlow backend"
            self._findings.applied("hosted-layer", reason, layer.name)
            return Recipe(HOSTED, "OldLayer", base | {"saved": hosting.to_stored(layer), "origin": origin.stamp()})
        config = layer.settings | base | self._inner_layers(layer, address, frozen)
        draft = Draft(layer.class_name, config, origin, self._supplied, self._findings, masked, self._trains)
        draft.sizes, draft.stock = self._sizes[address], self._stock
        draft.takes_state = layer in self.masks.with_state
        draft.has_few_axes = self._shapes.with_few_axes.get(layer, False)
        draft.frozen_by_holder = address in self._flagged and layer.settings.get("trainable") is True
        draft.in_a_frozen_model = address in self._in_frozen_models
        apply_rules(draft, layer.name, stock=self._stock)
        return draft.recipe()

    def _expression(self, layer: Layer, base: Settings, masked: bool) -> Recipe:
        recovered = functions.recover_lambda(layer, self._source.origin, self._supplied)
        self._findings.expressions[layer.name] = recovered.source
        dtype = {"dtype": layer.settings["dtype"]} if "dtype" in layer.settings else {}
        recipe = expressions.for_lambda(
            recovered.result, recovered.source, base | dtype, masked=masked, gets_floats=layer in self._floats
        )
        if layer.known_sizes and not recipe.is_stock:
            recipe.config["known_sizes"] = list(layer.known_sizes)
        self._mask_planner.keep(layer, recipe, recovered.result)
        self._keep_logits(layer, recipe, recovered.result)
        return recipe

    def _keep_logits(self, layer: Layer, expression: Recipe, result: object) -> None:
        origin = self._source.origin
        ends_a_mask = layer in self.masks.reached and "masks_from" not in expression.config  # That takes a copy.
        places, way = handing_on.returned_by(layer, result)
        hands_them_on = bool(places) and way in handing_on.seen_through(origin) and not ends_a_mask
        looks = self._trains and origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS)
        if looks and (hands_them_on or outputs.operation_in(result)):
            expression.config["keep_logits"] = True

    def _inner_layers(self, layer: Layer, address: Address, frozen: bool) -> Settings:
        def inner(child: Layer, *steps: str) -> LayerRecipe:
            name = _legal_name(child.name) if child.settings.get("name") else None
            return self._layer(child, name, address.child(*steps), frozen)

        attributes = {"layer": "forward_layer"} if layer.kind == "Bidirectional" else {}
        found: Settings = {key: inner(child, attributes.get(key, key)) for key, child in layer.inner.items()}
        halves = {self._was_trained.get(address.child(f"{way}_layer")) for way in ("forward", "backward")}
        if halves == {True, False} and "backward_layer" not in found:  # Each half needs a config, to hold its flag.
            twin = copy.deepcopy(layer.inner["layer"])
            twin.settings |= {"name": f"{twin.name}_twin", "go_backwards": not twin.settings.get("go_backwards")}
            found["backward_layer"] = inner(twin, "backward_layer")
        if layer.kind == "Bidirectional" and isinstance(found["layer"], Recipe):
            found["layer"].has_twin = "backward_layer" not in found
        if layer.cells:
            found["cells"] = [inner(cell, "cells", str(index)) for index, cell in enumerate(layer.cells)]
        return found

    def _model(self, model: Model, name: str, address: Address, frozen: bool) -> ModelRecipe:
        network = graph.graph_of(model)
        recipe = ModelRecipe(
            name, model.is_sequential, network.inputs, network.outputs, legal_names(list(network.layers))
        )
        for old, new in recipe.names.items():
            if old != new:
                self._findings.applied("legal-names", "names that Keras 3 rejects are changed", f"{old} -> {new}")
        for ref in graph.refs_in(network.inputs):
            self._add_input(recipe, model, ref, network.layers)
        translator = expressions.OpTranslator()
        for call in network.calls:
            old = call.layer.name
            if call.layer.kind in ("AddLoss", "AddMetric"):
                recipe.side_outputs.append(SideOutput(call.layer.settings.get("metric_name"), call.refs[0]))
            elif call.layer.family is Family.OPERATION:
                self._add_operation(recipe, call, translator)
            else:
                if old not in recipe.layers:
                    recipe.layers[old] = self._layer(call.layer, recipe.names[old], address.child(old), frozen)
                kernel = self._kernels.get(address.child(old)) if self._trains else None
                made, going_on = constants.as_layers(self._mask_planner.drop_before(recipe, call), recipe.names[old])
                recipe.steps += made
                steps = calls.steps_for(going_on, recipe.layers[old], recipe.names[old], kernel, self._findings)
                arriving = self._shapes.arriving.get(call.layer)
                recipe.steps += calls.with_one_batch_axis(call, steps, arriving, recipe.names[old], self._findings)
                self._mask_planner.drop_after(recipe, call)
        phases.contain(recipe, network, self._findings, is_nested=model is not self._source.model)
        return recipe

    def _add_operation(self, recipe: ModelRecipe, call: graph.Call, translator: expressions.OpTranslator) -> None:
        name = recipe.names[call.layer.name]
        base = {"name": f"{name}_call_{call.number}" if call.number else name, "autocast": False}
        try:
            layer, refs = translator.translate(call, base)
            result = functions.expression_of(call, lambda _: Node("input", []))
            self._mask_planner.keep(call.layer, layer, result)
            self._keep_logits(call.layer, layer, result)
        except UntranslatableError as error:
            self._findings.block(blockers.operation_problem(call.layer, error))
            return
        recipe.steps.append(Step(call.key, layer, refs[0] if len(refs) == 1 else refs, {}))
        self._findings.applied("op-layers", "TensorFlow operations became Keras 3 ones", call.layer.name)

    def _add_input(self, recipe: ModelRecipe, model: Model, ref: Ref, layers: dict[str, Layer]) -> None:
        layer = layers.get(ref.layer) or next((child for child in model.layers if child.kind == "InputLayer"), None)
        if layer is None:
            return  # A nested Sequential takes its shape from its first call.
        settings = layer.settings
        if settings.get("ragged") or not layer.input_shape:
            cause = f"Input {layer.name!r} is ragged or has no shape, which Keras 3 models do not take."
            self._findings.block(Problem(cause))
        recipe.input_layers[ref.layer] = InputRecipe(
            recipe.names[layer.name],
            layer.input_shape,
            settings.get("dtype") or "float32",
            bool(settings.get("sparse")),
        )


def _layers_that_trained(source: Source) -> dict[Address, bool]:
    """For each layer with weights, whether the optimizer trained any. It is empty where the flags alone tell."""
    found: dict[Address, bool] = defaultdict(bool)
    if source.state.trained is None:
        return found
    trained = set(source.state.trained)
    for weight in source.weights:
        if weight.learnable is not False and not weight.is_never_trained:
            for address in weight.address.ancestors:
                found[address] |= weight in trained
    return found


def _wholly_frozen(source: Source) -> set[Address]:
    """The layers and models that have weights to train, and train none. Few files hold a model's own flag."""
    learnable = {address for weight in source.weights if weight.learnable for address in weight.address.ancestors}
    return learnable - {address for weight in source.trained for address in weight.address.ancestors}
