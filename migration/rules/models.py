"""Applies the layer rules to a whole model, and rewires what Keras 3 calls differently."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from legacy_opt.files.config import blockers, catalog, graph
from legacy_opt.files.config.blockers import Supplied
from legacy_opt.files.config.graph import Ref
from legacy_opt.files.config.tree import Config, all_layers, children, input_shape_of, is_model, name_of
from legacy_opt.files.source import Source
from legacy_opt.files.weights.sharing import SHARED
from migration.rules import expressions, layer_arguments, layer_mathematics, layer_parts, masks
from migration.rules.recipe import COMPAT, HOSTED, Draft, Findings, NotConvertibleError, Recipe, recipes_in

LAYER_RULES = (*layer_parts.RULES, *layer_arguments.RULES, *layer_mathematics.RULES)
Address = tuple[str, ...]


class Step(NamedTuple):
    """One call. Its outputs become those of `key`, in place of any that `key` had."""

    key: tuple[str, int]
    layer: Recipe
    inputs: Any
    kwargs: dict[str, Any]
    first_output_only: bool = False


@dataclass
class Wiring:
    """The config of a model's recipe. `inputs` and `outputs` hold `Ref`s; `names` maps old to new."""

    name: str
    input_configs: dict[str, dict[str, Any]] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    inputs: Any = None
    outputs: Any = None
    names: dict[str, str] = field(default_factory=dict)
    side_outputs: list[tuple[str | None, Ref]] = field(default_factory=list)


def wiring_of(model: Recipe) -> Wiring:
    return (model.config or {})["wiring"]


def all_recipes(value: Any) -> list[Recipe]:
    found = recipes_in(value)
    wirings = [wiring_of(recipe) for recipe in found if "wiring" in (recipe.config or ())]
    return found + [recipe for wiring in wirings for step in wiring.steps for recipe in all_recipes(step.layer)]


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


def apply_rules(draft: Draft, where: str, *, stock: bool) -> None:
    try:
        for rule in LAYER_RULES:
            if rule.kinds is not None and draft.kind not in rule.kinds:
                continue
            if stock and rule.training_only:
                if rule.apply(replace(draft, config=dict(draft.config))):
                    draft.findings.drift(f"With stock classes, {where!r} trains differently. Before, {rule.reason}.")
            elif rule.apply(draft) and rule.reason:
                draft.findings.applied(rule.name, rule.reason, where)
    except NotConvertibleError as error:
        draft.findings.blockers.append(f"Layer {where!r} {error}.")


class Planner:
    def __init__(self, source: Source, supplied: Supplied, findings: Findings, *, stock: bool, trains: bool) -> None:
        self.source, self.supplied, self.findings, self.stock, self.trains = source, supplied, findings, stock, trains
        self.masks = masks.trace_masks(source.model)
        self._shared: dict[int, Recipe] = {}
        self._trained: dict[Address, bool] = {}
        self._kernels = {
            weight.address[:-1]: weight.array.shape for weight in source.weights if weight.address[-1] == "kernel"
        }
        trained = set(source.trained or ())
        for weight in source.weights if source.trained is not None else ():
            for depth in range(1, len(weight.address)) if weight.learnable is not False else ():
                self._trained[weight.address[:depth]] = (
                    self._trained.get(weight.address[:depth], False) or weight in trained
                )

    def plan(self) -> Recipe:
        name = name_of(self.source.model)
        return self._model(self.source.model, legal_names([name])[name], (), False)

    def _layer(self, layer: Config, name: str | None, address: Address, frozen: bool) -> Recipe:
        if SHARED not in layer:
            return self._unshared(layer, name, address, frozen)
        if layer[SHARED] not in self._shared:
            self._shared[layer[SHARED]] = self._unshared(layer, name, address, frozen)
        self.findings.applied(
            "shared-layer", "a layer that several models use stays one layer, also through saving", name_of(layer)
        )
        return Recipe(COMPAT, "Shared", {"layer": self._shared[layer[SHARED]], "name": name})

    def _unshared(self, layer: Config, name: str | None, address: Address, frozen: bool) -> Recipe:
        flagged = frozen or layer["config"].get("trainable") is False
        frozen = not self._trained.get(address, not flagged)
        if frozen != flagged and not children(layer):
            what = (
                "was frozen when the model was compiled, and stays so"
                if frozen
                else "was marked frozen after compiling, and kept training"
            )
            self.findings.applied("frozen-as-compiled" if frozen else "frozen-after-compile", what, name_of(layer))
        if is_model(layer):
            return self._model(layer, name or name_of(layer), address, frozen)
        return self._leaf(layer, name, address, frozen)

    def _leaf(self, layer: Config, name: str | None, address: Address, frozen: bool) -> Recipe:
        kind, masked = layer["class_name"], id(layer) in self.masks.reached
        base = ({"name": name} if name else {}) | {"trainable": not frozen}
        if self._needs_host(layer):
            saved = {key: value for key, value in layer.items() if key not in ("inbound_nodes", "name", SHARED)}

            self.findings.applied(
                "hosted-layer", "your own code runs inside a Keras 3 layer, on the TensorFlow backend", name_of(layer)
            )
            return Recipe(HOSTED, "OldLayer", base | {"saved": saved, "origin": self.source.origin.stamp()})
        if kind == "Lambda":
            recovered = blockers.recover_lambda(layer, self.source, self.supplied)
            self.findings.expressions[name_of(layer)] = recovered.source
            base |= {key: layer["config"][key] for key in ("dtype",) if key in layer["config"]}
            return expressions.for_lambda(recovered.result, recovered.source, base, masked=masked)
        config = layer["config"] | base | self._inner_layers(layer, address, frozen)
        draft = Draft(
            kind, "keras.layers", kind, config, self.source.origin, self.supplied, self.findings, masked, self.trains
        )
        apply_rules(draft, name_of(layer), stock=self.stock)
        return draft.recipe()

    def _needs_host(self, layer: Config) -> bool:
        if layer["class_name"] == "Lambda":
            return self.supplied.function_for(layer) is not None
        if layer["class_name"] == "TextVectorization":
            return any(catalog.foreign_names(layer))
        below = [] if layer["class_name"] == "TimeDistributed" else list(all_layers(layer))
        return any(part["class_name"] not in catalog.LAYERS or self.supplied.has(part["class_name"]) for part in below)

    def _inner_layers(self, layer: Config, address: Address, frozen: bool) -> dict[str, Any]:
        def inner(child: Config, *steps: str) -> Recipe:
            name = child["config"].get("name")
            return self._layer(child, name and legal_names([name])[name], (*address, *steps), frozen)

        config = layer["config"]
        attributes = {"layer": "forward_layer" if layer["class_name"] == "Bidirectional" else "layer"}
        found: dict[str, Any] = {
            key: inner(config[key], attributes.get(key, key))
            for key in ("layer", "backward_layer", "cell")
            if config.get(key)
        }
        return found | (
            {"cells": [inner(cell, "cells", str(i)) for i, cell in enumerate(config["cells"])]}
            if "cells" in config
            else {}
        )

    def _model(self, model: Config, name: str, address: Address, frozen: bool) -> Recipe:
        network = graph.graph_of(model)
        wiring = Wiring(name, inputs=network.inputs, outputs=network.outputs, names=legal_names(list(network.layers)))
        for old, new in wiring.names.items():
            if old != new:
                self.findings.applied("legal-names", "names that Keras 3 rejects are changed", f"{old} -> {new}")
        for ref in graph.refs_in(network.inputs):
            self._add_input(wiring, model, network.layers.get(ref.layer), ref.layer)
        recipes: dict[str, Recipe] = {}
        translator = expressions.OpTranslator()
        for call in network.calls:
            old, kind = name_of(call.layer), call.layer["class_name"]
            if kind in ("AddLoss", "AddMetric"):
                wiring.side_outputs.append((call.layer["config"].get("metric_name"), call.inputs))
            elif kind in catalog.OP_LAYERS:
                recipe, refs = translator.translate(
                    call, {"name": wiring.names[old] + f"_call_{call.number}" * bool(call.number), "autocast": False}
                )
                wiring.steps.append(Step(call.key, recipe, refs[0] if len(refs) == 1 else refs, {}))
                self.findings.applied("op-layers", "TensorFlow operations became Keras 3 ones", old)
            else:
                if old not in recipes:
                    recipes[old] = self._layer(call.layer, wiring.names[old], (*address, old), frozen)
                steps = self._steps(call, recipes[old], wiring.names[old])
                wiring.steps += self._subsample_first(call, steps[0], (*address, old)) or steps
        return Recipe("keras", model["class_name"], {"wiring": wiring})

    def _add_input(self, wiring: Wiring, model: Config, layer: Config | None, key: str) -> None:
        layer = layer or next((child for child in children(model) if child["class_name"] == "InputLayer"), None)
        if layer is None:
            return  # A nested Sequential takes its shape from its first call.
        config = layer["config"]
        if config.get("ragged") or input_shape_of(layer) is None:
            self.findings.blockers.append(
                f"Input {name_of(layer)!r} is ragged or has no shape, which Keras 3 models do not take."
            )
        wiring.input_configs[key] = {
            "name": wiring.names[name_of(layer)],
            "batch_shape": input_shape_of(layer),
            "dtype": config.get("dtype") or "float32",
            "sparse": bool(config.get("sparse")),
        }

    def _subsample_first(self, call: graph.Call, step: Step, address: Address) -> list[Step] | None:
        """TensorFlow 2.22's oneDNN corrupts memory in the gradient of a strided 1x1 convolution.

        Channels that come in sixteens are spared.
        """
        kind, old, kernel = call.layer["class_name"], call.layer["config"], self._kernels.get(address, ())
        if not (
            self.trains
            and re.fullmatch(r"Conv\dD", kind)
            and step.layer.is_stock
            and set(kernel[:-2]) == {1}
            and kernel[-2] % 16
        ):
            return None
        strides, config = old.get("strides", 1), step.layer.config or {}
        if max(strides if isinstance(strides, list) else [strides]) == 1:
            return None
        config["strides"] = 1
        self.findings.applied(
            "subsample-first",
            "the stride of a 1x1 convolution moved into a layer before it, "
            "to avoid a crash in TensorFlow's CPU gradient",
            name_of(call.layer),
        )
        pooling = {
            "name": f"{config['name']}_stride_{call.number}",
            "pool_size": 1,
            "strides": strides,
            "data_format": old.get("data_format"),
        }
        before = Step(call.key, Recipe("keras.layers", kind.replace("Conv", "MaxPooling"), pooling), step.inputs, {})
        return [before, step._replace(inputs=Ref(*call.key, 0))]

    def _steps(self, call: graph.Call, recipe: Recipe, name: str) -> list[Step]:
        kind, config = call.layer["class_name"], call.layer["config"]
        inputs, kwargs = call.inputs, {key: value for key, value in call.kwargs.items() if value is not None}
        if recipe.module == HOSTED:
            return [Step(call.key, recipe, inputs, kwargs)]
        if kind in (*catalog.RECURRENT, "RNN", "Bidirectional") and isinstance(inputs, list):
            inputs, kwargs["initial_state"] = inputs[0], inputs[1:]
        if kind in ("Attention", "AdditiveAttention"):
            (recipe.config or {}).pop("causal", None)
            kwargs |= {"use_causal_mask": True} if config.get("causal") else {}
        rnn = config["layer"]["config"] if kind == "Bidirectional" else config
        if not rnn.get("time_major"):
            return [Step(call.key, recipe, inputs, kwargs)]
        self.findings.applied(
            "time-major", "Keras 3 has no time_major, so the layer is transposed around", name_of(call.layer)
        )
        own, prefix = Ref(*call.key, 0), f"{name}_call_{call.number}"
        steps = [
            Step(call.key, expressions.swap_time_and_batch(f"{prefix}_batch_major"), inputs, {}),
            Step(call.key, recipe, own, kwargs),
        ]
        after = Step(call.key, expressions.swap_time_and_batch(f"{prefix}_time_major"), own, {}, first_output_only=True)
        return steps + [after] * bool(rnn.get("return_sequences"))
