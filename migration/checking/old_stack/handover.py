"""Makes the files that the old stack loads. It reads their configs and arrays with its own code."""

import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import h5py

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import RECORDS, noise_keys
from legacy_opt.files.containers.checkpoint import Checkpoint
from legacy_opt.files.containers.contents import Contents
from legacy_opt.files.containers.detect import read_contents
from legacy_opt.files.containers.flat_weights import FlatWeights
from legacy_opt.files.containers.h5 import H5
from legacy_opt.files.containers.keras_zip import KERAS_ZIP, Archive, WeightTree
from legacy_opt.files.containers.saved_model import SAVED_MODEL
from legacy_opt.files.source import Source
from legacy_opt.paths import PathLike
from migration.checking.old_stack.disarming import Disarmer, NotHarmlessError
from migration.checking.old_stack.probe.request import Files

LEAST_NOISE = 1e-40
"""A rate that TensorFlow's kernels take for 0. A true 0 sends an old Keras down paths with other masks or losses."""
_STAND_IN = {"class_name": "SGD", "config": {}}
_KERAS_1_NOISE = ("p", "sigma", "dropout", "dropout_W", "dropout_U")


def hand_over(
    source: Source, weights: PathLike | None, folder: Path, disarmer: Disarmer | None, *, steps: int, resumes: bool
) -> Files:
    """Without a `disarmer`, the user trusts the file. Without `resumes`, the file's optimizer is not needed."""
    files = Files(
        model=None,
        architecture=None,
        weights=None,
        model_in_checkpoint=[],
        training=None,
        functions={},
        shape_functions={},
        measured_shapes={},
        needs_addons=False,
        bare_addons=source.bare_addons,
    )
    with ExitStack() as stack:
        found = read_contents(source.path, stack)
        (container,) = found.containers
        if disarmer is None and weights is None and container is not H5 and _loads_as_it_is(found):
            files["model"] = str(source.path.resolve())
            return files
        model = _without_noise(found.model)
        training = found.training if steps and isinstance(found.training, dict) else None
        if disarmer:
            disarmer.gives_words = container is SAVED_MODEL
            model = disarmer.clean(model)
            training = training and disarmer.training(training if resumes else _with_any_optimizer(training))
            files["functions"], files["shape_functions"] = disarmer.functions, disarmer.shape_functions
            files["measured_shapes"], files["needs_addons"] = disarmer.measured_shapes, disarmer.needs_addons
        if weights is None and container is H5:
            files["model"] = _copy_h5(found.path, folder, model, training, keeps_state=resumes or not disarmer)
        elif weights is None and container is KERAS_ZIP:
            assert isinstance(model, dict)
            files["model"] = str(folder / "model.keras")
            Archive(found.path, stack).copy(folder / "model.keras", model | {"compile_config": training})
        else:
            files["architecture"] = _as_json(_without_tuples(model) if container is SAVED_MODEL else model)
            files["training"] = training and {key: _without_tuples(item) for key, item in training.items()}
            stored = found if weights is None else read_contents(weights, stack)
            files["weights"] = _copy_weights(stored, folder, stack)
            files["model_in_checkpoint"] = list(source.path_in_checkpoint)
    return files


def _loads_as_it_is(found: Contents) -> bool:
    """Whether it is in the form in which `load_model` of the old Keras took it."""
    is_whole_folder = (found.path / "variables").is_dir() and not (found.path / "assets/saved_model.json").exists()
    return found.archive is None and (found.containers == [KERAS_ZIP] or is_whole_folder)


def unsafe_objective(source: Source, disarmer: Disarmer) -> str | None:
    """What keeps the stored losses and metrics from the old Keras, such as a metric whose code the user lacks."""
    with ExitStack() as stack:
        training = read_contents(source.path, stack).training
    try:
        disarmer.training(_with_any_optimizer(training) if isinstance(training, dict) else {})
    except NotHarmlessError as error:
        return error.what
    return None


def _as_json(config: object) -> str:
    return json.dumps(config, default=str)  # YAML has dates and bytes too.


def _without_noise(value: object) -> object:
    """A TensorFlow 1 graph fixes its dropout when it is built."""
    if isinstance(value, list):
        return [_without_noise(item) for item in value]
    if not isinstance(value, dict):
        return value
    found = {key: _without_noise(item) for key, item in value.items()}
    match found:
        case {"class_name": str(name), "config": dict(config)}:
            keys = [*(noise_keys(name) if name in RECORDS or "Dropout" in name else ())]
            keys += _KERAS_1_NOISE if name in RECORDS and (keys or name == "Embedding") else ()
            config.update({key: min(config[key], LEAST_NOISE) for key in keys if isinstance(config.get(key), float)})
    return found


def _without_tuples(value: object) -> object:
    """A SavedModel marks tuples and shapes, which `model_from_json` of the same release may not know."""
    match value:
        case {"class_name": "__tuple__" | "TensorShape", "items": items}:
            return _without_tuples(items)
        case dict():
            return {key: _without_tuples(item) for key, item in value.items()}
        case list():
            return [_without_tuples(item) for item in value]
    return value


def _with_any_optimizer(training: Settings) -> Settings:
    """The loss and the metrics of a single step are the same with any."""
    return training | ({"optimizer_config": _STAND_IN} if "optimizer_config" in training else {"optimizer": "sgd"})


def _copy_h5(path: Path, folder: Path, model: object, training: Settings | None, *, keeps_state: bool) -> str:
    """The reader has refused every link that leads out of the file."""
    with h5py.File(shutil.copyfile(path, folder / "model.h5"), "r+") as copy:
        copy.attrs["model_config"] = _as_json(model).encode()
        if training:
            copy.attrs["training_config"] = _as_json(training).encode()
        elif "training_config" in copy.attrs:
            del copy.attrs["training_config"]
        if not keeps_state and "optimizer_weights" in copy:
            del copy["optimizer_weights"]
    return str(folder / "model.h5")


def _copy_weights(stored: Contents, folder: Path, stack: ExitStack) -> str:
    """Under a name of ours, since the old Keras picks its reader by the name, and by what lies beside a file."""
    if isinstance(stored.weights, Checkpoint):
        for file in stored.weights.bundle.files:
            shutil.copyfile(file, folder / f"checkpoint{file.suffix}")
        return str(folder / "checkpoint")
    if stored.containers == [KERAS_ZIP]:
        Archive(stored.path, stack).copy(folder / "weights.keras", {})
        return str(folder / "weights.keras")
    if not isinstance(stored.weights, WeightTree | FlatWeights):
        raise MigrationError(
            f"The old Keras cannot read the weights in {stored.path}.",
            "Leave out --reference. For evidence from the old stack, pass its predictions with --data.",
        )
    name = "model.weights.h5" if isinstance(stored.weights, WeightTree) else "flat-weights.h5"
    return str(shutil.copyfile(stored.path, folder / name))
