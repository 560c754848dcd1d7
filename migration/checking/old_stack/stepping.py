"""How far an old stack can train the original, and why no further."""

from legacy_opt.files.config import penalties
from legacy_opt.files.config.layers import Family
from legacy_opt.files.containers.saved_model import SAVED_MODEL
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.training.state import COUNTER, PRODUCT
from legacy_opt.files.weights.weight import trainable_by_flags
from legacy_opt.stacks.install import Installed
from migration.checking.old_stack.disarming import Disarmer
from migration.checking.old_stack.handover import unsafe_objective
from migration.options import Options

_ALWAYS_IN_KERAS = ("SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "Adamax", "Nadam", "Ftrl", "LossScaleOptimizer")


def _is_on_the_stack(spec: OptimizerSpec, supplied: Supplied) -> bool:
    """An optimizer that people copied into their projects is on no stack, unless their code brings it."""
    return all(
        part.name in _ALWAYS_IN_KERAS
        or part.name.startswith("Addons>")
        or part.generation is Generation.KERAS_211
        or supplied.has(part.name)
        for part in spec.chain
    )


def why_one_step(source: Source, options: Options, supplied: Supplied) -> str | None:
    """Why the old stack cannot resume. Old stacks lost state on loading, such as most products of momenta."""
    spec, state = source.optimizer, source.state
    loses_state = "The old stack loses optimizer state when it loads this file"
    if spec is None or spec.given_by_user or source.saved_again:
        return loses_state
    if options.sets_up_a_stack and not _is_on_the_stack(spec, supplied):
        return f"The old stack has no {spec} unless you pass that with --code"
    # With `auto`, a SavedModel is restored from its checkpoint, which has the state that `load_model` dropped.
    if not (
        source.containers[-1].old_keras_resumes or (options.sets_up_a_stack and source.containers == [SAVED_MODEL])
    ):
        return loses_state
    lost_product = not spec.unknown and spec.core.record.keeps_product and PRODUCT not in state.scalars
    was_given_a_counter = bool(state.listed) and COUNTER in state.scalars
    differently_flagged = set(source.trained) ^ set(trainable_by_flags(source.weights))
    if lost_product or was_given_a_counter or any(weight.frozen or weight.learnable for weight in differently_flagged):
        return loses_state
    return None


def can_order_updates(source: Source, installed: Installed | None, supplied: Supplied) -> bool:
    """Only Keras's own optimizers, on the real TensorFlow of its time, are known to read nothing after a write."""
    is_real = installed is not None and bool(installed.stack.pythons) and source.origin.backend == "tensorflow"
    return is_real and source.optimizer is not None and not any(supplied.has(p.name) for p in source.optimizer.chain)


def why_no_step(source: Source, options: Options, disarmer: Disarmer | None) -> str | None:
    if options.weights is not None or options.loss is not None:
        return "it cannot take the weights or the loss for that from outside the file"
    if any(layer.family is Family.AUGMENTATION for layer in source.model.walk()):
        return "its augmentation layers would draw other random numbers"
    if penalties.shared(source.model):
        return "it may load a layer that several models share as several layers"
    if disarmer and (what := unsafe_objective(source, disarmer)):
        return f"it could run code for {what}"
    return None
