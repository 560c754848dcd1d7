"""How the model was compiled, from the file and from what the user supplies."""

import json
import os
from collections.abc import Iterator, Mapping

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import catalog, outputs
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import Model, arguments_of
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.findings import Findings, Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.training import bert, slots
from legacy_opt.files.training.objectives import LossArgument, Objectives, flattened, per_output
from legacy_opt.files.training.optimizer_spec import EXAMPLE, OptimizerSpec, check_types, describe_optimizer
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.training.state import COUNTER, OptimizerState
from legacy_opt.files.weights.array import Array

OptimizerArgument = Mapping[str, object] | str | os.PathLike[str]
"""A config as a dictionary, as JSON or as the path of JSON, or a bare class name."""


_EXPERIMENTAL = {"RMSprop": "ExperimentalRMSprop"}


def compile_settings(stored: object) -> Settings:
    """The stored arguments of `compile`. They are empty for a model that was not compiled."""
    if stored is not None and not isinstance(stored, dict):
        raise MigrationError("The file's training config is not a dictionary.", "It is damaged, or was edited.")
    return stored or {}


def read_optimizer(
    compiled: Settings, given: Settings | None, state: OptimizerState, origin: Origin, written_by: Origin
) -> OptimizerSpec | None:
    """The user's optimizer, or else the file's. A counter that the user gives goes into `state`."""
    given = dict(given or {})
    if COUNTER in given:
        steps = given.pop(COUNTER)
        if type(steps) is not int or not 0 <= steps < 2**63:
            raise MigrationError(f'"{COUNTER}" must be a count of steps, not {steps!r}.', EXAMPLE)
        state.scalars[COUNTER] = Array.holding(COUNTER, steps)
    saved = compiled.get("optimizer_config") or compiled.get("optimizer")
    if given or isinstance(saved, str):
        spec = describe_optimizer(given or {"class_name": saved}, likely_generation(state, origin))
    elif saved:
        spec = describe_optimizer(saved)
    else:
        return None
    if state.open_choice:
        raise state.open_choice
    spec.given_by_user, spec.replaces_stored = bool(given), bool(given and saved)
    if written_by.has(changes.EARLY_EXPERIMENTAL_OPTIMIZERS) and spec.core.generation is Generation.KERAS_211:
        spec.core.name = _EXPERIMENTAL.get(spec.core.name, spec.core.name)

    if not spec.unknown:
        check_types(spec)
    return spec


def clip_own_optimizer(spec: OptimizerSpec, origin: Origin, findings: Findings) -> None:
    """The user's subclass of OptimizerV2 is rebuilt from its config, and then clips as today."""
    config, limits = arguments_of(spec.saved), spec.limits
    if not limits:
        return
    if spec.ignored_its_clipping(origin):
        spec.saved = spec.saved | {"config": {key: value for key, value in config.items() if key not in limits}}
        findings.note(f"{spec.name} comes without {' and '.join(limits)}, which this TensorFlow never applied.")
    elif len(limits) > 1 and not origin.has(changes.CLIPS_VALUES_FIRST):
        findings.gap(
            Problem(f"{spec.name} now applies clipvalue before clipnorm. Before TensorFlow 2.4, it came after.")
        )


def open_clipping(spec: OptimizerSpec, origin: Origin) -> Iterator[Problem]:
    """The gap for limits that took effect or not, by the method that the user's code called."""
    is_open = spec.applied_by_hand is None and not (spec.replaces_stored or spec.ignored_its_clipping(origin))
    if spec.limits and is_open and origin.has(changes.OPTIMIZER_V2) and not origin.has(changes.APPLY_GRADIENTS_CLIPS):
        yield Problem(
            f"{spec.name} seems to have been driven by your own code. In this TensorFlow, `minimize` applied its "
            f"{' and '.join(spec.limits)}, and `apply_gradients` did not. Now both do.",
            "If your code called `apply_gradients`, give the optimizer without that limit.",
            (Option.OPTIMIZER,),
            training_only=True,
        )


def never_saved(spec: OptimizerSpec, state: OptimizerState, written_by: Origin) -> Iterator[Problem]:
    """Gaps for what the optimizer's class left out of every file."""
    core = spec.core
    if (
        core.generation is Generation.KERAS_211
        and written_by.has(changes.EARLY_EXPERIMENTAL_OPTIMIZERS)
        and not state.arrays
    ):
        yield Problem(
            "This TensorFlow saved no state of an experimental optimizer in H5.", "The optimizer starts afresh."
        )
    yield from bert.fill_in(spec)
    if state.steps and any(map(_has_state, (member for member, _ in core.members))):
        yield Problem("MultiOptimizer never saved the state of the optimizers in it.", "They start afresh, at step 0.")
    # Up to Addons 0.15, the config had neither list.
    if (
        core.name == "Addons>LAMB"
        and not spec.given_by_user
        and "exclude_from_weight_decay" not in core.saved["config"]
    ):
        where = "--optimizer" if core is spec else "the inner optimizer in --optimizer"
        whole = {"class_name": core.name, "config": core.saved["config"] | {"exclude_from_weight_decay": []}}
        yield Problem(
            "This release of Addons did not save which weights LAMB excludes from decay and from layer adaptation, "
            "so it is taken to exclude none.",
            f"Put the patterns that it had, if any, in the list of this config for {where}: {json.dumps(whole)}",
            (Option.OPTIMIZER,),
        )


def _has_state(spec: OptimizerSpec) -> bool:
    follows_the_counter = spec.settings.get("decay") or catalog.schedules_in(spec.settings.get("learning_rate"))
    return bool(spec.unknown or follows_the_counter or slots.used_slots(spec))


def likely_generation(state: OptimizerState, origin: Origin) -> Generation:
    if state.generation:
        return state.generation
    if state.slots or "beta_1" in state.scalars or "decay" in state.scalars:
        return Generation.V2
    if not origin.has(changes.OPTIMIZER_V2):
        return Generation.GET_UPDATES
    counter = state.listed[0].name if state.listed else ""
    if "iter:" in counter:
        return Generation.V2
    return (
        Generation.KERAS_211 if "iteration:" in counter or origin.has(changes.KERAS_211_OPTIMIZERS) else Generation.V2
    )


def unsaved_loss_arguments(compiled: Settings) -> Iterator[Problem]:
    """The first loss classes, those of TensorFlow 1.13, saved only their name and their reduction."""
    stored = compiled.get("loss")
    by_output = stored.values() if isinstance(stored, dict) and "class_name" not in stored else stored
    for loss in [stored] if isinstance(by_output, dict | str | None) else by_output:
        match loss:
            case {"class_name": "BinaryCrossentropy" | "CategoricalCrossentropy" as name, "config": dict(config)}:
                if config.keys() == {"reduction", "name"}:
                    whole = {"class_name": name, "config": {"from_logits": False, "label_smoothing": 0}}
                    yield Problem(
                        f"This TensorFlow did not save the arguments of {name}, so it is taken to have had none.",
                        f"Give it as your code had it, as in --loss '{json.dumps(whole)}'.",
                        (Option.LOSS,),
                    )
                    return


_LIST_OR_ARRAY = Problem(
    "The `loss_weights` are not one for each output, and are taken as a list. If they were a NumPy array, such as "
    "the weights of classes, each loss was multiplied by their sum.",
    "If so, compile again with `model.optimizer`, `model.loss` and that sum for each output.",
    training_only=True,
)


def as_paired(compiled: Settings, model: Model, findings: Findings) -> Settings:
    """From TensorFlow 2.2, lists of losses and their weights could have any length, and the shortest counted.

    Earlier releases rejected that, so only call this with a config that was saved with this very model.
    """
    lists = {key: flattened(compiled[key]) for key in ("loss", "loss_weights") if isinstance(compiled.get(key), list)}
    count = len(outputs.output_refs(model))
    if all(len(value) == count for value in lists.values()) or not all(lists.values()):
        return compiled | lists
    used = min(count, *map(len, lists.values()))
    findings.note(
        f"The model has {count} outputs, and was compiled with another number of losses or loss weights. "
        f"As before, only the first {used} of each count."
    )
    if len(lists.get("loss_weights", range(count))) != count:
        findings.gap(_LIST_OR_ARRAY)
    lists["loss"] = per_output((compiled | lists).get("loss"), model)
    return compiled | {key: value[:used] + [None] * (count - used) for key, value in lists.items()}


def read_objectives(
    compiled: Settings, loss: LossArgument | None, optimizer: OptimizerSpec | None, model: Model, findings: Findings
) -> Objectives | None:
    """The losses and metrics, with the user's `loss` in place of the file's."""
    if loss is not None:
        compiled = compiled | {"loss": _read_loss_argument(loss)}
    elif not compiled and optimizer:
        raise MigrationError("--optimizer was given, but the file stores no loss.", "Add it, for example: --loss mse")
    if compiled.get("sample_weight_mode") == "temporal":
        findings.note("Keras 3 needs no sample_weight_mode: it goes by the shape of the weights.")
    return Objectives.parse(compiled, model) if compiled else None


def infer_auc_of_logits(objectives: Objectives, model: Model, findings: Findings) -> None:
    """TensorFlow 2.5 to 2.9 did not save `from_logits` of AUC. Without it, an output outside 0 to 1 was an error."""
    lists = (outputs.output_refs(model), objectives.losses, objectives.metrics, objectives.weighted_metrics)
    for ref, loss, metrics, weighted in zip(*lists, strict=False):
        takes_logits = bool(loss and loss.settings.get("from_logits")) and not outputs.is_probability(model, ref)
        for metric in (*metrics, *weighted) if takes_logits or outputs.final_activation(model, ref) == "linear" else ():
            if metric.name == "AUC" and metric.arguments and "from_logits" not in metric.arguments:
                metric.arguments["from_logits"] = True
                findings.note(
                    f"The file has no `from_logits` for AUC. {ref.layer!r} gives logits, so it is taken to be true."
                )


def _read_loss_argument(loss: LossArgument) -> object:
    if not (isinstance(loss, str) and loss.lstrip().startswith(("{", "["))):
        return plain_config(loss)
    try:
        return plain_config(json.loads(loss))
    except json.JSONDecodeError as error:
        raise MigrationError(
            f"--loss is not valid JSON ({error}).", """Give a name, or JSON such as '["mse", "mae"]'."""
        ) from error
