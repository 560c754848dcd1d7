"""Keeps the names by which dictionaries and logs know a model's inputs and outputs."""

from legacy_opt.files import changes
from legacy_opt.files.config import graph, outputs
from legacy_opt.files.findings import Findings
from legacy_opt.files.source import Source
from migration.rules.models import legal_names
from migration.rules.recipe import ModelRecipe, OldNames, Recipe


def _layer_names(recipe: ModelRecipe) -> list[str]:
    """What a stock model would call the outputs. A rule may have put a layer of its own behind one."""
    last = {step.key: step.layer for step in recipe.steps}
    names = []
    for ref in graph.refs_in(recipe.outputs):
        layer = last.get(ref.key)
        names.append(layer.config.get("name", "") if isinstance(layer, Recipe) else recipe.names[ref.layer])
    return names


def keep_names(recipe: ModelRecipe, source: Source, findings: Findings, *, adds_layer: bool, stock: bool) -> None:
    """Sets `recipe.old_names` where a stock model would miss one. `adds_layer` says that one follows an output."""
    if recipe.is_sequential:
        return
    old = outputs.logged_output_names(source.model)
    legal = legal_names(old)
    new = [legal[name] for name in old]
    inputs = {name: layer.name for name, layer in recipe.input_layers.items()}
    renamed = {before: after for before, after in (inputs | legal).items() if before != after}
    objectives, is_list = source.objectives, isinstance(recipe.outputs, list) and len(old) > 1
    # Who named the losses is likely to name the sample weights too.
    goes_by_name = is_list and objectives is not None and (objectives.losses_by_name or not all(objectives.losses))
    loses_names = adds_layer or bool(recipe.side_outputs) or (is_list and _layer_names(recipe) != new)
    if (renamed or goes_by_name or loses_names) and not stock:
        findings.applied("old-names", "dictionaries of inputs, targets and sample weights go by the old names")
        recipe.old_names = OldNames(new, renamed, not source.origin.has(changes.OUTPUT_LOSSES_IGNORE_BATCH_SIZES))
    elif is_list and objectives is not None:
        findings.note("Keras 3 takes the sample weights of several outputs as a list, and not as a dictionary.")
    elif objectives and objectives.losses_by_name and len(old) == 1 and not isinstance(recipe.outputs, dict):
        findings.note("Keras 3 takes the targets of a single output as they are, and not in a dictionary.")
    with_loss = [name for name, loss in zip(old, objectives.losses, strict=False) if loss] if objectives else []
    if len(with_loss) > 1:
        _note_logs(source, keeps_average=is_list and recipe.old_names is not None, findings=findings)
    elif with_loss and len(old) > 1:
        findings.note(f"Only one output has a loss, so logs no longer have `{with_loss[0]}_loss`. Monitor `loss`.")


def _note_logs(source: Source, *, keeps_average: bool, findings: Findings) -> None:
    findings.note("With several outputs, `evaluate` lists its results in another order. Use return_dict=True.")
    if not keeps_average:
        findings.note("The log of each output's loss can average a short last batch differently. The total does not.")
    layers = [ref.layer for ref in outputs.output_refs(source.model)]
    repeated = next((name for name in layers if layers.count(name) > 1), None)
    if repeated and not source.origin.has(changes.OUTPUT_NAMES_ARE_UNIQUE):
        findings.note(
            f"Several outputs were named {repeated!r}. Logs now number them, as in `{repeated}_loss` and "
            f"`{repeated}_1_loss`, so check which of them a callback monitors."
        )
    if outputs.output_names(source.model) != outputs.logged_output_names(source.model):
        findings.note("Logs now name each output by its key in the dictionary, and not by its layer.")
