"""What the objects of TensorFlow Addons meant in its earlier releases, and what they left out of a file."""

import json
import re
from collections.abc import Iterator, Sequence

from legacy_opt.files import changes, releases
from legacy_opt.files.changes import Change
from legacy_opt.files.config import catalog
from legacy_opt.files.config.early_addons_layers import GROUPED
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer, arguments_of, objects_in
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied, short_name
from legacy_opt.files.training.objectives import Objective

_WITH_A_HISTORY = {*GROUPED, *changes.EARLIER_FORMULAS, "Addons>NovoGrad"}
_DISTANCES = ("L2", "squared-L2", "angular")


def origins(
    writers: list[Origin], root: Layer, compiled: Settings, loss: object, saved_by: str | None, *, is_built: bool
) -> list[Origin]:
    """`writers`, each with the releases of Addons that it may have had, if those differ for an object of the model.

    Where the file contradicts the release that the user names, it wins: they may only have meant "that of Addons".
    """
    stored = list(objects_in(compiled))
    names = {saved["class_name"] for saved in stored} | {layer.class_name for layer in root.walk()}
    told = releases.told_addons(writers, saved_by)
    if not (told or names & _WITH_A_HISTORY or re.search(r"Addons>[Tt]riplet", repr((compiled, loss)))):
        return writers
    shown = list(_shown_by_triplets(stored, is_built=is_built))
    if not is_built and any(name.startswith("Addons>") for name in names):
        shown.append((changes.ADDONS_HAS_NO_PACKAGE, False))
    if told and all(told[0].has(change) == is_shown for change, is_shown in shown):
        return told
    return releases.beside_addons(writers, shown)


def _shown_by_triplets(stored: Sequence[Settings], *, is_built: bool) -> Iterator[tuple[Change, bool]]:
    """A script's objects are of our classes, whose settings show nothing."""
    for saved in stored:
        if f"Addons>{short_name(saved['class_name'])}" in changes.TRIPLET_LOSSES:
            distance = arguments_of(saved).get("distance_metric")
            if distance is None or not is_built:
                yield changes.TRIPLETS_SAVE_THEIR_DISTANCE, distance is not None
            if distance in ("L1", "squared-L2") and not is_built:
                yield changes.TRIPLETS_SQUARE_L2, distance == "L1"


def _is_the_users(objective: Objective, supplied: Supplied) -> bool:
    return supplied.has(objective.name) if objective.arguments is None else supplied.has_class(objective.name)


def respell_triplets(source: Source, supplied: Supplied) -> None:
    """Give each triplet loss, also among the metrics, the name that its distance has in the last release."""
    compiled = source.objectives
    if not (compiled and source.origin.has(changes.TRIPLETS_SQUARE_L2)):
        return

    def respelled(each: Objective) -> Objective:
        old = each.triplet_distance
        if old not in ("L1", "L2") or _is_the_users(each, supplied):
            return each
        source.findings.applied("triplet-distance", "the distances of a triplet loss were named otherwise")
        settings = {"reduction": "auto"} if each.arguments is None else each.arguments
        name = catalog.ADDONS_LOSS_FUNCTIONS.get(each.name, each.name)
        return Objective(name, settings | {"distance_metric": "L2" if old == "L1" else "squared-L2"}, each.wrapper)

    compiled.losses = [loss and respelled(loss) for loss in compiled.losses]
    for metrics in (*compiled.metrics, *compiled.weighted_metrics):
        metrics[:] = map(respelled, metrics)


def gaps(source: Source, candidates: Sequence[Origin], supplied: Supplied) -> Iterator[Problem]:
    compiled = source.objectives
    objectives = [*filter(None, compiled.losses), *compiled.all_metrics] if compiled else []
    objectives = [each for each in objectives if not _is_the_users(each, supplied)]
    for distance in (each.triplet_distance for each in objectives):
        if distance is not None and distance not in _DISTANCES:
            yield Problem(
                f"The `distance_metric` of a triplet loss was {distance!r}, a function of yours. `L2` stands in.",
                "Supply the whole loss as a function with --code, and name that with --loss.",
                (Option.CODE, Option.LOSS),
                training_only=True,
            )
    for name in dict.fromkeys(each.name for each in objectives):
        change = changes.EARLIER_FORMULAS.get(name)
        if change and any(origin.has(change) for origin in candidates):
            yield Problem(
                f"{change.what} That is not repeated: it is now computed as in later releases.",
                "Pass its old source with --code. If your release was a later one, name it with --saved-by.",
                training_only=True,
            )
    yield from _unsaved_aggregation(source, supplied)
    yield from _unsaved_gamma(source)


def _unsaved_aggregation(source: Source, supplied: Supplied) -> Iterator[Problem]:
    """Over one column, all kinds of `multioutput` agree."""
    compiled = source.objectives
    if compiled is None or not any(metric.name == "Addons>RSquare" for metric in compiled.all_metrics):
        return
    lists = compiled.metrics, compiled.weighted_metrics, trace_shapes(source.model).outputs
    for plain, weighted, shape in zip(*lists, strict=False):
        for metric in (*plain, *weighted) if shape is None or shape[-1] != 1 else ():
            is_of_addons = metric.name == "Addons>RSquare" and not _is_the_users(metric, supplied)
            if is_of_addons and "multioutput" not in metric.settings:
                yield Problem(
                    "This release of Addons did not save `multioutput` of RSquare, so the columns count alike.",
                    "If your code had another, compile again with `model.optimizer`, `model.loss` and that metric.",
                    training_only=True,
                )


def _unsaved_gamma(source: Source) -> Iterator[Problem]:
    spec = source.optimizer
    for saved in objects_in(spec.saved) if spec and not spec.given_by_user else ():
        if saved["class_name"] == "Addons>ExponentialCyclicalLearningRate" and "gamma" not in arguments_of(saved):
            whole = saved | {"config": arguments_of(saved) | {"gamma": 1.0}}
            yield Problem(
                f"This release of Addons did not save `gamma` of {short_name(saved['class_name'])}, so it is taken "
                "to be 1, and the cycles do not shrink.",
                f"Pass the optimizer as --optimizer, with your `gamma` in this `learning_rate`: {json.dumps(whole)}",
                (Option.OPTIMIZER,),
                training_only=True,
            )


def notes(source: Source) -> Iterator[str]:
    """For rare namesakes, rare data, and rare arguments that no release saved."""
    if source.bare_addons:
        names = ", ".join(dict.fromkeys(source.bare_addons))
        yield f"By --saved-by, these are taken for classes of Addons: {names}. If one was yours, pass it with --code."
    metrics = source.objectives.all_metrics if source.objectives else []
    has_f_score = any(metric.name in changes.F_SCORES for metric in metrics)
    if has_f_score and source.origin.has(changes.F_SCORES_IGNORE_WEIGHTS):
        yield "The F-scores of this Addons took a target below 1 for 0. Smoothed targets now count by their size."
    if any(metric.name == "Addons>RSquare" and "multioutput" in metric.settings for metric in metrics):
        yield "Addons never saved `num_regressors` of RSquare. If your code set it, the score is no longer adjusted."
    spec = source.optimizer
    is_from_the_config = spec and not spec.given_by_user and "decay" not in source.state.scalars
    if spec and is_from_the_config and spec.core.name == "Addons>NovoGrad":
        yield "Addons never saved the `decay` of NovoGrad's rate. If your code set it, add it with --optimizer."
