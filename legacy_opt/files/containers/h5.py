"""Keras's H5 files: a whole model, or its weights alone."""

import re
from contextlib import ExitStack
from pathlib import Path

import h5py

from legacy_opt.errors import MigrationError
from legacy_opt.files.containers import hdf5, text
from legacy_opt.files.containers.contents import Container, Contents, MalformedError
from legacy_opt.files.containers.flat_weights import FlatWeights
from legacy_opt.files.containers.keras_zip import WeightTree
from legacy_opt.files.weights.array import Array

_WITH_EPOCH = re.compile(r"(\D*)(\d{1,9})(?!\.?\d)")
"""A number with a fraction is a loss or an accuracy."""


def _arrays(group: h5py.Group) -> list[Array]:
    return [hdf5.lazy_array(group, key) for key in hdf5.name_list(group, "weight_names")]


def _arrays_by_layer(group: h5py.Group) -> dict[str, list[Array]]:
    lists = {}
    for name in hdf5.name_list(group, "layer_names"):
        if not isinstance(group.get(name), h5py.Group):
            raise MalformedError(f"it lists the layer {name!r}, but does not hold it")
        lists[name] = _arrays(group[name])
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
        own = group.get("top_level_model_weights")
        found.weights = FlatWeights(_arrays_by_layer(group), state, _arrays(own) if isinstance(own, h5py.Group) else [])
    elif "vars" in file:  # A `.weights.h5` file has the layout of an archive's weights.
        found.weights = WeightTree(file)
    elif "nb_layers" in file.attrs:
        raise MigrationError(f"{path} is from Keras 0.x.", "Load it with Keras 1.0, and save it again.")
    elif found.model is None:
        raise MigrationError(
            f"{path} is an HDF5 file, but holds no Keras model or weights.", "Check that this is the right file."
        )
    return found


def latest_in(folder: Path) -> Path | None:
    """The last of the files that a ModelCheckpoint wrote, if their names start alike and go on with an epoch."""
    files = [path for path in folder.iterdir() if path.suffix.lower() in (".h5", ".hdf5")]
    if len(files) == 1:
        return files[0]
    named = {found.groups(): path for path in files if (found := _WITH_EPOCH.match(path.stem))}
    if len(named) != len(files) or len({start for start, _ in named}) != 1:
        return None
    return named[max(named, key=lambda key: int(key[1]))]


H5 = Container("H5", lambda path, head: path if head and h5py.is_hdf5(path) else None, _read, old_keras_resumes=True)
