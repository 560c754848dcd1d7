"""The whole rewrite of a source, as far as it can be known without building it."""

from dataclasses import dataclass, field

from legacy_opt.files.config import blockers, catalog, outputs
from legacy_opt.files.config.blockers import Supplied
from legacy_opt.files.config.tree import all_layers, children, name_of
from legacy_opt.files.source import Source, Weight
from legacy_opt.files.training import matching as state
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import Generation
from migration.rules import slots
from migration.rules.models import Planner, all_recipes, apply_rules
from migration.rules.recipe import Draft, Findings, Recipe

_LAYOUT_REASONS = {
    "keras1-config": "Keras 1 class and argument names became those of Keras 2",
    "keras1-leftover-layers": "Highway and MaxoutDense had Keras 1 arguments",
    "keras1-kernel-layout": "Keras 1 convolution kernels were re-laid",
    "keras1-gate-weights": "the separate weights of each RNN gate were joined",
    "theano-kernel-flip": "Theano's convolution kernels were flipped",
    "cudnn-layout": "CuDNN kernels were re-laid for any device",
    "merge-layer": "Merge became the layer for its mode",
    "old-class-names": "classes were renamed",
}
_NEGLIGIBLE_PRODUCT = 1e-5


@dataclass
class Plan:
    """`model` is None if `findings.blockers` rule it out.

    Attributes:
        optimizer: The optimizer to carry over, if any.
        lifts: Whether that optimizer comes from the user's code.
    """

    findings: Findings
    model: Recipe | None = None
    masked_outputs: list[bool] = field(default_factory=list)

    optimizer: OptimizerSpec | None = None
    lifts: bool = False

    @property
    def recipe(self) -> Recipe:
        """The model of a plan without blockers."""
        assert self.model is not None
        return self.model

    @property
    def compiles(self) -> bool:
        """Keras 3 cannot reload a loss without an optimizer."""
        return self.optimizer is not None


def trained_weights(source: Source) -> list[Weight]:
    return state.flagged(source) if source.trained is None else source.trained


def make_plan(source: Source, supplied: Supplied, *, stock: bool = False) -> Plan:
    findings = Findings(blockers=blockers.find_blockers(source, supplied), notes=list(source.notes))
    for name in source.layouts:
        findings.applied(name, _LAYOUT_REASONS[name])
    plan = Plan(findings)
    _plan_training(plan, source, supplied)
    if findings.blockers:
        findings.expressions = blockers.recoverable_expressions(source, supplied)
        findings.blockers += _rule_blockers(source, supplied)
        return plan
    planner = Planner(source, supplied, findings, stock=stock, trains=plan.compiles)
    plan.model, plan.masked_outputs = planner.plan(), planner.masks.outputs
    needed = sorted({f"{recipe.module}.{recipe.name}" for recipe in all_recipes(plan.model) if not recipe.is_stock})
    if stock and needed:
        findings.blockers.append(
            f"No stock class predicts what the old one did; the model needs {', '.join(needed)}. Leave out --stock."
        )
    return plan


def _rule_blockers(source: Source, supplied: Supplied) -> list[str]:
    """What the layer rules would refuse too, so that one refusal lists everything."""
    findings = Findings()
    for layer in all_layers(source.model):
        if layer["class_name"] in catalog.LAYERS and not children(layer):
            draft = Draft(layer["class_name"], "", "", dict(layer["config"]), source.origin, supplied, findings)
            apply_rules(draft, name_of(layer), stock=False)
    return findings.blockers


def _plan_training(plan: Plan, source: Source, supplied: Supplied) -> None:
    findings, spec = plan.findings, source.optimizer
    findings.gaps += source.gaps
    if source.training is None or spec is None:
        findings.gaps += filter(None, [outputs.loss_gap(source, supplied)])
        return
    if gap := outputs.loss_gap(source, supplied):
        findings.gaps.append(f"{gap} Until then, the model comes uncompiled, without its optimizer.")
        return

    plan.lifts = spec.is_among(supplied.optimizers)
    if not plan.lifts and (obstacle := spec.obstacle(supplied.has)):
        findings.gaps.append(obstacle)
        return
    plan.optimizer = spec
    for key in ("metrics", "weighted_metrics"):
        findings.gaps += outputs.metric_gaps(source.training[key], source.model, supplied)
    if not source.state.arrays and not source.gaps:
        findings.note("The file holds no optimizer state, so the optimizer starts at step 0.")
    if spec.generation is Generation.KERAS_211 and not plan.lifts:
        _warn_of_keras_211(plan, source, spec.core)


def _warn_of_keras_211(plan: Plan, source: Source, core: OptimizerSpec) -> None:
    if core.settings.get("weight_decay") and not core.settings.get("exclude_from_weight_decay"):
        advice = ' For AdamW, add "exclude_from_weight_decay": [patterns] to a config in --optimizer.' * (
            core.name == "AdamW"
        )
        plan.findings.note(f"Keras did not save calls of exclude_from_weight_decay(), so every weight decays.{advice}")
    if (
        core.name == "Nadam"
        and slots.nadam_product(core, source.state, len(trained_weights(source))) > _NEGLIGIBLE_PRODUCT
    ):
        plan.findings.gaps.append(
            "Keras 2.11 to 2.15 multiplied Nadam's momentum product once for each weight, and Keras 3 once a step. "
            "This early in training, that still changes the next few steps."
        )
