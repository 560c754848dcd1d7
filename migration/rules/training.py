"""Plans what `compile` gets, and the state that the optimizer then takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import catalog
from legacy_opt.files.config.tree import Layer, arguments_of
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.objectives import NO_OPTIMIZER, Objective, Objectives, is_available
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.weights.weight import Weight
from migration.rules import inexact, state
from migration.rules.endings import endings
from migration.rules.losses import rewrite_loss
from migration.rules.metrics import Metric, MetricRewriter
from migration.rules.optimizers import Context, rewrite_optimizer
from migration.rules.recipe import COMPAT, Recipe
from migration.rules.state import NewState
from migration.rules.weighting import weigh_loss

_NEGLIGIBLE_PRODUCT = 1e-5
_NAME_IT_LATER = "The optimizer keeps its state, unchecked, so `model.compile(model.optimizer, loss=...)` works too."
_UNCOMPILED = "Until then, the model comes uncompiled, without its optimizer."


@dataclass
class TrainingPlan:
    """How the new model is compiled. Each list follows the flattened outputs.

    Attributes:
        optimizer: None where the user's own class is lifted.
        further: The recipes of the optimizers in `Source.further`.
        is_exact: False where `--stock` took the nearest stock optimizer.
        counts_frozen_penalties: Whether regularizers of frozen weights still add to the loss.
        adds_frozen_penalties: Whether there are known to be such, which puts a layer behind the first output.
        missing_loss: What holds the place of a loss that is not known. The lists are then empty.
    """

    spec: OptimizerSpec
    objectives: Objectives
    optimizer: Recipe | None = None
    further: dict[str, Recipe] = field(default_factory=dict)
    is_exact: bool = True
    losses: list[Recipe | None] = field(default_factory=list)
    metrics: list[list[Metric]] = field(default_factory=list)
    weighted_metrics: list[list[Metric]] = field(default_factory=list)
    counts_frozen_penalties: bool = True
    adds_frozen_penalties: bool = False
    state_arrays: int = 0
    missing_loss: Recipe | None = None

    def state_for(self, source: Source, trained: Sequence[Weight]) -> tuple[NewState, list[Weight]]:
        """The optimizer's state, and the weights among `trained` that the numbers in its slots refer to."""
        weights = [weight for weight in trained if self.spec.has_slots_for(weight)]
        placed = state.place_slots(self.spec, source.state, weights)
        return state.new_state(self.spec, source.state, placed, len(trained)), weights


def start_training(source: Source, supplied: Supplied, findings: Findings, *, stock: bool) -> TrainingPlan | None:
    """An empty plan if the model can be compiled as it was, and else None and a gap that says why."""
    spec, objectives = source.optimizer, source.objectives
    if objectives is None:
        return None
    if objectives.misfit:
        findings.block(objectives.misfit)
    elif spec is None:
        findings.gap(NO_OPTIMIZER)
    elif gap := objectives.loss_gap(source.model, supplied):
        keeps_optimizer = not (stock or spec.obstacle(supplied))
        remedy = f"{gap.remedy} {_NAME_IT_LATER if keeps_optimizer else _UNCOMPILED}"
        findings.gap(Problem(gap.cause, remedy.strip(), gap.needs))
        if keeps_optimizer:
            return TrainingPlan(spec, Objectives([]), missing_loss=Recipe(COMPAT, "MissingLoss", {"cause": gap.cause}))
    elif obstacle := spec.obstacle(supplied):
        findings.gap(obstacle)
    else:
        if not (source.state.arrays or findings.gaps or source.further):
            findings.note("The file holds no optimizer state, so the optimizer starts at step 0.")
        findings.gap(*objectives.metric_gaps(supplied))
        return TrainingPlan(spec, objectives)
    return None


@dataclass
class TrainingPlanner:
    """Fills in `plan`."""

    plan: TrainingPlan
    source: Source
    supplied: Supplied
    findings: Findings
    stock: bool

    def plan_frozen_penalties(self, frozen: Sequence[Layer]) -> None:
        self.plan.counts_frozen_penalties = not self.stock
        if not any(map(_penalizes_weights, frozen)):
            return
        if self.stock:
            self.findings.drift(
                "The loss is lower by a constant: Keras 3 leaves out the regularizers of frozen weights."
            )
        else:
            self.plan.adds_frozen_penalties = True
            reason = "the regularizers of frozen weights still count toward the loss, as a constant"
            self.findings.applied("frozen-penalties", reason)
            self.findings.note(
                "A last layer of the class SideOutputs adds the penalties of frozen weights to the loss. "
                "If you unfreeze those, set its `constant_loss` to 0, or the logged loss counts them twice."
            )

    def plan_objectives(self, masked_outputs: Sequence[bool]) -> None:
        plan, origin, objectives = self.plan, self.source.origin, self.plan.objectives
        found = endings(self.source, self.supplied, masked_outputs, objectives.temporal)
        for index, (loss, ending) in enumerate(zip(objectives.losses, found, strict=True)):
            if loss is None:
                plan.losses.append(None)
                plan.metrics.append([])
                plan.weighted_metrics.append([])
                continue
            new = rewrite_loss(loss, ending, origin, self.supplied, self.findings, stock=self.stock)
            plan.losses.append(weigh_loss(new, loss, ending, origin, self.findings, stock=self.stock))
            rewriter = MetricRewriter(loss, ending, origin, self.supplied, self.findings, self.stock)
            plan.metrics.append([rewriter.rewrite(metric) for metric in self._available(objectives.metrics[index])])
            weighted = self._available(objectives.weighted_metrics[index])
            plan.weighted_metrics.append([rewriter.rewrite(metric, weighted=True) for metric in weighted])

    def _available(self, metrics: list[Objective]) -> list[Objective]:
        return [metric for metric in metrics if is_available(metric, self.supplied)]

    def plan_optimizer(self) -> None:
        plan, spec, source, findings = self.plan, self.plan.spec, self.source, self.findings
        plan.state_arrays = source.state.slot_count
        for name, further in source.further.items():
            weights = further.trained or source.trained
            plan.further[name] = rewrite_optimizer(further.spec, Context.for_weights(source.origin, findings, weights))
        if spec.generation is Generation.GET_UPDATES and source.origin.backend == "tensorflow":
            findings.note(
                "An old log may differ slightly from a new one: the old optimizer's reads and writes raced within a "
                "step. Here each step follows the rule as it was written."
            )
        if spec.is_among(self.supplied.optimizers):
            findings.applied(
                "lifted-optimizer", "your own optimizer runs inside a Keras 3 one, on the TensorFlow backend"
            )
            return
        context = Context.for_weights(
            source.origin, Findings() if self.stock else findings, source.trained, self.supplied
        )
        plan.optimizer = rewrite_optimizer(spec, context)
        if self.stock and spec.core.members:
            findings.block(
                Problem(
                    "No stock optimizer trains groups of weights apart.", "Leave out --stock, or add --no-optimizer."
                )
            )
        elif self.stock and not all(part.is_stock for part in plan.optimizer.chain):
            plan.optimizer, plan.is_exact = inexact.nearest_stock(plan.optimizer, spec), False
            findings.drift(f"{plan.optimizer} is only the nearest stock optimizer to {spec}.")
        if spec.generation is Generation.KERAS_211:
            self._warn_of_keras_211()
        if all(weight.learnable is not None for weight in source.trained):  # Else only building tells which train.
            self._plan_state(plan.optimizer)

    def _plan_state(self, optimizer: Recipe) -> None:
        try:
            new, _ = self.plan.state_for(self.source, self.source.trained)
        except MigrationError as error:
            self.findings.block(Problem(error.cause, error.remedy))
            return
        if not self.plan.is_exact:
            kept = inexact.slots_kept(optimizer, self.plan.spec)
            lost = dict.fromkeys(slot.name for slot in new.slots if slot.name not in kept)
            self.findings.gap(*(Problem(f"The stock optimizer has no place for the slot {name!r}.") for name in lost))
            self.plan.state_arrays = sum(slot.name in kept for slot in new.slots)

    def _warn_of_keras_211(self) -> None:
        spec, source = self.plan.spec, self.source
        core = spec.core
        if core.settings.get("weight_decay") and not core.settings.get("exclude_from_weight_decay"):
            note = "Keras did not save calls of exclude_from_weight_decay(), so every weight decays."
            if "exclude_from_weight_decay" in core.record.defaults:
                note += f' For {core.name}, add "exclude_from_weight_decay": [patterns] to a config in --optimizer.'
            self.findings.note(note)
        if (
            core.record.keeps_product
            and state.momentum_product(core, source.state, len(source.trained)) > _NEGLIGIBLE_PRODUCT
        ):
            cause = (
                "Keras 2.11 to 2.15 multiplied Nadam's momentum product once for each weight, and Keras 3 once a step. "
                "This early in training, that still changes the next few steps."
            )
            self.findings.gap(Problem(cause))


def _penalizes_weights(layer: Layer) -> bool:
    """Whether a layer has a regularizer on a weight, other than one whose factors are all zero."""
    if layer.record is None:
        return False  # The rule for hosted layers covers what their code does.
    roles = layer.record.weights(layer.settings, None)
    regularizers = [layer.settings.get(f"{role.removesuffix('_kernel')}_regularizer") for role in roles]
    return any(
        catalog.object_name(found) not in ("L1", "L2", "L1L2")
        or any(arguments_of(found).values())
        or not arguments_of(found)
        for found in regularizers
        if found is not None
    )
