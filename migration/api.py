"""The public functions. Each imports its machinery when it is called."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from legacy_opt.paths import PathLike
from migration.environment import load_keras
from migration.options import DEFAULT_STEPS, Options, as_paths
from migration.reporting.report import Report

if TYPE_CHECKING:
    import keras

    from legacy_opt.files.training.objectives import LossArgument
    from legacy_opt.files.training.settings import OptimizerArgument
    from migration.reporting.comparison import Comparison
    from migration.reporting.inspection import Inspection
    from migration.reporting.restoration import Restoration
    from migration.restoring.run import Objects

Code = PathLike | Iterable[PathLike]


def convert(
    source: PathLike,
    output: PathLike | None = None,
    *,
    weights: PathLike | None = None,
    optimizer: "OptimizerArgument | None" = None,
    loss: "LossArgument | None" = None,
    code: Code = (),
    verify: bool = True,
    data: PathLike | None = None,
    reference: PathLike | None = None,
    stock: bool = False,
    keep_optimizer: bool = True,
    force: bool = False,
    steps: int = DEFAULT_STEPS,
    saved_by: str | None = None,
    build: str | None = None,
    select: str | None = None,
    by_name: bool = False,
    hosted: bool = False,
) -> Report:
    """Convert an old Keras file to a `.keras` file that trains on where it stopped.

    Nothing is written if the check fails; the report's status is then `differs`.

    Args:
        source: An H5 file, a Keras 2 `.keras` archive, a SavedModel, or JSON or YAML.
        output: Defaults to `NAME.keras` beside the source.
        weights: An H5 file or a TF checkpoint, for an architecture.
        optimizer: `{"class_name": ..., "config": {...}}` in the old class's terms, as a
            dictionary, as JSON, or as the path of JSON. `"iterations"` supplies a counter.
        loss: The name of a loss, for a container that has none.
        code: Old source files or packages that define the model's custom objects. They are run.
        verify: Whether to check the written file against the original.
        data: An `.npz` with inputs `x0, x1, ...`, and optionally targets `t0, ...` and
            predictions `y0, ...` from the old stack.
        reference: `"auto"` sets up the real stack that wrote the file, and runs the original there. That
            downloads it once. Or the Python of an old environment, for a file that you trust.
        stock: Allow stock Keras 3 classes only, and report the drift.
        keep_optimizer: False converts the model alone, uncompiled.
        force: Replace an existing output.
        steps: How many training steps to compare.
        saved_by: The old versions, such as `"tensorflow==2.3"`, where the file leaves them open.
        build: `"FILE.py:NAME"`, the function, class or variable that builds the model for a file of weights. It is run.
        select: `"MODEL,OPTIMIZER"`, the paths of objects in a checkpoint that has several.
        by_name: Take only the layers whose names the architecture has.
        hosted: Do not translate `code`, but run it as it is. The output then needs it, and TensorFlow.

    Raises:
        MigrationError: For a refusal, with its cause and the way forward.
    """
    from migration import pipeline

    options = Options(
        code=as_paths(code),
        weights=weights,
        optimizer=optimizer,
        loss=loss,
        data=data,
        reference=reference,
        stock=stock,
        keep_optimizer=keep_optimizer,
        steps=steps,
        saved_by=saved_by,
        build=build,
        select=select,
        by_name=by_name,
        hosted=hosted,
    )
    return pipeline.convert(source, output, options, verify=verify, force=force)


def verify(
    source: PathLike,
    converted: PathLike,
    *,
    weights: PathLike | None = None,
    optimizer: "OptimizerArgument | None" = None,
    loss: "LossArgument | None" = None,
    code: Code = (),
    data: PathLike | None = None,
    reference: PathLike | None = None,
    stock: bool = False,
    keep_optimizer: bool = True,
    steps: int = DEFAULT_STEPS,
    saved_by: str | None = None,
    build: str | None = None,
    select: str | None = None,
    by_name: bool = False,
) -> Report:
    """Check a `.keras` file against the old file that it came from. The arguments are those of `convert`."""
    from migration import pipeline

    return pipeline.verify(
        source,
        converted,
        Options(
            code=as_paths(code),
            weights=weights,
            optimizer=optimizer,
            loss=loss,
            data=data,
            reference=reference,
            stock=stock,
            keep_optimizer=keep_optimizer,
            steps=steps,
            saved_by=saved_by,
            build=build,
            select=select,
            by_name=by_name,
        ),
    )


def load_model(
    path: PathLike,
    *,
    code: Code = (),
    weights: PathLike | None = None,
    optimizer: "OptimizerArgument | None" = None,
    loss: "LossArgument | None" = None,
    saved_by: str | None = None,
    build: str | None = None,
    select: str | None = None,
    by_name: bool = False,
    hosted: bool = False,
) -> "keras.Model":
    """Open an old or a converted file as a Keras 3 model.

    An old file is converted in memory, without the check. What it lacks is an `IncompleteWarning`.
    """
    from migration import pipeline

    return pipeline.load_model(
        path,
        Options(
            weights,
            optimizer,
            loss,
            as_paths(code),
            saved_by=saved_by,
            build=build,
            select=select,
            by_name=by_name,
            hosted=hosted,
        ),
    )


def inspect(
    source: PathLike,
    *,
    weights: PathLike | None = None,
    optimizer: "OptimizerArgument | None" = None,
    loss: "LossArgument | None" = None,
    saved_by: str | None = None,
    select: str | None = None,
    by_name: bool = False,
) -> "Inspection":
    """Say what a file is, and whether it will convert, without importing TensorFlow."""
    from migration import inspection

    return inspection.inspect(
        source, Options(weights, optimizer, loss, saved_by=saved_by, select=select, by_name=by_name)
    )


def compare(
    old: Any,
    new: Any = None,
    *,
    against: str = "exact",
    steps: int = 20,
    plot: PathLike | None = None,
    weights: PathLike | None = None,
    optimizer: "OptimizerArgument | None" = None,
    loss: "LossArgument | None" = None,
    code: Code = (),
    data: PathLike | None = None,
    saved_by: str | None = None,
    build: str | None = None,
    select: str | None = None,
    by_name: bool = False,
) -> "Comparison":
    """Show what changes when training switches from an old optimizer to a Keras 3 one.

    Args:
        old: A checkpoint, an optimizer's name, its config, or an unused optimizer object.
        new: An unused Keras 3 optimizer, such as a port of your own. It overrules `against`.
        against: `"exact"` for the conversion, `"paper"` for the published rule, or
            `"stock"` for the Keras 3 class of the same name.
        steps: How many steps to take.
        plot: A `.png` or `.svg` file to draw the comparison in.
        weights: As for `convert`.
        optimizer: As for `convert`.
        loss: As for `convert`.
        code: As for `convert`.
        data: As for `convert`.
        saved_by: As for `convert`.
        build: As for `convert`.
        select: As for `convert`.
        by_name: As for `convert`.
    """
    load_keras()
    from migration.comparing import run

    return run.compare(
        old,
        new,
        Options(
            weights,
            optimizer,
            loss,
            as_paths(code),
            data,
            steps=steps,
            saved_by=saved_by,
            build=build,
            select=select,
            by_name=by_name,
        ),
        against,
        plot,
    )


def restore(path: PathLike, objects: "Objects") -> "Restoration":
    """Fill Keras 3 models and optimizers that you have ported by hand from an old checkpoint or H5 file.

    Layers are matched by the names that you gave them or their attributes, and else in order. Print the result to
    see where each array went. If anything does not fit, nothing is changed.

    Args:
        path: An H5 file, a TF checkpoint or its folder, or a SavedModel.
        objects: A built model, whose optimizer is filled too if it is compiled. Or models and optimizers by
            their keys in the `tf.train.Checkpoint`.

    Raises:
        MigrationError: With the cause and the way forward.
    """
    load_keras()
    from migration.restoring import run

    return run.restore(path, objects)


def convert_optimizer(old: Any, variables: Sequence[Any] | None = None) -> "keras.optimizers.Optimizer":
    """The Keras 3 optimizer that continues `old` exactly. Its state comes with `transfer_state`.

    Args:
        old: An old optimizer, or `{"class_name": ..., "config": {...}}`.
        variables: The Keras 3 variables that it will train. Pass them if there is an
            Embedding, for which the stock classes are not exact.
    """
    load_keras()
    from migration import optimizer_objects

    return optimizer_objects.convert_optimizer(old, variables)


def transfer_state(old: Any, new: Any, old_variables: Sequence[Any] | None, new_variables: Sequence[Any]) -> None:
    """Copy the counter and the slots of `old` into `new`, which is built if need be.

    Args:
        old: An old optimizer that has taken steps, or its `get_weights()` list.
        new: The result of `convert_optimizer`, or an equal Keras 3 optimizer.
        old_variables: The weights that `old` trained, in its order. May be None for a list.
        new_variables: The Keras 3 variable for each of them.
    """
    load_keras()
    from migration import optimizer_objects

    optimizer_objects.transfer_state(old, new, old_variables, new_variables)


def lift(old: Any, *, hosted: bool = False, **kwargs: Any) -> "keras.optimizers.Optimizer":
    """Make an old optimizer of any generation, or a function that returns one, a Keras 3 optimizer.

    Its step is translated when it meets its weights. One that cannot be, or is `hosted`, runs as it is, on the
    TensorFlow backend. `kwargs` are those of `keras.optimizers.Optimizer`.
    """
    load_keras()
    from migration.custom_code import lifted

    return lifted.lift(old, translates=not hosted, **kwargs)
