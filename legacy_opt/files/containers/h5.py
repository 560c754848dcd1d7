"""Keras's H5 files: a whole model, or its weights alone."""

from contextlib import ExitStack
from pathlib import Path

import h5py

from legacy_opt.errors import MigrationError
from legacy_opt.files.containers import hdf5, text
from legacy_opt.files.containers.contents import Container, Contents, FlatWeights, MalformedError
from legacy_opt.files.containers.keras_zip import WeightTree
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import mismatch


def _arrays(group: h5py.Group) -> list[Array]:
    return [hdf5.lazy_array(group, key) for key in hdf5.name_list(group, "weight_names")]


def _arrays_by_layer(group: h5py.Group) -> dict[str, list[Array]]:
    lists = {}
    for name in hdf5.name_list(group, "layer_names"):
        if not isinstance(group.get(name), h5py.Group):
            raise MalformedError(f"it lists the layer {name!r}, but does not hold it")
        lists[name] = _arrays(group[name])
    if "top_level_model_weights" in group and hdf5.name_list(group["top_level_model_weights"], "weight_names"):
        raise mismatch("the model holds weights outside its layers")
    return {name: arrays for name, arrays in lists.items() if arrays}


def _config(file: h5py.File, key: str) -> object:
    stored = hdf5.text_attribute(file, key)
    return text.parse_json(stored) if stored else None


def _read(path: Path, stack: ExitStack) -> Contents:
    file = hdf5.open_hdf5(path, path.stat().st_size, stack)
    found = Contents(path, [path], _config(file, "model_config"), _config(file, "training_config"))
    found.keras_version, found.backend = (hdf5.text_attribute(file, key) for key in ("keras_version", "backend"))
    group, of_optimizer = file.get("model_weights", file), file.get("optimizer_weights")
    if isinstance(group, h5py.Group) and hdf5.name_list(group, "layer_names"):
        state = _arrays(of_optimizer) if isinstance(of_optimizer, h5py.Group) else []
        found.weights = FlatWeights(_arrays_by_layer(group), state)
    elif "vars" in file:  # A `.weights.h5` file has the layout of an archive's weights.
        found.weights = WeightTree(file)
    elif "nb_layers" in file.attrs:
        raise MigrationError(f"{path} is from Keras 0.x.", "Load it with Keras 1.0, and save it again.")
    elif found.model is None:
        raise MigrationError(
            f"{path} is an HDF5 file, but holds no Keras model or weights.", "Check that this is the right file."
        )
    return found


H5 = Container("H5", lambda path, head: path if head and h5py.is_hdf5(path) else None, _read, old_keras_resumes=True)
