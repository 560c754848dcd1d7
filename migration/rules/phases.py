"""Calls with `training=True` or `False`. Keras 3 hands that value on to every layer that runs afterwards."""

from legacy_opt.files.config.graph import Call, Graph
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.findings import Findings
from migration.rules.recipe import ModelRecipe, Recipe, Step, wrapped

_FOLLOW_THE_PHASE = ("BatchNormalization", "Lambda", "SpectralNormalization", "Addons>SpectralNormalization")


def _is_fixed(call: Call | Step) -> bool:
    return call.kwargs.get("training") is not None


def _may_follow_the_phase(root: Layer) -> bool:
    return any(
        layer.needs_code
        or layer.translation
        or layer.kind in _FOLLOW_THE_PHASE
        or layer.family is Family.AUGMENTATION
        or (layer.record and any(map(layer.settings.get, layer.record.noise)))
        for layer in root.walk()
    )


def _could_reach_another(call: Call, network: Graph) -> bool:
    """Only the calls that it needs are sure to run before it."""
    before = {call.key}
    for other in reversed(network.calls):
        if other.key in before:
            before.update(ref.key for ref in other.refs)
    others = [other for other in network.calls if other.key not in before and not _is_fixed(other)]
    return any(_may_follow_the_phase(other.layer) for other in others)


def contain(recipe: ModelRecipe, network: Graph, findings: Findings, *, is_nested: bool) -> None:
    """Wrap each layer whose fixed phase would reach another. From a nested model, it could reach any."""
    fixed = [call for call in network.calls if _is_fixed(call) and call.layer.name in recipe.layers]
    for old in dict.fromkeys(call.layer.name for call in fixed if is_nested or _could_reach_another(call, network)):
        inner = recipe.layers[old]
        recipe.layers[old] = wrapper = wrapped("FixedPhase", inner, recipe.names[old])
        recipe.steps = [_through(wrapper, step) if step.layer is inner else step for step in recipe.steps]
        reason = "the `training` of a call holds for that layer alone. It is now the `layer` of a wrapper with its name"
        findings.applied("fixed-phase", reason, old)


def _through(wrapper: Recipe, step: Step) -> Step:
    kwargs = {"fixed_training" if key == "training" else key: value for key, value in step.kwargs.items()}
    return step._replace(layer=wrapper, kwargs=kwargs)
