"""The public way to open an old file."""

from collections.abc import Iterable, Mapping

import tf_keras

from legacy_opt.files.training.objectives import LossArgument
from legacy_opt.files.training.settings import OptimizerArgument
from legacy_opt.loading.load import open_model
from legacy_opt.old_code.builders import builder
from legacy_opt.old_code.collecting import load_code
from legacy_opt.paths import PathLike


def load_model(
    path: PathLike,
    custom_objects: Mapping[str, object] | None = None,
    *,
    weights: PathLike | None = None,
    optimizer: OptimizerArgument | None = None,
    loss: LossArgument | None = None,
    code: PathLike | Iterable[PathLike] = (),
    compile: bool = True,
    saved_by: str | None = None,
    build: str | None = None,
    select: str | None = None,
    by_name: bool = False,
) -> tf_keras.Model:
    """Open any old Keras file as a tf_keras model that resumes where it stopped.

    Open files from TensorFlow 1 inside `graph_mode()`. Nothing in the file is
    executed. What training needs and the file lacks is an `IncompleteWarning`.

    Args:
        path: An H5 file, a `.keras` archive, a SavedModel, or JSON or YAML.
        custom_objects: The user's classes and functions, by name.
        weights: An H5 file or a TF checkpoint, for an architecture.
        optimizer: `{"class_name": ..., "config": {...}}`, for a container that has none.
        loss: A loss's name, likewise.
        code: Old source files or packages that define custom objects.
        compile: Whether to restore the loss and the optimizer.
        saved_by: The old versions, such as `"tensorflow==2.3"`, where the file leaves them open.
        build: `"FILE.py:NAME"`, the function, class or variable that builds the model for a file of weights. It is run.
        select: `"MODEL,OPTIMIZER"`, the paths of objects in a checkpoint that has several.
        by_name: Take only the layers whose names the architecture has.

    Raises:
        MigrationError: With the cause and the way forward.
    """
    user_code = load_code(code, custom_objects)
    if build is not None:
        builder.add_for_weights(user_code, build, path, saved_by, separate_weights=weights)
    return open_model(
        path,
        user_code,
        weights=weights,
        optimizer=optimizer,
        loss=loss,
        saved_by=saved_by,
        select=select,
        by_name=by_name,
        compile=compile,
    )
